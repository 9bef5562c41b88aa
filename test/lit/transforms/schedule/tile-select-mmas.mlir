// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-select-mmas | FileCheck %s

// Hopper multiplies with wgmma.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.gemm
// CHECK:       nvgpu.wgmma %a[%{{.+}}], %b[%{{.+}}], %acc transpose_b
// CHECK-NOT:   tile.gemm
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  tile.grid (%m) to (%n) step (1) warps(4) attributes {tile.hold_stores = false, tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned, tile.split_masks, tile.store_warp = false} {
    %0 = pipe.create : !pipe.ring<3>
    %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
    %row = arith.muli %m, %c64 : index
    %a = tile.alloc : !tile.shared<3x64x64xf16>
    %b = tile.alloc : !tile.shared<3x64x64xf16>
    %c0_0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c1 = arith.constant 1 : index
    %ahead = scf.for %arg0 = %c0_0 to %c2 step %c1 iter_args(%ahead_0 = %c0) -> (index) {
      %1 = arith.cmpi slt, %ahead_0, %c1024 : index
      %ahead_1 = scf.if %1 -> (index) {
        %2 = pipe.acquire %0
        pipe.copy %A[%row, %ahead_0] to %a[%2] via %0
        pipe.copy %B[0, %ahead_0] to %b[%2] via %0
        pipe.commit %0
        %3 = arith.addi %ahead_0, %c64 : index
        scf.yield %3 : index
      } else {
        scf.yield %ahead_0 : index
      }
      scf.yield %ahead_1 : index
    }
    %sum, %ahead_2 = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero, %ahead_3 = %ahead) -> (tensor<64x64xf32>, index) {
      %4 = arith.cmpi slt, %ahead_3, %c1024 : index
      %ahead_4 = scf.if %4 -> (index) {
        %5 = pipe.acquire %0
        pipe.copy %A[%row, %ahead_3] to %a[%5] via %0
        pipe.copy %B[0, %ahead_3] to %b[%5] via %0
        pipe.commit %0
        %6 = arith.addi %ahead_3, %c64 : index
        scf.yield %6 : index
      } else {
        scf.yield %ahead_3 : index
      }
      %7 = pipe.wait %0
      %next = tile.gemm %a[%7], %b[%7], %acc transpose_b : tensor<64x64xf32>
      pipe.release %0[%7]
      scf.yield %next, %ahead_4 : tensor<64x64xf32>, index
    }
    tile.store %sum to %C[%row, 0] {tile.staging = 16384 : i64}
  }
  return
}

// -----

// There is no MMA.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   nvgpu.wgmma
func.func @left_alone(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.hold_stores = false, tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned, tile.split_masks = false, tile.store_warp = false} {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
