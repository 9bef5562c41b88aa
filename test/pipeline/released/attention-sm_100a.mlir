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
    tile.grid (%arg0) to (%15) step (1) warps(12) attributes {tile.overlap, tile.ping_pong, tile.planned, tile.teams = false} {
      %sum = tmem.alloc : !tmem.buffer<2x128x128xf32>
      %ready = mbarrier.alloc count(8) : !mbarrier.group<2>
      %done = mbarrier.alloc count(1) : !mbarrier.group<2>
      %lhs = tmem.alloc : !tmem.buffer<128x128xbf16>
      %ready_0 = mbarrier.alloc count(8) : !mbarrier.group<1>
      %done_0 = mbarrier.alloc count(1) : !mbarrier.group<1>
      %sum_0 = tmem.alloc : !tmem.buffer<128x128xf32>
      %ready_1 = mbarrier.alloc count(8) : !mbarrier.group<1>
      %done_1 = mbarrier.alloc count(1) : !mbarrier.group<1>
      %staging = tile.alloc : !tile.shared<1x128x128xbf16>
      %filled = mbarrier.alloc count(8) : !mbarrier.group<1>
      %free = mbarrier.alloc count(1) : !mbarrier.group<1>
      %q = tile.alloc : !tile.shared<2x128x128xbf16>
      %full = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %empty = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %k = tile.alloc : !tile.shared<2x128x128xbf16>
      %full_0 = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %empty_0 = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %v = tile.alloc : !tile.shared<2x128x128xbf16>
      %full_1 = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      %empty_1 = mbarrier.alloc count(1) {tile.slack} : !mbarrier.group<2>
      tile.role warps(0 to 8) registers(232) {
        %c0_i32 = arith.constant 0 : i32
        %c1_i32_0 = arith.constant 1 : i32
        %c128_0 = arith.constant 128 : index
        %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
        %hidden = arith.constant dense<0xFF800000> : tensor<128x128xf32>
        %max0 = arith.constant dense<0xFF800000> : tensor<128xf32>
        %cst = arith.constant dense<0.000000e+00> : tensor<128x8xf32>
        %c0_0 = arith.constant 0 : index
        %c2147483520 = arith.constant 2147483520 : index
        %c2_i32 = arith.constant 2 : i32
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
        %phase, %slot, %phase_0, %phase_1, %phase_2 = scf.for %arg1 = %c0_i32 to %45 step %c1_i32_0 iter_args(%phase_3 = %c1_i32_0, %slot_0 = %c0_i32, %phase_4 = %c0_i32, %phase_5 = %c1_i32_0, %phase_6 = %c1_i32_0) -> (i32, i32, i32, i32, i32)  : i32 {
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
          mbarrier.wait %done_1[%c0_0] parity(%phase_6)
          tmem.store %zero to %sum_0
          %69 = arith.addi %68, %c-126 : index
          %70 = arith.minsi %end, %69 : index
          %71 = arith.muli %67, %c-128 : index
          %72 = arith.addi %71, %c2147483520 : index
          %73 = arith.cmpi sge, %72, %c0_0 : index
          %74 = arith.select %73, %70, %c0 : index
          %75 = arith.minsi %74, %end : index
          %76 = arith.maxsi %75, %c0_0 : index
          %77 = arith.ceildivui %76, %c128 : index
          %78 = arith.muli %77, %c128 : index
          %79 = arith.maxsi %78, %c0 : index
          %total, %peak, %slot_1, %phase_7, %phase_8, %phase_9 = scf.for %n = %c0 to %74 step %c128 iter_args(%max = %max0, %sum_1 = %cst, %slot_2 = %slot_0, %phase_10 = %phase_4, %phase_11 = %phase_5, %phase_12 = %phase_6) -> (tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32) {
            %80 = arith.index_castui %slot_2 : i32 to index
            mbarrier.wait %done[%80] parity(%phase_10)
            %81 = tmem.load %sum[%80] : tensor<128x128xf32>
            mbarrier.arrive %ready[%80] per(warp)
            %82 = arith.xori %phase_10, %c1_i32_0 : i32
            %83 = arith.addi %slot_2, %c1_i32_0 : i32
            %84 = arith.cmpi eq, %83, %c2_i32 : i32
            %85 = arith.select %84, %c0_i32, %83 : i32
            %86 = arith.select %84, %82, %phase_10 : i32
            %87 = arith.cmpf ogt, %scale2, %cst_0 : f32
            %88 = arith.cmpf olt, %scale2, %cst_1 : f32
            %89 = arith.andi %87, %88 : i1
            %90 = scf.if %89 -> (tensor<128xf32>) {
              %91 = tile.splat %scale2 : tensor<128xf32>
              %block_max = tile.reduce max %81 dim(1) : tensor<128xf32>
              %92 = arith.mulf %block_max, %91 : tensor<128xf32>
              scf.yield %92 : tensor<128xf32>
            } else {
              %scaled = arith.mulf %81, %factor fastmath<contract> : tensor<128x128xf32>
              %block_max = tile.reduce max %scaled dim(1) : tensor<128xf32>
              scf.yield %block_max : tensor<128xf32>
            }
            %new_max = arith.maxnumf %max, %90 : tensor<128xf32>
            %shift = tile.broadcast %new_max dim(1) : tensor<128x128xf32>
            %93 = arith.negf %shift : tensor<128x128xf32>
            %centred = math.fma %81, %factor, %93 : tensor<128x128xf32>
            %p = math.exp2 %centred fastmath<afn> : tensor<128x128xf32>
            %drop = arith.subf %max, %new_max : tensor<128xf32>
            %decay = math.exp2 %drop fastmath<afn> : tensor<128xf32>
            %94 = tile.reshape %p : tensor<128x16x8xf32>
            %95 = tile.reduce add %94 dim(1) : tensor<128x8xf32>
            %96 = tile.broadcast %decay dim(1) : tensor<128x8xf32>
            %97 = math.fma %sum_1, %96, %95 fastmath<reassoc,contract> : tensor<128x8xf32>
            %decays = tile.broadcast %decay dim(1) : tensor<128x128xf32>
            mbarrier.wait %done_1[%c0_0] parity(%phase_12)
            %acc = tmem.load %sum_0 : tensor<128x128xf32>
            %kept = arith.mulf %acc, %decays : tensor<128x128xf32>
            %weights = arith.truncf %p : tensor<128x128xf32> to tensor<128x128xbf16>
            tmem.store %kept to %sum_0
            mbarrier.arrive %ready_1[%c0_0] per(warp)
            %98 = arith.xori %phase_12, %c1_i32_0 : i32
            mbarrier.wait %done_0[%c0_0] parity(%phase_11)
            tmem.store %weights to %lhs
            mbarrier.arrive %ready_0[%c0_0] per(warp)
            %99 = arith.xori %phase_11, %c1_i32_0 : i32
            scf.yield %new_max, %97, %85, %86, %99, %98 : tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32
          }
          %total_0, %peak_0, %slot_3, %phase_13, %phase_14, %phase_15 = scf.for %n = %79 to %end step %c128 iter_args(%max = %total, %sum_2 = %peak, %slot_4 = %slot_1, %phase_16 = %phase_7, %phase_17 = %phase_8, %phase_18 = %phase_9) -> (tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32) {
            %100 = arith.index_castui %slot_4 : i32 to index
            mbarrier.wait %done[%100] parity(%phase_16)
            %101 = tmem.load %sum[%100] : tensor<128x128xf32>
            mbarrier.arrive %ready[%100] per(warp)
            %102 = arith.xori %phase_16, %c1_i32_0 : i32
            %103 = arith.addi %slot_4, %c1_i32_0 : i32
            %104 = arith.cmpi eq, %103, %c2_i32 : i32
            %105 = arith.select %104, %c0_i32, %103 : i32
            %106 = arith.select %104, %102, %phase_16 : i32
            %scaled = arith.mulf %101, %factor fastmath<contract> : tensor<128x128xf32>
            %col = tile.iota dim(1) from %n : tensor<128x128xi32>
            %visible = arith.cmpi sle, %col, %row : tensor<128x128xi32>
            %scores = arith.select %visible, %scaled, %hidden : tensor<128x128xi1>, tensor<128x128xf32>
            %block_max = tile.reduce max %scores dim(1) : tensor<128xf32>
            %new_max = arith.maxnumf %max, %block_max : tensor<128xf32>
            %shift = tile.broadcast %new_max dim(1) : tensor<128x128xf32>
            %centred = arith.subf %scores, %shift fastmath<contract> : tensor<128x128xf32>
            %p = math.exp2 %centred fastmath<afn> : tensor<128x128xf32>
            %drop = arith.subf %max, %new_max : tensor<128xf32>
            %decay = math.exp2 %drop fastmath<afn> : tensor<128xf32>
            %107 = tile.reshape %p : tensor<128x16x8xf32>
            %108 = tile.reduce add %107 dim(1) : tensor<128x8xf32>
            %109 = tile.broadcast %decay dim(1) : tensor<128x8xf32>
            %110 = math.fma %sum_2, %109, %108 fastmath<reassoc,contract> : tensor<128x8xf32>
            %decays = tile.broadcast %decay dim(1) : tensor<128x128xf32>
            mbarrier.wait %done_1[%c0_0] parity(%phase_18)
            %acc = tmem.load %sum_0 : tensor<128x128xf32>
            %kept = arith.mulf %acc, %decays : tensor<128x128xf32>
            %weights = arith.truncf %p : tensor<128x128xf32> to tensor<128x128xbf16>
            tmem.store %kept to %sum_0
            mbarrier.arrive %ready_1[%c0_0] per(warp)
            %111 = arith.xori %phase_18, %c1_i32_0 : i32
            mbarrier.wait %done_0[%c0_0] parity(%phase_17)
            tmem.store %weights to %lhs
            mbarrier.arrive %ready_0[%c0_0] per(warp)
            %112 = arith.xori %phase_17, %c1_i32_0 : i32
            scf.yield %new_max, %110, %105, %106, %112, %111 : tensor<128xf32>, tensor<128x8xf32>, i32, i32, i32, i32
          }
          mbarrier.wait %done_1[%c0_0] parity(%phase_15)
          %acc = tmem.load %sum_0 : tensor<128x128xf32>
          %norm = tile.reduce add %peak_0 dim(1) : tensor<128xf32>
          %norms = tile.broadcast %norm dim(1) : tensor<128x128xf32>
          %mean = arith.divf %acc, %norms fastmath<arcp,afn> : tensor<128x128xf32>
          %out = arith.truncf %mean : tensor<128x128xf32> to tensor<128x128xbf16>
          mbarrier.wait %free[0] parity(%phase_3)
          %113 = arith.xori %phase_3, %c1_i32_0 : i32
          tile.store %out to %staging[0]
          mbarrier.arrive %filled[0] per(warp)
          scf.yield %113, %slot_3, %phase_13, %phase_14, %phase_15 : i32, i32, i32, i32, i32
        } {tile.independent}
        mbarrier.wait %done_0[%c0_0] parity(%phase_1)
        mbarrier.wait %done_1[%c0_0] parity(%phase_2)
      }
      tile.role warps(8 to 9) registers(40) {
        %c0_i32 = arith.constant 0 : i32
        %c1_i32_1 = arith.constant 1 : i32
        %c128_1 = arith.constant 128 : index
        %c2_i32 = arith.constant 2 : i32
        %114 = arith.index_castui %arg0 : index to i32
        %115 = arith.subi %32, %c1_i32_1 : i32
        %116 = arith.subi %115, %114 : i32
        %117 = arith.divui %33, %32 : i32
        %118 = arith.muli %117, %32 : i32
        %119 = arith.andi %117, %c1_i32_1 : i32
        %120 = arith.cmpi ne, %119, %c0_i32 : i32
        %121 = arith.select %120, %116, %114 : i32
        %122 = arith.addi %118, %121 : i32
        %123 = arith.cmpi ult, %122, %33 : i32
        %124 = arith.addi %117, %c1_i32_1 : i32
        %125 = arith.select %123, %124, %117 : i32
        %slot, %phase, %slot_5, %phase_19, %slot_6, %phase_20 = scf.for %arg2 = %c0_i32 to %125 step %c1_i32_1 iter_args(%slot_7 = %c0_i32, %phase_21 = %c1_i32_1, %slot_8 = %c0_i32, %phase_22 = %c1_i32_1, %slot_9 = %c0_i32, %phase_23 = %c1_i32_1) -> (i32, i32, i32, i32, i32, i32)  : i32 {
          %126 = arith.muli %arg2, %32 : i32
          %127 = arith.andi %arg2, %c1_i32_1 : i32
          %128 = arith.cmpi ne, %127, %c0_i32 : i32
          %129 = arith.select %128, %116, %114 : i32
          %130 = arith.addi %126, %129 : i32
          %131 = arith.muli %27, %21 : i32
          %132 = arith.divui %130, %131 : i32
          %133 = arith.muli %132, %131 : i32
          %134 = arith.subi %130, %133 : i32
          %135 = arith.muli %132, %27 : i32
          %136 = arith.subi %25, %135 : i32
          %137 = arith.minsi %27, %136 : i32
          %138 = arith.divui %134, %137 : i32
          %139 = arith.muli %138, %137 : i32
          %140 = arith.subi %134, %139 : i32
          %141 = arith.addi %135, %140 : i32
          %142 = arith.divui %141, %22 : i32
          %143 = arith.muli %142, %22 : i32
          %144 = arith.subi %141, %143 : i32
          %145 = arith.subi %28, %132 : i32
          %146 = arith.addi %145, %c1_i32_1 : i32
          %147 = arith.andi %146, %c1_i32_1 : i32
          %148 = arith.cmpi ne, %147, %c0_i32 : i32
          %149 = arith.subi %21, %c1_i32_1 : i32
          %150 = arith.subi %149, %138 : i32
          %151 = arith.select %148, %150, %138 : i32
          %152 = arith.index_castui %151 : i32 to index
          %153 = arith.minui %152, %29 : index
          %154 = arith.index_castui %144 : i32 to index
          %155 = arith.minui %154, %30 : index
          %156 = arith.index_castui %142 : i32 to index
          %157 = arith.minui %156, %31 : index
          %158 = arith.muli %153, %c128_1 : index
          %end = arith.addi %158, %c128 : index
          %159 = arith.index_castui %slot_7 : i32 to index
          mbarrier.wait %empty[%159] parity(%phase_21)
          mbarrier.arrive %full[%159] expect(32768)
          nvgpu.tma_load %Q[%157, %155, %158, 0] to %q[%159] signal %full[%159]
          %160 = arith.xori %phase_21, %c1_i32_1 : i32
          %161 = arith.addi %slot_7, %c1_i32_1 : i32
          %162 = arith.cmpi eq, %161, %c2_i32 : i32
          %163 = arith.select %162, %c0_i32, %161 : i32
          %164 = arith.select %162, %160, %phase_21 : i32
          %slot_10, %phase_24, %slot_11, %phase_25 = scf.for %n = %c0 to %end step %c128 iter_args(%slot_12 = %slot_8, %phase_26 = %phase_22, %slot_13 = %slot_9, %phase_27 = %phase_23) -> (i32, i32, i32, i32) {
            %165 = arith.index_castui %slot_12 : i32 to index
            mbarrier.wait %empty_0[%165] parity(%phase_26)
            mbarrier.arrive %full_0[%165] expect(32768)
            nvgpu.tma_load %K[%157, %155, %n, 0] to %k[%165] signal %full_0[%165]
            %166 = arith.xori %phase_26, %c1_i32_1 : i32
            %167 = arith.addi %slot_12, %c1_i32_1 : i32
            %168 = arith.cmpi eq, %167, %c2_i32 : i32
            %169 = arith.select %168, %c0_i32, %167 : i32
            %170 = arith.select %168, %166, %phase_26 : i32
            %171 = arith.index_castui %slot_13 : i32 to index
            mbarrier.wait %empty_1[%171] parity(%phase_27)
            mbarrier.arrive %full_1[%171] expect(32768)
            nvgpu.tma_load %V[%157, %155, %n, 0] to %v[%171] signal %full_1[%171]
            %172 = arith.xori %phase_27, %c1_i32_1 : i32
            %173 = arith.addi %slot_13, %c1_i32_1 : i32
            %174 = arith.cmpi eq, %173, %c2_i32 : i32
            %175 = arith.select %174, %c0_i32, %173 : i32
            %176 = arith.select %174, %172, %phase_27 : i32
            scf.yield %169, %170, %175, %176 : i32, i32, i32, i32
          }
          scf.yield %163, %164, %slot_10, %phase_24, %slot_11, %phase_25 : i32, i32, i32, i32, i32, i32
        } {tile.independent}
      }
      tile.role warps(9 to 10) registers(40) {
        %c0_i32 = arith.constant 0 : i32
        %c1_i32_2 = arith.constant 1 : i32
        %c128_2 = arith.constant 128 : index
        %177 = arith.index_castui %arg0 : index to i32
        %178 = arith.subi %32, %c1_i32_2 : i32
        %179 = arith.subi %178, %177 : i32
        %180 = arith.divui %33, %32 : i32
        %181 = arith.muli %180, %32 : i32
        %182 = arith.andi %180, %c1_i32_2 : i32
        %183 = arith.cmpi ne, %182, %c0_i32 : i32
        %184 = arith.select %183, %179, %177 : i32
        %185 = arith.addi %181, %184 : i32
        %186 = arith.cmpi ult, %185, %33 : i32
        %187 = arith.addi %180, %c1_i32_2 : i32
        %188 = arith.select %186, %187, %180 : i32
        %phase = scf.for %arg3 = %c0_i32 to %188 step %c1_i32_2 iter_args(%phase_28 = %c0_i32) -> (i32)  : i32 {
          %189 = arith.muli %arg3, %32 : i32
          %190 = arith.andi %arg3, %c1_i32_2 : i32
          %191 = arith.cmpi ne, %190, %c0_i32 : i32
          %192 = arith.select %191, %179, %177 : i32
          %193 = arith.addi %189, %192 : i32
          %194 = arith.muli %27, %21 : i32
          %195 = arith.divui %193, %194 : i32
          %196 = arith.muli %195, %194 : i32
          %197 = arith.subi %193, %196 : i32
          %198 = arith.muli %195, %27 : i32
          %199 = arith.subi %25, %198 : i32
          %200 = arith.minsi %27, %199 : i32
          %201 = arith.divui %197, %200 : i32
          %202 = arith.muli %201, %200 : i32
          %203 = arith.subi %197, %202 : i32
          %204 = arith.addi %198, %203 : i32
          %205 = arith.divui %204, %22 : i32
          %206 = arith.muli %205, %22 : i32
          %207 = arith.subi %204, %206 : i32
          %208 = arith.subi %28, %195 : i32
          %209 = arith.addi %208, %c1_i32_2 : i32
          %210 = arith.andi %209, %c1_i32_2 : i32
          %211 = arith.cmpi ne, %210, %c0_i32 : i32
          %212 = arith.subi %21, %c1_i32_2 : i32
          %213 = arith.subi %212, %201 : i32
          %214 = arith.select %211, %213, %201 : i32
          %215 = arith.index_castui %214 : i32 to index
          %216 = arith.minui %215, %29 : index
          %217 = arith.index_castui %207 : i32 to index
          %218 = arith.minui %217, %30 : index
          %219 = arith.index_castui %205 : i32 to index
          %220 = arith.minui %219, %31 : index
          %221 = arith.muli %216, %c128_2 : index
          mbarrier.wait %filled[0] parity(%phase_28)
          %222 = arith.xori %phase_28, %c1_i32_2 : i32
          nvgpu.tma_store %staging[0] to %O[%220, %218, %221, 0][1, 1, 128, 128]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(0) read
          mbarrier.arrive %free[0]
          scf.yield %222 : i32
        } {tile.independent}
      }
      tile.role warps(10 to 11) registers(40) {
        %c0_i32 = arith.constant 0 : i32
        %c1_i32_3 = arith.constant 1 : i32
        %c128_3 = arith.constant 128 : index
        %false = arith.constant false
        %c2_i32 = arith.constant 2 : i32
        %223 = arith.index_castui %arg0 : index to i32
        %224 = arith.subi %32, %c1_i32_3 : i32
        %225 = arith.subi %224, %223 : i32
        %226 = arith.divui %33, %32 : i32
        %227 = arith.muli %226, %32 : i32
        %228 = arith.andi %226, %c1_i32_3 : i32
        %229 = arith.cmpi ne, %228, %c0_i32 : i32
        %230 = arith.select %229, %225, %223 : i32
        %231 = arith.addi %227, %230 : i32
        %232 = arith.cmpi ult, %231, %33 : i32
        %233 = arith.addi %226, %c1_i32_3 : i32
        %234 = arith.select %232, %233, %226 : i32
        %slot, %phase, %slot_14, %phase_29, %slot_15, %phase_30 = scf.for %arg4 = %c0_i32 to %234 step %c1_i32_3 iter_args(%slot_16 = %c0_i32, %phase_31 = %c0_i32, %slot_17 = %c0_i32, %phase_32 = %c0_i32, %slot_18 = %c0_i32, %phase_33 = %c1_i32_3) -> (i32, i32, i32, i32, i32, i32)  : i32 {
          %235 = arith.muli %arg4, %32 : i32
          %236 = arith.andi %arg4, %c1_i32_3 : i32
          %237 = arith.cmpi ne, %236, %c0_i32 : i32
          %238 = arith.select %237, %225, %223 : i32
          %239 = arith.addi %235, %238 : i32
          %240 = arith.muli %27, %21 : i32
          %241 = arith.divui %239, %240 : i32
          %242 = arith.muli %241, %240 : i32
          %243 = arith.subi %239, %242 : i32
          %244 = arith.muli %241, %27 : i32
          %245 = arith.subi %25, %244 : i32
          %246 = arith.minsi %27, %245 : i32
          %247 = arith.divui %243, %246 : i32
          %248 = arith.subi %28, %241 : i32
          %249 = arith.addi %248, %c1_i32_3 : i32
          %250 = arith.andi %249, %c1_i32_3 : i32
          %251 = arith.cmpi ne, %250, %c0_i32 : i32
          %252 = arith.subi %21, %c1_i32_3 : i32
          %253 = arith.subi %252, %247 : i32
          %254 = arith.select %251, %253, %247 : i32
          %255 = arith.index_castui %254 : i32 to index
          %256 = arith.minui %255, %29 : index
          %257 = arith.muli %256, %c128_3 : index
          %end = arith.addi %257, %c128 : index
          %258 = arith.index_castui %slot_16 : i32 to index
          mbarrier.wait %full[%258] parity(%phase_31)
          %norm, %slot_19, %slot_20, %phase_34 = scf.for %n = %c0 to %end step %c128 iter_args(%slot_21 = %slot_17, %phase_35 = %phase_32, %slot_22 = %slot_18, %phase_36 = %phase_33) -> (i32, i32, i32, i32) {
            %259 = arith.index_castui %slot_21 : i32 to index
            mbarrier.wait %full_0[%259] parity(%phase_35)
            %260 = arith.index_castui %slot_22 : i32 to index
            mbarrier.wait %ready[%260] parity(%phase_36)
            tcgen05.mma %q[%258], %k[%259], %sum[%260] transpose_b accumulate(%false)
            tcgen05.commit %done[%260]
            %261 = arith.xori %phase_36, %c1_i32_3 : i32
            %262 = arith.addi %slot_22, %c1_i32_3 : i32
            %263 = arith.cmpi eq, %262, %c2_i32 : i32
            %264 = arith.select %263, %c0_i32, %262 : i32
            %265 = arith.select %263, %261, %phase_36 : i32
            tcgen05.commit %empty_0[%259]
            %266 = arith.xori %phase_35, %c1_i32_3 : i32
            %267 = arith.addi %slot_21, %c1_i32_3 : i32
            %268 = arith.cmpi eq, %267, %c2_i32 : i32
            %269 = arith.select %268, %c0_i32, %267 : i32
            %270 = arith.select %268, %266, %phase_35 : i32
            scf.yield %269, %270, %264, %265 : i32, i32, i32, i32
          }
          tcgen05.commit %empty[%258]
          %271 = arith.xori %phase_31, %c1_i32_3 : i32
          %272 = arith.addi %slot_16, %c1_i32_3 : i32
          %273 = arith.cmpi eq, %272, %c2_i32 : i32
          %274 = arith.select %273, %c0_i32, %272 : i32
          %275 = arith.select %273, %271, %phase_31 : i32
          scf.yield %274, %275, %norm, %slot_19, %slot_20, %phase_34 : i32, i32, i32, i32, i32, i32
        } {tile.independent}
      }
      tile.role warps(11 to 12) registers(40) {
        %c0_i32 = arith.constant 0 : i32
        %c1_i32_4 = arith.constant 1 : i32
        %c128_4 = arith.constant 128 : index
        %true = arith.constant true
        %c2_i32 = arith.constant 2 : i32
        %c0_1 = arith.constant 0 : index
        %276 = arith.index_castui %arg0 : index to i32
        %277 = arith.subi %32, %c1_i32_4 : i32
        %278 = arith.subi %277, %276 : i32
        %279 = arith.divui %33, %32 : i32
        %280 = arith.muli %279, %32 : i32
        %281 = arith.andi %279, %c1_i32_4 : i32
        %282 = arith.cmpi ne, %281, %c0_i32 : i32
        %283 = arith.select %282, %278, %276 : i32
        %284 = arith.addi %280, %283 : i32
        %285 = arith.cmpi ult, %284, %33 : i32
        %286 = arith.addi %279, %c1_i32_4 : i32
        %287 = arith.select %285, %286, %279 : i32
        %slot, %phase, %phase_37, %phase_38 = scf.for %arg5 = %c0_i32 to %287 step %c1_i32_4 iter_args(%slot_23 = %c0_i32, %phase_39 = %c0_i32, %phase_40 = %c0_i32, %phase_41 = %c0_i32) -> (i32, i32, i32, i32)  : i32 {
          %288 = arith.muli %arg5, %32 : i32
          %289 = arith.andi %arg5, %c1_i32_4 : i32
          %290 = arith.cmpi ne, %289, %c0_i32 : i32
          %291 = arith.select %290, %278, %276 : i32
          %292 = arith.addi %288, %291 : i32
          %293 = arith.muli %27, %21 : i32
          %294 = arith.divui %292, %293 : i32
          %295 = arith.muli %294, %293 : i32
          %296 = arith.subi %292, %295 : i32
          %297 = arith.muli %294, %27 : i32
          %298 = arith.subi %25, %297 : i32
          %299 = arith.minsi %27, %298 : i32
          %300 = arith.divui %296, %299 : i32
          %301 = arith.subi %28, %294 : i32
          %302 = arith.addi %301, %c1_i32_4 : i32
          %303 = arith.andi %302, %c1_i32_4 : i32
          %304 = arith.cmpi ne, %303, %c0_i32 : i32
          %305 = arith.subi %21, %c1_i32_4 : i32
          %306 = arith.subi %305, %300 : i32
          %307 = arith.select %304, %306, %300 : i32
          %308 = arith.index_castui %307 : i32 to index
          %309 = arith.minui %308, %29 : index
          %310 = arith.muli %309, %c128_4 : index
          %end = arith.addi %310, %c128 : index
          %phase_42, %slot_24, %phase_43, %phase_44 = scf.for %n = %c0 to %end step %c128 iter_args(%slot_25 = %slot_23, %phase_45 = %phase_39, %phase_46 = %phase_40, %phase_47 = %phase_41) -> (i32, i32, i32, i32) {
            %311 = arith.index_castui %slot_25 : i32 to index
            mbarrier.wait %full_1[%311] parity(%phase_45)
            mbarrier.wait %ready_0[%c0_1] parity(%phase_46)
            mbarrier.wait %ready_1[%c0_1] parity(%phase_47)
            tcgen05.mma %lhs, %v[%311], %sum_0 accumulate(%true)
            tcgen05.commit %done_0[%c0_1]
            %312 = arith.xori %phase_46, %c1_i32_4 : i32
            tcgen05.commit %done_1[%c0_1]
            %313 = arith.xori %phase_47, %c1_i32_4 : i32
            tcgen05.commit %empty_1[%311]
            %314 = arith.xori %phase_45, %c1_i32_4 : i32
            %315 = arith.addi %slot_25, %c1_i32_4 : i32
            %316 = arith.cmpi eq, %315, %c2_i32 : i32
            %317 = arith.select %316, %c0_i32, %315 : i32
            %318 = arith.select %316, %314, %phase_45 : i32
            scf.yield %317, %318, %312, %313 : i32, i32, i32, i32
          }
          scf.yield %phase_42, %slot_24, %phase_43, %phase_44 : i32, i32, i32, i32
        } {tile.independent}
      }
    }
    return
  }
}
