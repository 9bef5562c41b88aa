// RUN: tile-opt %s %{warp} --target=sm_90a --emit=ptx | FileCheck %s
// RUN: tile-run %s %{warp} --target=sm_80 --check
// RUN: tile-run %s %{warp} --target=sm_90a --check
// RUN: tile-run %s %{warp} --target=sm_100a --check

// The load takes the layout that the op asks for, so nothing crosses warps.
// CHECK-NOT:     bar.sync
// CHECK-COUNT-5: shfl.sync.bfly
// CHECK:         ex2.approx.ftz.f32
// CHECK:         rcp.approx.ftz.f32
// CHECK-NOT:     bar.sync
func.func @softmax(%X: memref<24x96xf32>, %Y: memref<24x96xf32>) {
  tile.grid (%m) to (24) step (8) warps(4) {
    %x = tile.load %X[%m, 0] : tensor<8x96xf32>
    %y = warp.softmax %x
    tile.store %y to %Y[%m, 0]
  }
  return
}
