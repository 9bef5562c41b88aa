// RUN: tile-opt %s --target=sm_90a --emit=ptx | FileCheck %s

// The descriptors of a long run of wgmmas do not fit in the uniform registers, so each is made where it is needed.
// CHECK:      wgmma.mma_async
// CHECK-NEXT: add.s32
// CHECK:      wgmma.mma_async
// CHECK:      wgmma.commit_group
func.func @long_run(%A: memref<64x512xf16>, %B: memref<32x512xf16>, %C: memref<64x32xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<64x32xf32>
    %a = tile.load %A[0, 0] : tensor<64x512xf16>
    %b = tile.load %B[0, 0] : tensor<32x512xf16>
    %c = tile.gemm %a, %b, %zero transpose_b : tensor<64x32xf32>
    tile.store %c to %C[0, 0]
  }
  return
}
