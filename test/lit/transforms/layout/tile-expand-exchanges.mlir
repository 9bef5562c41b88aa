// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-expand-exchanges | FileCheck %s

// A sum across warps goes through shared memory.
// CHECK-LABEL: @changed(
// CHECK:       tile.alloc
#layout = #tile.layout<rank = 2, register = [(4, 1, 1), (8, 0, 8)], lane = [(16, 1, 4), (2, 0, 1)], warp = [(4, 0, 2)]>
#layout1 = #tile.layout<rank = 1, register = [(4, 0, 1)], lane = [(16, 0, 4), (2)], warp = [(4)]>
func.func @changed(%X: memref<64x64xf32> {launch.read_only}, %Y: memref<64xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %x = tile.load %X[0, 0] : tensor<64x64xf32, #layout>
    %y = tile.reduce add %x dim(0) : tensor<64xf32, #layout1>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// Each thread works on its own elements.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   tile.alloc
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = [(4, 0, 32)]>
func.func @left_alone(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %x = tile.load %X[0] : tensor<128xf32, #layout>
    %y = arith.negf %x : tensor<128xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// Each thread would read 16 parts of 8 lines. One thread finishes a line instead, and passes it on.
// CHECK-LABEL: @many_parts(
// CHECK:       tile.alloc {{.*}}<16x64xf32
// CHECK:       tile.reduce add
// CHECK:       tile.alloc {{.*}}<64xf32
#layout = #tile.layout<rank = 2, register = [(8, 1, 1)], lane = [(8, 1, 8), (4, 0, 1)], warp = [(16, 0, 4)]>
#layout1 = #tile.layout<rank = 1, register = [(8, 0, 1)], lane = [(8, 0, 8), (4)], warp = [(16)]>
func.func @many_parts(%X: memref<64x64xf32> {launch.read_only}, %Y: memref<64xf32>) {
  tile.grid (%m) to (1) step (1) warps(16) attributes {tile.planned} {
    %x = tile.load %X[0, 0] : tensor<64x64xf32, #layout>
    %y = tile.reduce add %x dim(0) : tensor<64xf32, #layout1>
    tile.store %y to %Y[0]
  }
  return
}
