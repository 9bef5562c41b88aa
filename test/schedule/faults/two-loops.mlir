// Two loops in turn each need 128 KiB.
func.func @f(%A: memref<?x?xf16> {tile.align = 16}, %B: memref<?x?xf16> {tile.align = 16}, %C: memref<?x?xf32> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c256 = arith.constant 256 : index
  %M, %K = tile.shape %A
  tile.grid (%m) to (%M) step (128) warps(8) {
    %s0 = arith.constant dense<0.0> : tensor<128x128xf32>
    %s1 = scf.for %k = %c0 to %K step %c256 iter_args(%acc = %s0) -> (tensor<128x128xf32>) {
      %a = tile.load %A[%m, %k] : tensor<128x256xf16>
      %b = tile.load %B[0, %k] : tensor<128x256xf16>
      %n = tile.gemm %a, %b, %acc transpose_b : tensor<128x128xf32>
      scf.yield %n : tensor<128x128xf32>
    }
    %s2 = scf.for %k = %c0 to %K step %c256 iter_args(%acc = %s1) -> (tensor<128x128xf32>) {
      %a = tile.load %B[%m, %k] : tensor<128x256xf16>
      %b = tile.load %A[0, %k] : tensor<128x256xf16>
      %n = tile.gemm %a, %b, %acc transpose_b : tensor<128x128xf32>
      scf.yield %n : tensor<128x128xf32>
    }
    tile.store %s2 to %C[%m, 0]
  }
  return
}
