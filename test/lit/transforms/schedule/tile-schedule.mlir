// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-schedule | FileCheck %s

// A portable GEMM becomes a producer with TMA and a consumer with wgmma.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.gemm
// CHECK:       tile.role warps(0 to 4) registers(232)
// CHECK-NOT:   tile.gemm
// CHECK:       nvgpu.wgmma_begin %zero
// CHECK-NOT:   tile.gemm
// CHECK:       nvgpu.tma_load %A[%row, %k] to %a[%{{.+}}] signal %full[%{{.+}}]
// CHECK-NOT:   tile.gemm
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

// Host code is not scheduled.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   tile.role
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
