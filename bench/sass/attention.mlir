// examples/attention.mlir with 256 rows: two tiles of 128 take turns, as in FlashAttention-4.
!heads = memref<?x?x?x128xbf16>
!block = tensor<256x128xf32>
!half = tensor<256x128xbf16>
!column = tensor<256xf32>

func.func @attention(%Q: !heads, %K: !heads, %V: !heads, %O: !heads, %scale: f32) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %log2e = arith.constant 1.44269504 : f32
  %scale2 = arith.mulf %scale, %log2e : f32
  %batch, %heads, %seq, %dim = tile.shape %Q
  tile.grid (%m, %h, %b) to (%seq, %heads, %batch) step (256, 1, 1) warps(8) {
    %q = tile.alloc : !tile.shared<256x128xbf16>
    %k = tile.alloc : !tile.shared<128x128xbf16>
    %v = tile.alloc : !tile.shared<128x128xbf16>
    %zero = arith.constant dense<0.0> : !block
    %hidden = arith.constant dense<0xFF800000> : !block
    %max0 = arith.constant dense<0xFF800000> : !column
    %sum0 = arith.constant dense<0.0> : !column
    %factor = tile.splat %scale2 : !block
    %row = tile.iota dim(0) from %m : tensor<256x128xi32>
    %c256 = arith.constant 256 : index
    %end = arith.addi %m, %c256 : index
    tile.copy %Q[%b, %h, %m, 0] to %q

    %total, %peak, %norm = scf.for %n = %c0 to %end step %c128
        iter_args(%acc = %zero, %max = %max0, %sum = %sum0) -> (!block, !column, !column) {
      tile.copy %K[%b, %h, %n, 0] to %k
      tile.copy %V[%b, %h, %n, 0] to %v
      %raw = tile.gemm %q, %k, %zero transpose_b : !block
      %scaled = arith.mulf %raw, %factor fastmath<contract> : !block
      %col = tile.iota dim(1) from %n : tensor<256x128xi32>
      %visible = arith.cmpi sle, %col, %row : tensor<256x128xi32>
      %scores = arith.select %visible, %scaled, %hidden : tensor<256x128xi1>, !block

      %block_max = tile.reduce max %scores dim(1) : !column
      %new_max = arith.maxnumf %max, %block_max : !column
      %shift = tile.broadcast %new_max dim(1) : !block
      %centred = arith.subf %scores, %shift fastmath<contract> : !block
      %p = math.exp2 %centred fastmath<afn> : !block
      %drop = arith.subf %max, %new_max : !column
      %decay = math.exp2 %drop fastmath<afn> : !column
      %block_sum = tile.reduce add %p dim(1) : !column
      %new_sum = math.fma %sum, %decay, %block_sum fastmath<reassoc,contract> : !column

      %decays = tile.broadcast %decay dim(1) : !block
      %kept = arith.mulf %acc, %decays : !block
      %weights = arith.truncf %p : !block to !half
      %new_acc = tile.gemm %weights, %v, %kept : !block
      scf.yield %new_acc, %new_max, %new_sum : !block, !column, !column
    }

    %norms = tile.broadcast %norm dim(1) : !block
    %mean = arith.divf %total, %norms fastmath<arcp,afn> : !block
    %out = arith.truncf %mean : !block to !half
    tile.store %out to %O[%b, %h, %m, 0]
  }
  return
}
