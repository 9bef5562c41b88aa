// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-canonicalize | FileCheck %s

// A product with one folds.
// CHECK-LABEL: @changed(
// CHECK-NOT:   arith.mulf
func.func @changed(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %one = arith.constant dense<1.000000e+00> : tensor<128xf32>
    %y = arith.mulf %x, %one : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// Once memory is placed, ops stay where the barriers expect them.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.alloc
// CHECK:       tile.load
// CHECK:       tile.store
// CHECK:       tile.sync
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @left_alone(%X: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 128 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %s = tile.alloc offset(0) : !tile.shared<32xf32, #tile.shared_layout<slab = 0>>
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    tile.store %x to %s
    tile.sync
    tile.store %x to %X[0]
    %y = tile.load %s[1] : tensor<16xf32, #layout>
    tile.sync
    tile.store %y to %X[0]
  }
  return
}
