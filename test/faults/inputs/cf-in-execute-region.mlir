!T = tensor<64x64xf32>
func.func @f(%A: memref<?x?xf16> {tile.align = 16}, %B: memref<?x?xf16> {tile.align = 16}, %C: memref<?x?xf32> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bk = arith.constant 64 : index
  %M, %N = tile.shape %C
  %rows, %K = tile.shape %A
  tile.grid (%m, %n) to (%M, %N) step (64, 64) warps(4)  {
    %a = tile.alloc : !tile.shared<64x64xf16>
    %b = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.0> : !T
    %sum = scf.for %k = %c0 to %K step %bk iter_args(%acc = %zero) -> (!T) {
      %next = scf.execute_region -> !T {
 %c = arith.cmpi eq, %k, %bk : index
 cf.cond_br %c, ^skip, ^go
 ^go:
 tile.copy %A[%m, %k] to %a
 tile.copy %B[%n, %k] to %b
 %x = tile.gemm %a, %b, %acc transpose_b : !T
 scf.yield %x : !T
 ^skip:
 scf.yield %acc : !T }
      scf.yield %next : !T
    } 
    tile.store %sum to %C[%m, %n]
  }
  return
}
