// RUN: tile-opt %s %{tilelang} --tilelang-merge-copies | FileCheck %s
// RUN: tile-opt %s %{tilelang} --tilelang-merge-copies | tile-run - --target=sm_80 --check

// The second branch chooses between tensors, which one copy cannot do.
// CHECK:      %[[ROW:.+]] = arith.select %first, %b, %{{.+}} : index
// CHECK-NEXT: tile.copy %X[%[[ROW]], 0] to %row
// CHECK-NEXT: tile.copy %row to %Z
// CHECK-NEXT: scf.if %first
func.func @either(%X: memref<8x32xf32>, %Y: memref<8x32xf32>, %Z: memref<2x64xf32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  tile.grid (%b) to (2) step (1) warps(1) {
    %row = tile.alloc : !tile.shared<32xf32>
    %first = arith.cmpi eq, %b, %c0 : index
    scf.if %first {
      tile.copy %X[%b, 0] to %row
    } else {
      %later = arith.addi %b, %c3 : index
      tile.copy %X[%later, 0] to %row
    }
    tile.copy %row to %Z[%b, 0]
    scf.if %first {
      tile.copy %X[%b, 0] to %row
    } else {
      tile.copy %Y[%b, 0] to %row
    }
    tile.copy %row to %Z[%b, 32]
  }
  return
}
