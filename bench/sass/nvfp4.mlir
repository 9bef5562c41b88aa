// C = A * B^T in NVFP4. A byte holds two values, and each 16 share a scale, stored as `interleaveScales` does.
!bytes = memref<?x?xi8>
!scales = memref<?x?x32x16xf8E4M3FN>

func.func @nvfp4(%A: !bytes {tile.align = 16}, %A_scales: !scales, %B: !bytes {tile.align = 16}, %B_scales: !scales,
                 %C: memref<?x?xbf16> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c128 = arith.constant 128 : index
  %M, %N = tile.shape %C
  %rows, %K = tile.shape %A
  tile.grid (%m, %n) to (%M, %N) step (128, 128) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %a_row = arith.divui %m, %c128 : index
    %b_row = arith.divui %n, %c128 : index
    %sum = scf.for %k = %c0 to %K step %c128 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      %block = arith.divui %k, %c32 : index
      %a = tile.load %A[%m, %k] : tensor<128x128xi8>
      %b = tile.load %B[%n, %k] : tensor<128x128xi8>
      %a_scales = tile.load %A_scales[%a_row, %block, 0, 0] : tensor<1x4x32x16xf8E4M3FN>
      %b_scales = tile.load %B_scales[%b_row, %block, 0, 0] : tensor<1x4x32x16xf8E4M3FN>
      %next = tile.gemm %a, %b, %acc transpose_b scale_a(%a_scales) scale_b(%b_scales) interleaved packed_a packed_b
          : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    %out = arith.truncf %sum : tensor<128x128xf32> to tensor<128x128xbf16>
    tile.store %out to %C[%m, %n]
  }
  return
}
