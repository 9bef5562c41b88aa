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
        %9 = tile.get %table[%arg1, %8] : i32
        %10 = arith.index_cast %9 : i32 to index
        tile.copy %KV[%10, 0, 0] to %3
        %11 = arith.subi %6, %arg2 : index
        %c64_1 = arith.constant 64 : index
        %12 = arith.cmpi slt, %11, %c64_1 : index
        scf.if %12 {
          %13 = arith.subi %6, %arg2 : index
          %c64_2 = arith.constant 64 : index
          %14 = arith.addi %arg2, %c64_2 : index
          %15 = arith.subi %14, %6 : index
          %cst_3 = arith.constant 0.000000e+00 : bf16
          tile.fill %3[%13, 0][%15, 576] with %cst_3
        }
        %cst_4 = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
        %16 = tile.gemm %2, %3, %cst_4 transpose_b : tensor<64x64xf32>
        %17 = tile.iota dim(1) from %arg2 : tensor<64x64xi32>
        %18 = arith.index_cast %6 : index to i32
        %19 = tile.splat %18 : tensor<64x64xi32>
        %20 = arith.cmpi slt, %17, %19 : tensor<64x64xi32>
        %21 = tile.splat %1 : tensor<64x64xf32>
        %22 = arith.mulf %16, %21 fastmath<contract> : tensor<64x64xf32>
        %cst_5 = arith.constant dense<0xFF800000> : tensor<64x64xf32>
        %23 = arith.select %20, %22, %cst_5 : tensor<64x64xi1>, tensor<64x64xf32>
        %24 = tile.reduce max %23 dim(1) : tensor<64xf32>
        %25 = arith.maxnumf %mx, %24 : tensor<64xf32>
        %26 = tile.broadcast %25 dim(1) : tensor<64x64xf32>
        %27 = arith.subf %23, %26 fastmath<contract> : tensor<64x64xf32>
        %28 = math.exp2 %27 fastmath<afn> : tensor<64x64xf32>
        %29 = arith.subf %mx, %25 : tensor<64xf32>
        %30 = math.exp2 %29 fastmath<afn> : tensor<64xf32>
        %31 = arith.truncf %28 : tensor<64x64xf32> to tensor<64x64xbf16>
        tile.store %31 to %4
        %32 = tile.broadcast %30 dim(1) : tensor<64x512xf32>
        %33 = arith.mulf %acc, %32 : tensor<64x512xf32>
        %34 = tile.gemm %4, %3[0, 0][64, 512], %33 : tensor<64x512xf32>
        %35 = tile.reduce add %28 dim(1) : tensor<64xf32>
        %36 = math.fma %sum, %30, %35 fastmath<reassoc,contract> : tensor<64xf32>
        scf.yield %34, %25, %36 : tensor<64x512xf32>, tensor<64xf32>, tensor<64xf32>
      }
      %37 = tile.broadcast %7#2 dim(1) : tensor<64x512xf32>
      %38 = arith.divf %7#0, %37 fastmath<arcp,afn> : tensor<64x512xf32>
      %39 = arith.truncf %38 : tensor<64x512xf32> to tensor<64x512xbf16>
      tile.store %39 to %O[%arg1, %arg0, 0]
    }
    return
  }
}

