// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-select-copies | FileCheck %s

// Aligned copies become TMA.
// CHECK-LABEL: @changed(
// CHECK:       nvgpu.tma_load %A[%row, %k] to %a signal %loaded[0]
func.func @changed(%A: memref<?x1024xf16>, %B: memref<?x1024xf16>, %C: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 64 : index
  tile.grid (%m) to (%n) step (1) warps(4) {
    %row = arith.muli %m, %rows : index
    %a = tile.alloc : !tile.shared<64x64xf16>
    %b = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
      tile.copy %A[%row, %k] to %a
      tile.copy %B[0, %k] to %b
      %next = tile.gemm %a, %b, %acc transpose_b : tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %sum to %C[%row, 0]
  }
  return
}

// -----

// A load into registers is no copy.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   nvgpu.tma_load
func.func @left_alone(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.hold_stores = false, tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned, tile.split_masks = false, tile.store_warp = false} {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
