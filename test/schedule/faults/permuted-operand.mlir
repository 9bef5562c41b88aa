// B is transposed by an op of its own.
func.func @permuted(%A: memref<?x?xbf16> {tile.align = 16}, %rows: memref<?xi32>, %B: memref<?x?xbf16> {tile.align = 16}, %C: memref<?x128xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %M = tile.shape %rows
  %N, %K = tile.shape %B
  tile.grid (%m) to (%M) step (128) warps(8) {
    %z = arith.constant dense<0.0> : tensor<128x128xf32>
    %s = scf.for %k = %c0 to %K step %c64 iter_args(%c = %z) -> (tensor<128x128xf32>) {
      %a = tile.load %A[%m, %k] : tensor<128x64xbf16>
      %b = tile.load %B[0, %k] : tensor<128x64xbf16>
      %t = tile.permute %b by [1, 0] : tensor<64x128xbf16>
      %d = tile.gemm %a, %t, %c : tensor<128x128xf32>
      scf.yield %d : tensor<128x128xf32>
    } {tile.stages = 4}
    tile.store %s to %C[%m, 0]
  }
  return
}
