// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-close-budgets | FileCheck %s

// The budget goes once the grid fits.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.budget
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = [(4, 0, 32)]>
func.func @changed(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {shared_bytes = 0 : i64, tile.budget = {kernel = 0 : i64, onSecondSlots = 0 : i64, room = 231424 : i64, sacrifices = 0 : i64, total = 0 : i64}, tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %x = tile.load %X[0] : tensor<128xf32, #layout>
    %y = arith.negf %x : tensor<128xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// There is no budget.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
func.func @left_alone(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
