// Two MMAs that do not depend on each other, with work on the result of the first.
func.func @two(%A: memref<?x128xbf16>, %B: memref<?x128xbf16>, %C: memref<?x64xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %N, %K = tile.shape %B
  tile.grid (%m) to (%N) step (128) warps(8) {
    %z = arith.constant dense<0.0> : tensor<128x64xf32>
    %k = tile.load %A[%m, 0] : tensor<128x128xbf16>
    %v = tile.load %B[%m, 0] : tensor<128x128xbf16>
    %r = scf.for %n = %c0 to %N step %c64 iter_args(%x = %z) -> (tensor<128x64xf32>) {
      %q = tile.load %A[%n, 0] : tensor<64x128xbf16>
      %g = tile.load %B[%n, 0] : tensor<64x128xbf16>
      %s = tile.gemm %k, %q, %z transpose_b : tensor<128x64xf32>
      %dp = tile.gemm %v, %g, %z transpose_b : tensor<128x64xf32>
      %p = math.exp2 %s fastmath<afn> : tensor<128x64xf32>
      %y = math.fma %p, %dp, %x : tensor<128x64xf32>
      scf.yield %y : tensor<128x64xf32>
    }
    tile.store %r to %C[%m, 0]
  }
  return
}
