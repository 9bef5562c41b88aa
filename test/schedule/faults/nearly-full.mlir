module {
  func.func @mla_decode(%Q: memref<?x?x576xbf16>, %KV: memref<?x64x576xbf16>, %table: memref<?x?xi32>, %lens: memref<?xi32>, %O: memref<?x?x512xbf16>, %scale: f32) {
    %0:3 = tile.shape %Q
    %cst = arith.constant 1.44269502 : f32
    %1 = arith.mulf %scale, %cst : f32
    tile.grid (%arg0, %arg1) to (%0#1, %0#0) step (64, 1) warps(8) {
      %2 = tile.alloc : !tile.shared<64x576xbf16>
      %3 = tile.alloc : !tile.shared<64x576xbf16>
      %4 = tile.alloc : !tile.shared<64x64xbf16>
      tile.copy %Q[%arg1, %arg0, 0] to %2
      %5 = tile.get %lens[%arg1] : i32
      %6 = arith.index_cast %5 : i32 to index
      %cst_0 = arith.constant dense<0.000000e+00> : tensor<64x512xf32>
      %cst_1 = arith.constant dense<0xFF800000> : tensor<64xf32>
      %cst_2 = arith.constant dense<0.000000e+00> : tensor<64xf32>
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %7:3 = scf.for %arg2 = %c0 to %6 step %c64 iter_args(%acc = %cst_0, %mx = %cst_1, %sum = %cst_2) -> (tensor<64x512xf32>, tensor<64xf32>, tensor<64xf32>) {
        %c64_0 = arith.constant 64 : index
        %8 = arith.divsi %arg2, %c64_0 : index
        %c0_0 = arith.constant 0 : index
        %9 = arith.addi %8, %c0_0 : index
        %10 = tile.get %table[%arg1, %9] : i32
        %11 = arith.index_cast %10 : i32 to index
        tile.copy %KV[%11, 0, 0] to %3[0, 0][64, 576]
        %cst_3 = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
        %12 = tile.gemm %2, %3, %cst_3 transpose_b : tensor<64x64xf32>
        %13 = tile.iota dim(1) from %arg2 : tensor<64x64xi32>
        %14 = arith.index_cast %6 : index to i32
        %15 = tile.splat %14 : tensor<64x64xi32>
        %16 = arith.cmpi slt, %13, %15 : tensor<64x64xi32>
        %17 = tile.splat %1 : tensor<64x64xf32>
        %18 = arith.mulf %12, %17 fastmath<contract> : tensor<64x64xf32>
        %cst_4 = arith.constant dense<0xFF800000> : tensor<64x64xf32>
        %19 = arith.select %16, %18, %cst_4 : tensor<64x64xi1>, tensor<64x64xf32>
        %20 = tile.reduce max %19 dim(1) : tensor<64xf32>
        %21 = arith.maxnumf %mx, %20 : tensor<64xf32>
        %22 = tile.broadcast %21 dim(1) : tensor<64x64xf32>
        %23 = arith.subf %19, %22 fastmath<contract> : tensor<64x64xf32>
        %24 = math.exp2 %23 fastmath<afn> : tensor<64x64xf32>
        %25 = arith.subf %mx, %21 : tensor<64xf32>
        %26 = math.exp2 %25 fastmath<afn> : tensor<64xf32>
        %27 = arith.truncf %24 : tensor<64x64xf32> to tensor<64x64xbf16>
        tile.store %27 to %4
        %28 = tile.broadcast %26 dim(1) : tensor<64x512xf32>
        %29 = arith.mulf %acc, %28 : tensor<64x512xf32>
        %30 = tile.gemm %4, %3[0, 0][64, 512], %29 : tensor<64x512xf32>
        %31 = tile.reduce add %24 dim(1) : tensor<64xf32>
        %32 = math.fma %sum, %26, %31 fastmath<reassoc,contract> : tensor<64xf32>
        scf.yield %30, %21, %32 : tensor<64x512xf32>, tensor<64xf32>, tensor<64xf32>
      }
      %33 = tile.broadcast %7#2 dim(1) : tensor<64x512xf32>
      %34 = arith.divf %7#0, %33 fastmath<arcp,afn> : tensor<64x512xf32>
      %35 = arith.truncf %34 : tensor<64x512xf32> to tensor<64x512xbf16>
      tile.store %35 to %O[%arg1, %arg0, 0]
    }
    return
  }
}

