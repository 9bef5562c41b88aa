// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-syncs-to-ptx | FileCheck %s

// A sync of two warps becomes bar.sync.
// CHECK-LABEL: @changed(
// CHECK:       ptx.bar id(%c0_i32)
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = [(2, 0, 32)]>
func.func @changed(%X: memref<64xf32>) {
  tile.grid (%m) to (1) step (1) warps(2) attributes {shared_bytes = 256 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %s = tile.alloc offset(0) : !tile.shared<64xf32, #tile.shared_layout<slab = 0>>
    %x = tile.load %X[0] : tensor<64xf32, #layout>
    tile.store %x to %s
    tile.sync id(0)
    %y = tile.load %s[1] : tensor<16xf32, #layout>
    tile.store %y to %X[0]
  }
  return
}

// -----

// There is no sync.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   ptx.bar
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    %y = arith.negf %x : tensor<32xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}
