// The result of one MMA is the A of the next.
func.func @chain(%A: memref<?x128xbf16>, %B: memref<?x128xbf16>, %C: memref<?x128xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %N, %K = tile.shape %B
  tile.grid (%m) to (%N) step (128) warps(8) {
    %z = arith.constant dense<0.0> : tensor<128x128xf32>
    %zs = arith.constant dense<0.0> : tensor<128x64xf32>
    %a = tile.alloc : !tile.shared<128x128xbf16>
    %b = tile.alloc : !tile.shared<64x128xbf16>
    tile.copy %A[%m, 0] to %a
    %r = scf.for %n = %c0 to %N step %c64 iter_args(%x = %z) -> (tensor<128x128xf32>) {
      tile.copy %B[%n, 0] to %b
      %s = tile.gemm %a, %b, %zs transpose_b : tensor<128x64xf32>
      %p = arith.truncf %s : tensor<128x64xf32> to tensor<128x64xbf16>
      %x2 = tile.gemm %p, %b, %x : tensor<128x128xf32>
      scf.yield %x2 : tensor<128x128xf32>
    }
    tile.store %r to %C[%m, 0]
  }
  return
}
