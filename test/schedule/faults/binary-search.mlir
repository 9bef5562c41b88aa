// A ragged GEMM that finds its group by an unrolled binary search of 12 steps.
func.func @f(%A: memref<?x?xf16> {tile.align = 16}, %C: memref<?x?xf32> {tile.align = 16}, %Ends: memref<?xi64>) {
  %lo0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %M, %K = tile.shape %A
  %hi0 = tile.shape %Ends
  tile.grid (%m) to (%M) step (64) warps(4) {
    %t0 = arith.addi %lo0, %hi0 : index
    %mid0 = arith.shrui %t0, %c1 : index
    %e0 = tile.get %Ends[%mid0] : i64
    %x0 = arith.index_cast %e0 : i64 to index
    %c0_ = arith.cmpi sle, %x0, %m : index
    %lo1 = arith.select %c0_, %mid0, %lo0 : index
    %hi1 = arith.select %c0_, %hi0, %mid0 : index
    %t1 = arith.addi %lo1, %hi1 : index
    %mid1 = arith.shrui %t1, %c1 : index
    %e1 = tile.get %Ends[%mid1] : i64
    %x1 = arith.index_cast %e1 : i64 to index
    %c1_ = arith.cmpi sle, %x1, %m : index
    %lo2 = arith.select %c1_, %mid1, %lo1 : index
    %hi2 = arith.select %c1_, %hi1, %mid1 : index
    %t2 = arith.addi %lo2, %hi2 : index
    %mid2 = arith.shrui %t2, %c1 : index
    %e2 = tile.get %Ends[%mid2] : i64
    %x2 = arith.index_cast %e2 : i64 to index
    %c2_ = arith.cmpi sle, %x2, %m : index
    %lo3 = arith.select %c2_, %mid2, %lo2 : index
    %hi3 = arith.select %c2_, %hi2, %mid2 : index
    %t3 = arith.addi %lo3, %hi3 : index
    %mid3 = arith.shrui %t3, %c1 : index
    %e3 = tile.get %Ends[%mid3] : i64
    %x3 = arith.index_cast %e3 : i64 to index
    %c3_ = arith.cmpi sle, %x3, %m : index
    %lo4 = arith.select %c3_, %mid3, %lo3 : index
    %hi4 = arith.select %c3_, %hi3, %mid3 : index
    %t4 = arith.addi %lo4, %hi4 : index
    %mid4 = arith.shrui %t4, %c1 : index
    %e4 = tile.get %Ends[%mid4] : i64
    %x4 = arith.index_cast %e4 : i64 to index
    %c4_ = arith.cmpi sle, %x4, %m : index
    %lo5 = arith.select %c4_, %mid4, %lo4 : index
    %hi5 = arith.select %c4_, %hi4, %mid4 : index
    %t5 = arith.addi %lo5, %hi5 : index
    %mid5 = arith.shrui %t5, %c1 : index
    %e5 = tile.get %Ends[%mid5] : i64
    %x5 = arith.index_cast %e5 : i64 to index
    %c5_ = arith.cmpi sle, %x5, %m : index
    %lo6 = arith.select %c5_, %mid5, %lo5 : index
    %hi6 = arith.select %c5_, %hi5, %mid5 : index
    %t6 = arith.addi %lo6, %hi6 : index
    %mid6 = arith.shrui %t6, %c1 : index
    %e6 = tile.get %Ends[%mid6] : i64
    %x6 = arith.index_cast %e6 : i64 to index
    %c6_ = arith.cmpi sle, %x6, %m : index
    %lo7 = arith.select %c6_, %mid6, %lo6 : index
    %hi7 = arith.select %c6_, %hi6, %mid6 : index
    %t7 = arith.addi %lo7, %hi7 : index
    %mid7 = arith.shrui %t7, %c1 : index
    %e7 = tile.get %Ends[%mid7] : i64
    %x7 = arith.index_cast %e7 : i64 to index
    %c7_ = arith.cmpi sle, %x7, %m : index
    %lo8 = arith.select %c7_, %mid7, %lo7 : index
    %hi8 = arith.select %c7_, %hi7, %mid7 : index
    %t8 = arith.addi %lo8, %hi8 : index
    %mid8 = arith.shrui %t8, %c1 : index
    %e8 = tile.get %Ends[%mid8] : i64
    %x8 = arith.index_cast %e8 : i64 to index
    %c8_ = arith.cmpi sle, %x8, %m : index
    %lo9 = arith.select %c8_, %mid8, %lo8 : index
    %hi9 = arith.select %c8_, %hi8, %mid8 : index
    %t9 = arith.addi %lo9, %hi9 : index
    %mid9 = arith.shrui %t9, %c1 : index
    %e9 = tile.get %Ends[%mid9] : i64
    %x9 = arith.index_cast %e9 : i64 to index
    %c9_ = arith.cmpi sle, %x9, %m : index
    %lo10 = arith.select %c9_, %mid9, %lo9 : index
    %hi10 = arith.select %c9_, %hi9, %mid9 : index
    %t10 = arith.addi %lo10, %hi10 : index
    %mid10 = arith.shrui %t10, %c1 : index
    %e10 = tile.get %Ends[%mid10] : i64
    %x10 = arith.index_cast %e10 : i64 to index
    %c10_ = arith.cmpi sle, %x10, %m : index
    %lo11 = arith.select %c10_, %mid10, %lo10 : index
    %hi11 = arith.select %c10_, %hi10, %mid10 : index
    %t11 = arith.addi %lo11, %hi11 : index
    %mid11 = arith.shrui %t11, %c1 : index
    %e11 = tile.get %Ends[%mid11] : i64
    %x11 = arith.index_cast %e11 : i64 to index
    %c11_ = arith.cmpi sle, %x11, %m : index
    %lo12 = arith.select %c11_, %mid11, %lo11 : index
    %hi12 = arith.select %c11_, %hi11, %mid11 : index
    %len = tile.get %Ends[%lo12] : i64
    %end = arith.index_cast %len : i64 to index
    %a = tile.alloc : !tile.shared<64x64xf16>
    %z = arith.constant dense<0.0> : tensor<64x64xf32>
    %s = scf.for %k = %lo0 to %end step %c64 iter_args(%acc = %z) -> (tensor<64x64xf32>) {
      tile.copy %A[%m, %k] to %a
      %n = tile.gemm %a, %a, %acc transpose_b : tensor<64x64xf32>
      scf.yield %n : tensor<64x64xf32>
    }
    tile.store %s to %C[%m, 0]
  }
  return
}
