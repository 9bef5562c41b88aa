// RUN: tile-opt %s --split-input-file --pass-pipeline='builtin.module(tile-to-llvm{target=sm_90a lower=false})' | FileCheck %s
// RUN: tile-opt %s --split-input-file --target=sm_90a --emit=ptx | FileCheck %s --check-prefix=PTX

// The scales are loaded, and their slot fenced, while the MMA runs.
// CHECK-LABEL: @one_mma(
// CHECK:       nvgpu.wgmma %
// CHECK-NOT:   nvgpu.wgmma_wait
// CHECK:       tile.load
// CHECK-NOT:   nvgpu.wgmma_wait
// CHECK:       nvgpu.fence_proxy shared
// CHECK-NEXT:  nvgpu.wgmma_wait
// CHECK-NOT:   nvgpu.fence_proxy
// CHECK:       mbarrier.arrive
// PTX-LABEL:   .entry one_mma
// PTX-NOT:     pmevent
!sum = tensor<128x128xf32>
func.func @one_mma(%A: memref<128x1024xf16>, %B: memref<128x1024xf16>, %S: memref<1024x128xf32>, %C: memref<128x128xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %K = arith.constant 1024 : index
  tile.grid (%m) to (1) step (1) warps(8) {
    %zero = arith.constant dense<0.0> : !sum
    %sum = scf.for %k = %c0 to %K step %c64 iter_args(%acc = %zero) -> (!sum) {
      %a = tile.load %A[0, %k] : tensor<128x64xf16>
      %b = tile.load %B[0, %k] : tensor<128x64xf16>
      %s = tile.load %S[%k, 0] : tensor<128xf32>
      %part = tile.gemm %a, %b, %zero transpose_b : !sum
      %scales = tile.broadcast %s dim(1) : !sum
      %next = math.fma %part, %scales, %acc : !sum
      scf.yield %next : !sum
    }
    tile.store %sum to %C[0, 0]
  }
  return
}

// -----

// Two sums and two products do not fit in registers, so the first product is used up before the second starts.
// CHECK-LABEL: @two_mmas(
// CHECK:       nvgpu.wgmma %
// CHECK-NOT:   in_order
// CHECK:       math.fma
// CHECK:       nvgpu.wgmma %{{.+}} in_order
// PTX-LABEL:   .entry two_mmas
// PTX:         wgmma.wait_group
// PTX:         pmevent 0;
// PTX-NOT:     fma
// PTX:         wgmma.fence
!sum = tensor<128x128xf32>
func.func @two_mmas(%A: memref<128x1024xf16>, %B: memref<256x1024xf16>, %S: memref<1024xf32>, %C: memref<128x256xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %K = arith.constant 1024 : index
  tile.grid (%m) to (1) step (1) warps(8) {
    %zero = arith.constant dense<0.0> : !sum
    %sum:2 = scf.for %k = %c0 to %K step %c64 iter_args(%left = %zero, %right = %zero) -> (!sum, !sum) {
      %a = tile.load %A[0, %k] : tensor<128x64xf16>
      %b0 = tile.load %B[0, %k] : tensor<128x64xf16>
      %b1 = tile.load %B[128, %k] : tensor<128x64xf16>
      %s = tile.get %S[%k] : f32
      %scales = tile.splat %s : !sum
      %p0 = tile.gemm %a, %b0, %zero transpose_b : !sum
      %next0 = math.fma %p0, %scales, %left : !sum
      %p1 = tile.gemm %a, %b1, %zero transpose_b : !sum
      %next1 = math.fma %p1, %scales, %right : !sum
      scf.yield %next0, %next1 : !sum, !sum
    }
    tile.store %sum#0 to %C[0, 0]
    tile.store %sum#1 to %C[0, 128]
  }
  return
}

// -----

// With nothing to load between the halves of a promoted fp8 MMA, ptxas overlaps them and does not spill.
// CHECK-LABEL: @promoted(
// CHECK-NOT:   in_order
// PTX-LABEL:   .entry promoted
// PTX-NOT:     pmevent
!sum = tensor<128x256xf32>
func.func @promoted(%A: memref<128x1024xf8E4M3FN>, %B: memref<256x1024xf8E4M3FN>, %C: memref<128x256xf32>) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %K = arith.constant 1024 : index
  tile.grid (%m) to (1) step (1) warps(8) {
    %zero = arith.constant dense<0.0> : !sum
    %sum = scf.for %k = %c0 to %K step %c128 iter_args(%acc = %zero) -> (!sum) {
      %a = tile.load %A[0, %k] : tensor<128x128xf8E4M3FN>
      %b = tile.load %B[0, %k] : tensor<256x128xf8E4M3FN>
      %next = tile.gemm %a, %b, %acc transpose_b : !sum
      scf.yield %next : !sum
    }
    tile.store %sum to %C[0, 0]
  }
  return
}
