// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-expand | FileCheck %s

// A sum of narrow floats is taken in f32.
// CHECK-LABEL: @changed(
// CHECK:       arith.extf %x
// CHECK:       arith.truncf %{{.+}}
func.func @changed(%X: memref<8x32xf16> {launch.read_only}, %Y: memref<8xf16>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %x = tile.load %X[0, 0] : tensor<8x32xf16>
    %y = tile.reduce add %x dim(1) : tensor<8xf16>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// A sum of f32 needs no help.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       tile.reduce
// CHECK:       tile.store
// CHECK-NOT:   arith.extf
func.func @left_alone(%X: memref<64x64xf32> {launch.read_only}, %Y: memref<64xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %x = tile.load %X[0, 0] : tensor<64x64xf32>
    %y = tile.reduce add %x dim(0) : tensor<64xf32>
    tile.store %y to %Y[0]
  }
  return
}
