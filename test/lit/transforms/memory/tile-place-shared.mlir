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

// -----

// The small buffer could lie on the large one, but gets bytes of its own, which saves barriers.
// CHECK-LABEL: @small_apart(
// CHECK:       %large = tile.alloc offset(0)
// CHECK:       %small = tile.alloc offset(4096)
func.func @small_apart(%X: memref<1024xf32>) {
  tile.grid (%m) to (1) step (1) warps(2) {
    %large = tile.alloc : !tile.shared<1024xf32, #tile.shared_layout<slab = 0>>
    tile.copy %X[0] to %large
    tile.copy %large to %X[0]
    %small = tile.alloc : !tile.shared<64xf32, #tile.shared_layout<slab = 0>>
    tile.copy %X[0] to %small
    tile.copy %small to %X[64]
  }
  return
}

// -----

// Here that would leave room for one CTA on an SM, and not for two.
// CHECK-LABEL: @small_on_large(
// CHECK:       %small = tile.alloc offset(0)
func.func @small_on_large(%X: memref<28928xf32>) {
  tile.grid (%m) to (1) step (1) warps(2) {
    %large = tile.alloc : !tile.shared<28928xf32, #tile.shared_layout<slab = 0>>
    tile.copy %X[0] to %large
    tile.copy %large to %X[0]
    %small = tile.alloc : !tile.shared<64xf32, #tile.shared_layout<slab = 0>>
    tile.copy %X[0] to %small
    tile.copy %small to %X[64]
  }
  return
}
