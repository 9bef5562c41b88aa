// RUN: tile-opt %s --split-input-file --target=sm_90a --mbarrier-to-ptx | FileCheck %s

// Each op becomes instructions on an address.
// CHECK-LABEL: @changed(
// CHECK:       ptx.mbarrier_init[%{{.+}}] count(%c1_i32) if %{{.+}}
// CHECK:       ptx.mbarrier_expect[%{{.+}}] bytes(%c0_i32{{.*}}) if %{{.+}}
// CHECK:       ptx.mbarrier_arrive[%{{.+}}] if %{{.+}}
func.func @changed() {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 8 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %full = mbarrier.alloc count(1) {offset = 0 : i64} : !mbarrier.group<1>
    mbarrier.expect %full[0] bytes(0)
    mbarrier.arrive %full[0]
    tile.sync
    mbarrier.wait %full[0] parity(0)
  }
  return
}

// -----

// There is no mbarrier.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   ptx.mbarrier_init
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    %y = arith.negf %x : tensor<32xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}
