// RUN: tile-opt %s %{tilelang} --tilelang-narrow-buffers | FileCheck %s
// RUN: tile-opt %s %{tilelang} --tilelang-narrow-buffers | tile-run - --target=sm_80 --check

// %reused is dead between iterations and after the loop. %kept is overwritten only in part, and read before that.
// CHECK:      %kept = tile.alloc
// CHECK-NEXT: tile.copy %X[0, 0] to %kept
// CHECK:      scf.for
// CHECK-NEXT:   %[[STREAM:.+]] = tile.alloc
// CHECK-NEXT:   tile.copy %X[%i, 0] to %[[STREAM]]
// CHECK-NOT:    tile.alloc
// CHECK:        tile.copy %[[STREAM]][0] to %kept[%i]
// CHECK:      %[[STAGING:.+]] = tile.alloc
// CHECK-NEXT: tile.copy %kept to %[[STAGING]]
// CHECK-NEXT: tile.copy %[[STAGING]] to %Y
func.func @reuse(%X: memref<8x32xf32>, %Y: memref<4x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  tile.grid (%b) to (1) step (1) warps(1) {
    %reused = tile.alloc : !tile.shared<4x32xf32>
    %kept = tile.alloc : !tile.shared<4x32xf32>
    tile.copy %X[0, 0] to %kept
    scf.for %i = %c0 to %c3 step %c1 {
      tile.copy %X[%i, 0] to %reused
      tile.copy %reused[0] to %kept[%i]
    }
    tile.copy %kept to %reused
    tile.copy %reused to %Y
  }
  return
}
