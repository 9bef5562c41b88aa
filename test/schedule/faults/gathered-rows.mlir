// A GEMM whose A is gathered by row.
func.func @gathered(%A: memref<?x?xbf16> {tile.align = 16}, %rows: memref<?xi32>, %B: memref<?x?xbf16> {tile.align = 16}, %C: memref<?x128xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %M = tile.shape %rows
  %N, %K = tile.shape %B
  tile.grid (%m) to (%M) step (128) warps(8) {
    %z = arith.constant dense<0.0> : tensor<128x128xf32>
    %b = tile.alloc : !tile.shared<128x64xbf16>
    %r = tile.load %rows[%m] : tensor<128xi32>
    %s = scf.for %k = %c0 to %K step %c64 iter_args(%c = %z) -> (tensor<128x128xf32>) {
      %a = tile.gather %A[0, %k] rows(%r) : tensor<128x64xbf16>
      tile.copy %B[0, %k] to %b
      %d = tile.gemm %a, %b, %c transpose_b : tensor<128x128xf32>
      scf.yield %d : tensor<128x128xf32>
    } {tile.stages = 4}
    tile.store %s to %C[%m, 0]
  }
  return
}
