// RUN: tile-opt %s --split-input-file --target=sm_90a --launch-mark-read-only | FileCheck %s

// Only the input is marked.
// CHECK-LABEL: @changed(
// CHECK-SAME:  %X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>)
func.func @changed(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// An argument that is written is not.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       scf.for
// CHECK:       arith.mulf
// CHECK:       tile.store
// CHECK-NOT:   read_only
func.func @left_alone(%X: memref<32xf32>, %n: index) {
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (1) step (1) warps(1) {
    %x = tile.load %X[0] : tensor<32xf32>
    %y = scf.for %i = %c1 to %n step %c1 iter_args(%v = %x) -> (tensor<32xf32>) {
      %w = arith.mulf %v, %v : tensor<32xf32>
      scf.yield %w : tensor<32xf32>
    }
    tile.store %y to %X[0]
  }
  return
}
