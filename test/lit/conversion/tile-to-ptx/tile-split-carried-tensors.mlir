// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-split-carried-tensors | FileCheck %s

// The loop carries the thread's one element.
// CHECK-LABEL: @changed(
// CHECK:       builtin.unrealized_conversion_cast %x
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @changed(%X: memref<32xf32>, %n: index) {
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    %y = scf.for %i = %c1 to %n step %c1 iter_args(%v = %x) -> (tensor<32xf32, #layout>) {
      %w = arith.mulf %v, %v : tensor<32xf32, #layout>
      scf.yield %w : tensor<32xf32, #layout>
    }
    tile.sync
    tile.store %y to %X[0]
  }
  return
}

// -----

// Nothing is carried.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   builtin.unrealized_conversion_cast
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    %y = arith.negf %x : tensor<32xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}
