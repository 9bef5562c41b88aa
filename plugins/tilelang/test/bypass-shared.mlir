// RUN: tile-opt %s %{tilelang} --tilelang-bypass-shared | FileCheck %s

// The load stays ahead of the store that overwrites its source.
// CHECK-LABEL: @through
// CHECK-NOT:   tile.alloc
// CHECK:       %[[X:.+]] = tile.load %X[
// CHECK-NEXT:  tile.fill
// CHECK-NEXT:  tile.store %[[X]] to %Y[
// CHECK-NOT:   tile.copy
func.func @through(%X: memref<64x32xf32>, %Y: memref<64x32xf32>, %zero: f32) {
  tile.grid (%m) to (64) step (32) warps(4) {
    %in = tile.alloc : !tile.shared<32x32xf32>
    %out = tile.alloc : !tile.shared<32x32xf32>
    tile.copy %X[%m, 0] to %in
    tile.fill %X[%m, 0][32, 32] with %zero
    %x = tile.load %in : tensor<32x32xf32>
    tile.store %x to %out
    tile.copy %out to %Y[%m, 0]
  }
  return
}
