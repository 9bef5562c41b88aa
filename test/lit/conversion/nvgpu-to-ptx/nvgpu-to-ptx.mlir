// RUN: tile-opt %s --split-input-file --target=sm_80 --nvgpu-to-ptx | FileCheck %s

// Each thread copies its own 16 bytes.
// CHECK-LABEL: @changed(
// CHECK-NOT:   nvgpu.
// CHECK:       ptx.cp_async[%{{.+}}] source(%{{.+}}) bytes(16)
// CHECK-NOT:   nvgpu.
func.func @changed(%X: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 512 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %s = tile.alloc offset(0) : !tile.shared<128xf32, #tile.shared_layout<slab = 0>>
    nvgpu.cp_async %X[0] to %s
    nvgpu.cp_async_commit
    nvgpu.cp_async_wait pending(0)
    tile.sync
    tile.copy %s to %X[0]
  }
  return
}

// -----

// There is no nvgpu op.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   ptx.cp_async
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    %y = arith.negf %x : tensor<32xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}
