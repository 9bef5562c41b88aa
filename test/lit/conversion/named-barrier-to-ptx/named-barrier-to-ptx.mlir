// RUN: tile-opt %s --split-input-file --target=sm_90a --named-barrier-to-ptx | FileCheck %s

// A named barrier becomes bar.sync.
// CHECK-LABEL: @changed(
// CHECK:       ptx.bar id(%c1_i32) threads(%c64_i32)
func.func @changed() {
  tile.grid (%m) to (1) step (1) warps(2) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    named_barrier.sync 1 threads(64)
  }
  return
}

// -----

// There is no named barrier.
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
