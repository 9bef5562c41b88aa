// @three_sums does not fit in TMEM even when folded, which is no concern of @gemm.
func.func @gemm(%A: memref<?x?xbf16> {tile.align = 16},
                %B: memref<?x?xbf16> {tile.align = 16},
                %C: memref<?x?xbf16> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %M, %N = tile.shape %C
  %rows, %K = tile.shape %A
  tile.grid (%m, %n) to (%M, %N) step (128, 256) warps(8) {
    %a = tile.alloc : !tile.shared<128x64xbf16>
    %b = tile.alloc : !tile.shared<256x64xbf16>
    %zero = arith.constant dense<0.0> : tensor<128x256xf32>
    %sum = scf.for %k = %c0 to %K step %c64 iter_args(%acc = %zero) -> (tensor<128x256xf32>) {
      tile.copy %A[%m, %k] to %a
      tile.copy %B[%n, %k] to %b
      %next = tile.gemm %a, %b, %acc transpose_b : tensor<128x256xf32>
      scf.yield %next : tensor<128x256xf32>
    }
    %out = arith.truncf %sum : tensor<128x256xf32> to tensor<128x256xbf16>
    tile.store %out to %C[%m, %n]
  }
  return
}
func.func @three_sums(%A: memref<?x64xbf16>, %B: memref<?x64xbf16>, %C: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c384 = arith.constant 384 : index
  %N, %K = tile.shape %B
  tile.grid (%m) to (1) step (1) warps(8) {
    %z = arith.constant dense<0.0> : tensor<64x384xf32>
    %zs = arith.constant dense<0.0> : tensor<64x64xf32>
    %a = tile.alloc : !tile.shared<64x64xbf16>
    %b = tile.alloc : !tile.shared<384x64xbf16>
    %r:2 = scf.for %n = %c0 to %N step %c384 iter_args(%x = %z, %y = %z) -> (tensor<64x384xf32>, tensor<64x384xf32>) {
      tile.copy %A[%n, 0] to %a
      tile.copy %B[%n, 0] to %b
      %s = tile.gemm %a, %a, %zs transpose_b : tensor<64x64xf32>
      %t = tile.gemm %a, %a, %zs : tensor<64x64xf32>
      %p = arith.truncf %s : tensor<64x64xf32> to tensor<64x64xbf16>
      %q = arith.truncf %t : tensor<64x64xf32> to tensor<64x64xbf16>
      %x2 = tile.gemm %p, %b, %x transpose_b : tensor<64x384xf32>
      %y2 = tile.gemm %q, %b, %y transpose_b : tensor<64x384xf32>
      %u = tile.gemm %a, %b, %z transpose_b : tensor<64x384xf32>
      tile.atomic_add %u to %C[128, 0]
      scf.yield %x2, %y2 : tensor<64x384xf32>, tensor<64x384xf32>
    }
    tile.store %r#0 to %C[0, 0]
    tile.store %r#1 to %C[64, 0]
  }
  return
}
