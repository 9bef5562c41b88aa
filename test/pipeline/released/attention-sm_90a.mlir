module {
  func.func @attention(%Q: memref<?x?x?x128xbf16>, %K: memref<?x?x?x128xbf16>, %V: memref<?x?x?x128xbf16>, %O: memref<?x?x?x128xbf16>, %scale: f32) {
    %c0 = arith.constant 0 : index
    %c128 = arith.constant 128 : index
    %log2e = arith.constant 1.44269502 : f32
    %c2147483648 = arith.constant 2147483648 : index
    %c1 = arith.constant 1 : index
    %c1073741824 = arith.constant 1073741824 : index
    %c4 = arith.constant 4 : index
    %c1_i32 = arith.constant 1 : i32
    %scale2 = arith.mulf %scale, %log2e : f32
    %batch, %heads, %seq, %dim = tile.shape %Q
    %0 = arith.maxsi %seq, %c0 : index
    %1 = arith.ceildivui %0, %c128 : index
    %2 = arith.minui %1, %c2147483648 : index
    %3 = arith.maxsi %heads, %c0 : index
    %4 = arith.minui %3, %c2147483648 : index
    %5 = arith.maxsi %batch, %c0 : index
    %6 = arith.minui %5, %c2147483648 : index
    %7 = arith.minsi %2, %c2147483648 : index
    %8 = arith.muli %7, %4 : index
    %9 = arith.minsi %8, %c2147483648 : index
    %10 = arith.muli %9, %6 : index
    %11 = arith.minsi %10, %c2147483648 : index
    %12 = arith.cmpi sle, %11, %c1073741824 : index
    cf.assert %12, "the grid has more than 1073741824 points"
    %13 = tile.multiprocessors : index
    %14 = arith.maxsi %13, %c1 : index
    %15 = arith.minsi %11, %14 : index
    %16 = arith.maxsi %2, %c1 : index
    %17 = arith.maxsi %4, %c1 : index
    %18 = arith.maxsi %6, %c1 : index
    %19 = arith.muli %14, %c4 : index
    %20 = arith.ceildivui %19, %16 : index
    %21 = arith.index_castui %16 : index to i32
    %22 = arith.index_castui %17 : index to i32
    %23 = arith.index_castui %18 : index to i32
    %24 = arith.index_castui %20 : index to i32
    %25 = arith.muli %22, %23 : i32
    %26 = arith.ceildivui %25, %24 : i32
    %27 = arith.ceildivui %25, %26 : i32
    %28 = arith.subi %26, %c1_i32 : i32
    %29 = arith.subi %16, %c1 : index
    %30 = arith.subi %17, %c1 : index
    %31 = arith.subi %18, %c1 : index
    %32 = arith.index_castui %15 : index to i32
    %33 = arith.index_castui %11 : index to i32
    tile.grid (%arg0) to (%15) step (1) warps(12) attributes {tile.issuers = false, tile.pair = false, tile.ping_pong, tile.planned} {
      %staging = tile.alloc : !tile.shared<1x128x128xbf16>
      %filled = mbarrier.alloc count(8) : !mbarrier.group<1>
      %free = mbarrier.alloc count(1) : !mbarrier.group<1>
      %q = tile.alloc : !tile.shared<2x128x128xbf16>
      %full = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %empty = mbarrier.alloc count(8) {tile.slack} : !mbarrier.group<2>
      %k = tile.alloc : !tile.shared<2x128x128xbf16>
      %full_0 = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %empty_0 = mbarrier.alloc count(8) {tile.slack} : !mbarrier.group<2>
      %v = tile.alloc : !tile.shared<2x128x128xbf16>
      %full_1 = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %empty_1 = mbarrier.alloc count(8) {tile.slack} : !mbarrier.group<2>
      tile.role warps(0 to 8) registers(232) {
        %c1_i32_0 = arith.constant 1 : i32
        %c0_i32 = arith.constant 0 : i32
        %c128_0 = arith.constant 128 : index
        %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
        %hidden = arith.constant dense<0xFF800000> : tensor<128x128xf32>
        %max0 = arith.constant dense<0xFF800000> : tensor<128xf32>
        %cst = arith.constant dense<0.000000e+00> : tensor<128x8xf32>
        %false = arith.constant false
        %c2_i32 = arith.constant 2 : i32
        %c0_0 = arith.constant 0 : index
        %c2147483520 = arith.constant 2147483520 : index
        %c-126 = arith.constant -126 : index
        %c-128 = arith.constant -128 : index
        %cst_0 = arith.constant 0.000000e+00 : f32
        %cst_1 = arith.constant 0x7F800000 : f32
        %34 = arith.index_castui %arg0 : index to i32
        %35 = arith.subi %32, %c1_i32_0 : i32
        %36 = arith.subi %35, %34 : i32
        %37 = arith.divui %33, %32 : i32
        %38 = arith.muli %37, %32 : i32
        %39 = arith.andi %37, %c1_i32_0 : i32
        %40 = arith.cmpi ne, %39, %c0_i32 : i32
        %41 = arith.select %40, %36, %34 : i32
        %42 = arith.addi %38, %41 : i32
        %43 = arith.cmpi ult, %42, %33 : i32
        %44 = arith.addi %37, %c1_i32_0 : i32
        %45 = arith.select %43, %44, %37 : i32
        %slot, %phase, %slot_0, %phase_0, %slot_1, %phase_1, %phase_2 = scf.for %arg1 = %c0_i32 to %45 step %c1_i32_0 iter_args(%slot_2 = %c0_i32, %phase_3 = %c0_i32, %slot_3 = %c0_i32, %phase_4 = %c0_i32, %slot_4 = %c0_i32, %phase_5 = %c0_i32, %phase_6 = %c1_i32_0) -> (i32, i32, i32, i32, i32, i32, i32)  : i32 {
          %46 = arith.muli %arg1, %32 : i32
          %47 = arith.andi %arg1, %c1_i32_0 : i32
          %48 = arith.cmpi ne, %47, %c0_i32 : i32
          %49 = arith.select %48, %36, %34 : i32
          %50 = arith.addi %46, %49 : i32
          %51 = arith.muli %27, %21 : i32
          %52 = arith.divui %50, %51 : i32
          %53 = arith.muli %52, %51 : i32
          %54 = arith.subi %50, %53 : i32
          %55 = arith.muli %52, %27 : i32
          %56 = arith.subi %25, %55 : i32
          %57 = arith.minsi %27, %56 : i32
          %58 = arith.divui %54, %57 : i32
          %59 = arith.subi %28, %52 : i32
          %60 = arith.addi %59, %c1_i32_0 : i32
          %61 = arith.andi %60, %c1_i32_0 : i32
          %62 = arith.cmpi ne, %61, %c0_i32 : i32
          %63 = arith.subi %21, %c1_i32_0 : i32
          %64 = arith.subi %63, %58 : i32
          %65 = arith.select %62, %64, %58 : i32
          %66 = arith.index_castui %65 : i32 to index
          %67 = arith.minui %66, %29 : index
          %68 = arith.muli %67, %c128_0 : index
          %factor = tile.splat %scale2 : tensor<128x128xf32>
          %row = tile.iota dim(0) from %68 : tensor<128x128xi32>
          %end = arith.addi %68, %c128 : index
          %69 = arith.index_castui %slot_2 : i32 to index
          mbarrier.wait %full[%69] parity(%phase_3)
          %70 = arith.index_castui %slot_3 : i32 to index
          mbarrier.wait %full_0[%70] parity(%phase_4)
          %71 = nvgpu.wgmma %q[%69], %k[%70], %zero transpose_b accumulate(%false) : !nvgpu.accumulator<128x128xf32>
          %72 = nvgpu.wgmma_wait pending(0) %71 : tensor<128x128xf32>
          mbarrier.arrive %empty_0[%70] per(warp)
          %73 = arith.xori %phase_4, %c1_i32_0 : i32
          %74 = arith.addi %slot_3, %c1_i32_0 : i32
          %75 = arith.cmpi eq, %74, %c2_i32 : i32
          %76 = arith.select %75, %c0_i32, %74 : i32
          %77 = arith.select %75, %73, %phase_4 : i32
          %scaled = arith.mulf %72, %factor fastmath<contract> : tensor<128x128xf32>
          %col = tile.iota dim(1) from %c0 : tensor<128x128xi32>
          %visible = arith.cmpi sle, %col, %row : tensor<128x128xi32>
          %scores = arith.select %visible, %scaled, %hidden : tensor<128x128xi1>, tensor<128x128xf32>
          %block_max = tile.reduce max %scores dim(1) : tensor<128xf32>
          %new_max = arith.maxnumf %block_max, %max0 : tensor<128xf32>
          %shift = tile.broadcast %new_max dim(1) : tensor<128x128xf32>
          %centred = arith.subf %scores, %shift fastmath<contract> : tensor<128x128xf32>
          %p = math.exp2 %centred fastmath<afn> : tensor<128x128xf32>
          %drop = arith.subf %max0, %new_max : tensor<128xf32>
          %decay = math.exp2 %drop fastmath<afn> : tensor<128xf32>
          %78 = tile.reshape %p : tensor<128x16x8xf32>
          %79 = tile.reduce add %78 dim(1) : tensor<128x8xf32>
          %80 = tile.broadcast %decay dim(1) : tensor<128x8xf32>
          %81 = math.fma %cst, %80, %79 fastmath<reassoc,contract> : tensor<128x8xf32>
          %decays = tile.broadcast %decay dim(1) : tensor<128x128xf32>
          %kept = arith.mulf %decays, %zero : tensor<128x128xf32>
          %weights = arith.truncf %p : tensor<128x128xf32> to tensor<128x128xbf16>
          %82 = arith.index_castui %slot_4 : i32 to index
          %83 = arith.xori %phase_5, %c1_i32_0 : i32
          %84 = arith.addi %slot_4, %c1_i32_0 : i32
          %85 = arith.cmpi eq, %84, %c2_i32 : i32
          %86 = arith.select %85, %c0_i32, %84 : i32
          %87 = arith.select %85, %83, %phase_5 : i32
          %88 = arith.addi %68, %c-126 : index
          %89 = arith.minsi %end, %88 : index
          %90 = arith.muli %67, %c-128 : index
          %91 = arith.addi %90, %c2147483520 : index
          %92 = arith.cmpi sge, %91, %c0_0 : index
          %93 = arith.select %92, %89, %c128_0 : index
          %94 = arith.minsi %93, %end : index
          %95 = arith.subi %94, %c128_0 : index
          %96 = arith.maxsi %95, %c0_0 : index
          %97 = arith.ceildivui %96, %c128 : index
          %98 = arith.muli %97, %c128 : index
          %99 = arith.addi %98, %c128_0 : index
          %100 = arith.maxsi %99, %c128_0 : index
          %101:10 = scf.for %arg2 = %c128_0 to %93 step %c128 iter_args(%arg3 = %new_max, %arg4 = %81, %arg5 = %76, %arg6 = %77, %arg7 = %86, %arg8 = %87, %arg9 = %82, %arg10 = %phase_5, %arg11 = %weights, %arg12 = %kept) -> (tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32, index, i32, tensor<128x128xbf16>, tensor<128x128xf32>) {
            %102 = arith.index_castui %arg5 : i32 to index
            mbarrier.wait %full_0[%102] parity(%arg6)
            %103 = nvgpu.wgmma %q[%69], %k[%102], %zero transpose_b accumulate(%false) : !nvgpu.accumulator<128x128xf32>
            mbarrier.wait %full_1[%arg9] parity(%arg10)
            %104 = nvgpu.wgmma %arg11, %v[%arg9], %arg12 : !nvgpu.accumulator<128x128xf32>
            %105 = nvgpu.wgmma_wait pending(1) %103 : tensor<128x128xf32>
            mbarrier.arrive %empty_0[%102] per(warp)
            %106 = arith.xori %arg6, %c1_i32_0 : i32
            %107 = arith.addi %arg5, %c1_i32_0 : i32
            %108 = arith.cmpi eq, %107, %c2_i32 : i32
            %109 = arith.select %108, %c0_i32, %107 : i32
            %110 = arith.select %108, %106, %arg6 : i32
            %111 = arith.cmpf ogt, %scale2, %cst_0 : f32
            %112 = arith.cmpf olt, %scale2, %cst_1 : f32
            %113 = arith.andi %111, %112 : i1
            %114 = scf.if %113 -> (tensor<128xf32>) {
              %115 = tile.splat %scale2 : tensor<128xf32>
              %block_max_0 = tile.reduce max %105 dim(1) : tensor<128xf32>
              %116 = arith.mulf %block_max_0, %115 : tensor<128xf32>
              scf.yield %116 : tensor<128xf32>
            } else {
              %scaled_0 = arith.mulf %105, %factor fastmath<contract> : tensor<128x128xf32>
              %block_max_1 = tile.reduce max %scaled_0 dim(1) : tensor<128xf32>
              scf.yield %block_max_1 : tensor<128xf32>
            }
            %new_max_0 = arith.maxnumf %arg3, %114 : tensor<128xf32>
            %shift_0 = tile.broadcast %new_max_0 dim(1) : tensor<128x128xf32>
            %117 = arith.negf %shift_0 : tensor<128x128xf32>
            %centred_0 = math.fma %105, %factor, %117 : tensor<128x128xf32>
            %p_0 = math.exp2 %centred_0 fastmath<afn> : tensor<128x128xf32>
            %drop_0 = arith.subf %arg3, %new_max_0 : tensor<128xf32>
            %decay_0 = math.exp2 %drop_0 fastmath<afn> : tensor<128xf32>
            %118 = tile.reshape %p_0 : tensor<128x16x8xf32>
            %119 = tile.reduce add %118 dim(1) : tensor<128x8xf32>
            %120 = tile.broadcast %decay_0 dim(1) : tensor<128x8xf32>
            %121 = math.fma %arg4, %120, %119 fastmath<reassoc,contract> : tensor<128x8xf32>
            %decays_0 = tile.broadcast %decay_0 dim(1) : tensor<128x128xf32>
            %122 = arith.index_castui %arg7 : i32 to index
            %123 = arith.xori %arg8, %c1_i32_0 : i32
            %124 = arith.addi %arg7, %c1_i32_0 : i32
            %125 = arith.cmpi eq, %124, %c2_i32 : i32
            %126 = arith.select %125, %c0_i32, %124 : i32
            %127 = arith.select %125, %123, %arg8 : i32
            %128 = nvgpu.wgmma_wait pending(0) %104 : tensor<128x128xf32>
            mbarrier.arrive %empty_1[%arg9] per(warp)
            %kept_0 = arith.mulf %128, %decays_0 : tensor<128x128xf32>
            %weights_0 = arith.truncf %p_0 : tensor<128x128xf32> to tensor<128x128xbf16>
            scf.yield %new_max_0, %121, %109, %110, %126, %127, %122, %arg8, %weights_0, %kept_0 : tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32, index, i32, tensor<128x128xbf16>, tensor<128x128xf32>
          }
          %129:10 = scf.for %arg13 = %100 to %end step %c128 iter_args(%arg14 = %101#0, %arg15 = %101#1, %arg16 = %101#2, %arg17 = %101#3, %arg18 = %101#4, %arg19 = %101#5, %arg20 = %101#6, %arg21 = %101#7, %arg22 = %101#8, %arg23 = %101#9) -> (tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32, index, i32, tensor<128x128xbf16>, tensor<128x128xf32>) {
            %130 = arith.index_castui %arg16 : i32 to index
            mbarrier.wait %full_0[%130] parity(%arg17)
            %131 = nvgpu.wgmma %q[%69], %k[%130], %zero transpose_b accumulate(%false) : !nvgpu.accumulator<128x128xf32>
            mbarrier.wait %full_1[%arg20] parity(%arg21)
            %132 = nvgpu.wgmma %arg22, %v[%arg20], %arg23 : !nvgpu.accumulator<128x128xf32>
            %133 = nvgpu.wgmma_wait pending(1) %131 : tensor<128x128xf32>
            mbarrier.arrive %empty_0[%130] per(warp)
            %134 = arith.xori %arg17, %c1_i32_0 : i32
            %135 = arith.addi %arg16, %c1_i32_0 : i32
            %136 = arith.cmpi eq, %135, %c2_i32 : i32
            %137 = arith.select %136, %c0_i32, %135 : i32
            %138 = arith.select %136, %134, %arg17 : i32
            %scaled_1 = arith.mulf %133, %factor fastmath<contract> : tensor<128x128xf32>
            %col_0 = tile.iota dim(1) from %arg13 : tensor<128x128xi32>
            %visible_0 = arith.cmpi sle, %col_0, %row : tensor<128x128xi32>
            %scores_0 = arith.select %visible_0, %scaled_1, %hidden : tensor<128x128xi1>, tensor<128x128xf32>
            %block_max_2 = tile.reduce max %scores_0 dim(1) : tensor<128xf32>
            %new_max_1 = arith.maxnumf %arg14, %block_max_2 : tensor<128xf32>
            %shift_1 = tile.broadcast %new_max_1 dim(1) : tensor<128x128xf32>
            %centred_1 = arith.subf %scores_0, %shift_1 fastmath<contract> : tensor<128x128xf32>
            %p_1 = math.exp2 %centred_1 fastmath<afn> : tensor<128x128xf32>
            %drop_1 = arith.subf %arg14, %new_max_1 : tensor<128xf32>
            %decay_1 = math.exp2 %drop_1 fastmath<afn> : tensor<128xf32>
            %139 = tile.reshape %p_1 : tensor<128x16x8xf32>
            %140 = tile.reduce add %139 dim(1) : tensor<128x8xf32>
            %141 = tile.broadcast %decay_1 dim(1) : tensor<128x8xf32>
            %142 = math.fma %arg15, %141, %140 fastmath<reassoc,contract> : tensor<128x8xf32>
            %decays_1 = tile.broadcast %decay_1 dim(1) : tensor<128x128xf32>
            %143 = arith.index_castui %arg18 : i32 to index
            %144 = arith.xori %arg19, %c1_i32_0 : i32
            %145 = arith.addi %arg18, %c1_i32_0 : i32
            %146 = arith.cmpi eq, %145, %c2_i32 : i32
            %147 = arith.select %146, %c0_i32, %145 : i32
            %148 = arith.select %146, %144, %arg19 : i32
            %149 = nvgpu.wgmma_wait pending(0) %132 : tensor<128x128xf32>
            mbarrier.arrive %empty_1[%arg20] per(warp)
            %kept_1 = arith.mulf %149, %decays_1 : tensor<128x128xf32>
            %weights_1 = arith.truncf %p_1 : tensor<128x128xf32> to tensor<128x128xbf16>
            scf.yield %new_max_1, %142, %137, %138, %147, %148, %143, %arg19, %weights_1, %kept_1 : tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32, index, i32, tensor<128x128xbf16>, tensor<128x128xf32>
          }
          mbarrier.wait %full_1[%129#6] parity(%129#7)
          %150 = nvgpu.wgmma %129#8, %v[%129#6], %129#9 : !nvgpu.accumulator<128x128xf32>
          %151 = nvgpu.wgmma_wait pending(0) %150 : tensor<128x128xf32>
          mbarrier.arrive %empty_1[%129#6] per(warp)
          mbarrier.arrive %empty[%69] per(warp)
          %152 = arith.xori %phase_3, %c1_i32_0 : i32
          %153 = arith.addi %slot_2, %c1_i32_0 : i32
          %154 = arith.cmpi eq, %153, %c2_i32 : i32
          %155 = arith.select %154, %c0_i32, %153 : i32
          %156 = arith.select %154, %152, %phase_3 : i32
          %norm = tile.reduce add %129#1 dim(1) : tensor<128xf32>
          %norms = tile.broadcast %norm dim(1) : tensor<128x128xf32>
          %mean = arith.divf %151, %norms fastmath<arcp,afn> : tensor<128x128xf32>
          %out = arith.truncf %mean : tensor<128x128xf32> to tensor<128x128xbf16>
          mbarrier.wait %free[0] parity(%phase_6)
          %157 = arith.xori %phase_6, %c1_i32_0 : i32
          tile.store %out to %staging[0]
          mbarrier.arrive %filled[0] per(warp)
          scf.yield %155, %156, %129#2, %129#3, %129#4, %129#5, %157 : i32, i32, i32, i32, i32, i32, i32
        } {tile.independent}
      }
      tile.role warps(8 to 9) registers(40) {
        %c0_i32 = arith.constant 0 : i32
        %c1_i32_1 = arith.constant 1 : i32
        %c128_1 = arith.constant 128 : index
        %c2_i32 = arith.constant 2 : i32
        %158 = arith.index_castui %arg0 : index to i32
        %159 = arith.subi %32, %c1_i32_1 : i32
        %160 = arith.subi %159, %158 : i32
        %161 = arith.divui %33, %32 : i32
        %162 = arith.muli %161, %32 : i32
        %163 = arith.andi %161, %c1_i32_1 : i32
        %164 = arith.cmpi ne, %163, %c0_i32 : i32
        %165 = arith.select %164, %160, %158 : i32
        %166 = arith.addi %162, %165 : i32
        %167 = arith.cmpi ult, %166, %33 : i32
        %168 = arith.addi %161, %c1_i32_1 : i32
        %169 = arith.select %167, %168, %161 : i32
        %slot, %phase, %slot_5, %phase_7, %slot_6, %phase_8 = scf.for %arg24 = %c0_i32 to %169 step %c1_i32_1 iter_args(%slot_7 = %c0_i32, %phase_9 = %c1_i32_1, %slot_8 = %c0_i32, %phase_10 = %c1_i32_1, %slot_9 = %c0_i32, %phase_11 = %c1_i32_1) -> (i32, i32, i32, i32, i32, i32)  : i32 {
          %170 = arith.muli %arg24, %32 : i32
          %171 = arith.andi %arg24, %c1_i32_1 : i32
          %172 = arith.cmpi ne, %171, %c0_i32 : i32
          %173 = arith.select %172, %160, %158 : i32
          %174 = arith.addi %170, %173 : i32
          %175 = arith.muli %27, %21 : i32
          %176 = arith.divui %174, %175 : i32
          %177 = arith.muli %176, %175 : i32
          %178 = arith.subi %174, %177 : i32
          %179 = arith.muli %176, %27 : i32
          %180 = arith.subi %25, %179 : i32
          %181 = arith.minsi %27, %180 : i32
          %182 = arith.divui %178, %181 : i32
          %183 = arith.muli %182, %181 : i32
          %184 = arith.subi %178, %183 : i32
          %185 = arith.addi %179, %184 : i32
          %186 = arith.divui %185, %22 : i32
          %187 = arith.muli %186, %22 : i32
          %188 = arith.subi %185, %187 : i32
          %189 = arith.subi %28, %176 : i32
          %190 = arith.addi %189, %c1_i32_1 : i32
          %191 = arith.andi %190, %c1_i32_1 : i32
          %192 = arith.cmpi ne, %191, %c0_i32 : i32
          %193 = arith.subi %21, %c1_i32_1 : i32
          %194 = arith.subi %193, %182 : i32
          %195 = arith.select %192, %194, %182 : i32
          %196 = arith.index_castui %195 : i32 to index
          %197 = arith.minui %196, %29 : index
          %198 = arith.index_castui %188 : i32 to index
          %199 = arith.minui %198, %30 : index
          %200 = arith.index_castui %186 : i32 to index
          %201 = arith.minui %200, %31 : index
          %202 = arith.muli %197, %c128_1 : index
          %end = arith.addi %202, %c128 : index
          %203 = arith.index_castui %slot_7 : i32 to index
          mbarrier.wait %empty[%203] parity(%phase_9)
          mbarrier.arrive %full[%203] expect(32768)
          nvgpu.tma_load %Q[%201, %199, %202, 0] to %q[%203] signal %full[%203]
          %204 = arith.xori %phase_9, %c1_i32_1 : i32
          %205 = arith.addi %slot_7, %c1_i32_1 : i32
          %206 = arith.cmpi eq, %205, %c2_i32 : i32
          %207 = arith.select %206, %c0_i32, %205 : i32
          %208 = arith.select %206, %204, %phase_9 : i32
          %slot_10, %phase_12, %slot_11, %phase_13 = scf.for %n = %c0 to %end step %c128 iter_args(%slot_12 = %slot_8, %phase_14 = %phase_10, %slot_13 = %slot_9, %phase_15 = %phase_11) -> (i32, i32, i32, i32) {
            %209 = arith.index_castui %slot_12 : i32 to index
            mbarrier.wait %empty_0[%209] parity(%phase_14)
            mbarrier.arrive %full_0[%209] expect(32768)
            nvgpu.tma_load %K[%201, %199, %n, 0] to %k[%209] signal %full_0[%209]
            %210 = arith.xori %phase_14, %c1_i32_1 : i32
            %211 = arith.addi %slot_12, %c1_i32_1 : i32
            %212 = arith.cmpi eq, %211, %c2_i32 : i32
            %213 = arith.select %212, %c0_i32, %211 : i32
            %214 = arith.select %212, %210, %phase_14 : i32
            %215 = arith.index_castui %slot_13 : i32 to index
            mbarrier.wait %empty_1[%215] parity(%phase_15)
            mbarrier.arrive %full_1[%215] expect(32768)
            nvgpu.tma_load %V[%201, %199, %n, 0] to %v[%215] signal %full_1[%215]
            %216 = arith.xori %phase_15, %c1_i32_1 : i32
            %217 = arith.addi %slot_13, %c1_i32_1 : i32
            %218 = arith.cmpi eq, %217, %c2_i32 : i32
            %219 = arith.select %218, %c0_i32, %217 : i32
            %220 = arith.select %218, %216, %phase_15 : i32
            scf.yield %213, %214, %219, %220 : i32, i32, i32, i32
          }
          scf.yield %207, %208, %slot_10, %phase_12, %slot_11, %phase_13 : i32, i32, i32, i32, i32, i32
        } {tile.independent}
      }
      tile.role warps(9 to 10) registers(40) {
        %c0_i32 = arith.constant 0 : i32
        %c1_i32_2 = arith.constant 1 : i32
        %c128_2 = arith.constant 128 : index
        %221 = arith.index_castui %arg0 : index to i32
        %222 = arith.subi %32, %c1_i32_2 : i32
        %223 = arith.subi %222, %221 : i32
        %224 = arith.divui %33, %32 : i32
        %225 = arith.muli %224, %32 : i32
        %226 = arith.andi %224, %c1_i32_2 : i32
        %227 = arith.cmpi ne, %226, %c0_i32 : i32
        %228 = arith.select %227, %223, %221 : i32
        %229 = arith.addi %225, %228 : i32
        %230 = arith.cmpi ult, %229, %33 : i32
        %231 = arith.addi %224, %c1_i32_2 : i32
        %232 = arith.select %230, %231, %224 : i32
        %phase = scf.for %arg25 = %c0_i32 to %232 step %c1_i32_2 iter_args(%phase_16 = %c0_i32) -> (i32)  : i32 {
          %233 = arith.muli %arg25, %32 : i32
          %234 = arith.andi %arg25, %c1_i32_2 : i32
          %235 = arith.cmpi ne, %234, %c0_i32 : i32
          %236 = arith.select %235, %223, %221 : i32
          %237 = arith.addi %233, %236 : i32
          %238 = arith.muli %27, %21 : i32
          %239 = arith.divui %237, %238 : i32
          %240 = arith.muli %239, %238 : i32
          %241 = arith.subi %237, %240 : i32
          %242 = arith.muli %239, %27 : i32
          %243 = arith.subi %25, %242 : i32
          %244 = arith.minsi %27, %243 : i32
          %245 = arith.divui %241, %244 : i32
          %246 = arith.muli %245, %244 : i32
          %247 = arith.subi %241, %246 : i32
          %248 = arith.addi %242, %247 : i32
          %249 = arith.divui %248, %22 : i32
          %250 = arith.muli %249, %22 : i32
          %251 = arith.subi %248, %250 : i32
          %252 = arith.subi %28, %239 : i32
          %253 = arith.addi %252, %c1_i32_2 : i32
          %254 = arith.andi %253, %c1_i32_2 : i32
          %255 = arith.cmpi ne, %254, %c0_i32 : i32
          %256 = arith.subi %21, %c1_i32_2 : i32
          %257 = arith.subi %256, %245 : i32
          %258 = arith.select %255, %257, %245 : i32
          %259 = arith.index_castui %258 : i32 to index
          %260 = arith.minui %259, %29 : index
          %261 = arith.index_castui %251 : i32 to index
          %262 = arith.minui %261, %30 : index
          %263 = arith.index_castui %249 : i32 to index
          %264 = arith.minui %263, %31 : index
          %265 = arith.muli %260, %c128_2 : index
          mbarrier.wait %filled[0] parity(%phase_16)
          %266 = arith.xori %phase_16, %c1_i32_2 : i32
          nvgpu.tma_store %staging[0] to %O[%264, %262, %265, 0][1, 1, 128, 128]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(0) read
          mbarrier.arrive %free[0]
          scf.yield %266 : i32
        } {tile.independent}
      }
      tile.role warps(10 to 12) registers(40) {
      }
    }
    return
  }
}
