// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-place-shared | FileCheck %s

// The buffer gets an offset.
// CHECK-LABEL: @changed(
// CHECK:       tile.alloc offset(0)
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = [(2, 0, 32)]>
func.func @changed(%X: memref<64xf32>) {
  tile.grid (%m) to (1) step (1) warps(2) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %s = tile.alloc : !tile.shared<64xf32, #tile.shared_layout<slab = 0>>
    %x = tile.load %X[0] : tensor<64xf32, #layout>
    tile.store %x to %s
    %y = tile.load %s[1] : tensor<16xf32, #layout>
    tile.store %y to %X[0]
  }
  return
}

// -----

// There is no grid.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   offset
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
