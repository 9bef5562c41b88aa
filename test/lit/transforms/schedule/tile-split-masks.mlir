// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-split-masks | FileCheck %s

// The iterations that the mask leaves whole get a loop without it.
// CHECK-LABEL: @changed(
// CHECK:       scf.for
func.func @changed(%Q: memref<64x64xf16> {launch.read_only}, %K: memref<?x64xf16> {launch.read_only}, %O: memref<64x64xf32>, %L: memref<64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1 = arith.constant 1 : index
  %c0_0 = arith.constant 0 : index
  %0 = arith.maxsi %c1, %c0_0 : index
  %c1_0 = arith.constant 1 : index
  %1 = arith.ceildivui %0, %c1_0 : index
  %c2147483648 = arith.constant 2147483648 : index
  %2 = arith.minui %1, %c2147483648 : index
  %c1_1 = arith.constant 1 : index
  %3 = arith.ceildivui %2, %c1_1 : index
  %c1_2 = arith.constant 1 : index
  %4 = arith.muli %c1_2, %3 : index
  %c2147483648_0 = arith.constant 2147483648 : index
  %5 = arith.minsi %4, %c2147483648_0 : index
  %c1073741824 = arith.constant 1073741824 : index
  %6 = arith.cmpi sle, %5, %c1073741824 : index
  cf.assert %6, "the grid has more than 1073741824 tiles"
  %7 = tile.multiprocessors : index
  %c1_3 = arith.constant 1 : index
  %8 = arith.divui %7, %c1_3 : index
  %c1_4 = arith.constant 1 : index
  %9 = arith.maxsi %8, %c1_4 : index
  %10 = arith.ceildivui %5, %9 : index
  %c1_5 = arith.constant 1 : index
  %11 = arith.maxsi %10, %c1_5 : index
  %12 = arith.ceildivui %5, %11 : index
  %c1_6 = arith.constant 1 : index
  %13 = arith.maxsi %3, %c1_6 : index
  %c2048 = arith.constant 2048 : index
  %14 = arith.index_castui %13 : index to i32
  %15 = arith.index_castui %c2048 : index to i32
  %c1_7 = arith.constant 1 : index
  %16 = arith.subi %13, %c1_7 : index
  %c1_8 = arith.constant 1 : index
  %17 = arith.maxsi %2, %c1_8 : index
  %c1_9 = arith.constant 1 : index
  %18 = arith.subi %17, %c1_9 : index
  %19 = arith.index_castui %12 : index to i32
  %20 = arith.index_castui %5 : index to i32
  tile.grid (%arg0) to (%12) step (1) warps(6) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong, tile.planned, tile.split_masks} {
    %staging = tile.alloc : !tile.shared<1x64x64xf32>
    %staging_full = mbarrier.alloc count(4) : !mbarrier.group<1>
    %staging_empty = mbarrier.alloc count(1) : !mbarrier.group<1>
    %q = tile.alloc : !tile.shared<2x64x64xf16>
    %full = mbarrier.alloc count(1) : !mbarrier.group<2>
    %empty = mbarrier.alloc count(4) : !mbarrier.group<2>
    %k = tile.alloc : !tile.shared<8x64x64xf16>
    %full_0 = mbarrier.alloc count(1) : !mbarrier.group<8>
    %empty_0 = mbarrier.alloc count(4) : !mbarrier.group<8>
    %v = tile.alloc : !tile.shared<8x64x64xf16>
    %full_1 = mbarrier.alloc count(1) : !mbarrier.group<8>
    %empty_1 = mbarrier.alloc count(4) : !mbarrier.group<8>
    tile.role warps(0 to 4) {
      %c0_i32 = arith.constant 0 : i32
      %c0_i32_0 = arith.constant 0 : i32
      %c0_i32_1 = arith.constant 0 : i32
      %c0_i32_2 = arith.constant 0 : i32
      %c0_i32_3 = arith.constant 0 : i32
      %c0_i32_4 = arith.constant 0 : i32
      %c0_i32_5 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c0_i32_6 = arith.constant 0 : i32
      %21 = arith.index_castui %arg0 : index to i32
      %slot, %phase, %slot_0, %phase_0, %slot_1, %phase_1, %phase_2 = scf.for %arg1 = %21 to %20 step %19 iter_args(%slot_2 = %c0_i32, %phase_3 = %c0_i32_0, %slot_3 = %c0_i32_1, %phase_4 = %c0_i32_2, %slot_4 = %c0_i32_3, %phase_5 = %c0_i32_4, %phase_6 = %c1_i32) -> (i32, i32, i32, i32, i32, i32, i32)  : i32 {
        %22 = arith.index_castui %arg1 : i32 to index
        %23 = arith.minui %22, %16 : index
        %c1_10 = arith.constant 1 : index
        %24 = arith.muli %23, %c1_10 : index
        %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
        %none = arith.constant dense<0.000000e+00> : tensor<64xf32>
        %25 = arith.index_castui %slot_2 : i32 to index
        %c1_i32_0 = arith.constant 1 : i32
        %26 = arith.xori %phase_3, %c1_i32_0 : i32
        %c1_i32_1 = arith.constant 1 : i32
        %27 = arith.addi %slot_2, %c1_i32_1 : i32
        %c2_i32 = arith.constant 2 : i32
        %28 = arith.cmpi eq, %27, %c2_i32 : i32
        %c0_i32_7 = arith.constant 0 : i32
        %29 = arith.select %28, %c0_i32_7, %27 : i32
        %30 = arith.select %28, %26, %phase_3 : i32
        mbarrier.wait %full[%25] parity(%phase_3)
        %31 = arith.cmpi slt, %c0, %n : index
        %32, %33, %slot_5, %phase_7, %slot_6, %phase_8 = scf.if %31 -> (tensor<64x64xf32>, tensor<64xf32>, i32, i32, i32, i32) {
          %34 = arith.index_castui %slot_3 : i32 to index
          %c1_i32_2 = arith.constant 1 : i32
          %35 = arith.xori %phase_4, %c1_i32_2 : i32
          %c1_i32_3 = arith.constant 1 : i32
          %36 = arith.addi %slot_3, %c1_i32_3 : i32
          %c8_i32 = arith.constant 8 : i32
          %37 = arith.cmpi eq, %36, %c8_i32 : i32
          %c0_i32_8 = arith.constant 0 : i32
          %38 = arith.select %37, %c0_i32_8, %36 : i32
          %39 = arith.select %37, %35, %phase_4 : i32
          mbarrier.wait %full_0[%34] parity(%phase_4)
          %false = arith.constant false
          %40 = nvgpu.wgmma %q[%25], %k[%34], %zero transpose_b accumulate(%false) : !nvgpu.accumulator<64x64xf32>
          %41 = nvgpu.wgmma_wait pending(0) %40 : tensor<64x64xf32>
          mbarrier.arrive %empty_0[%34] per(warp)
          %column = tile.iota dim(1) from %c0 : tensor<64x64xi32>
          %limit = tile.iota dim(0) from %n : tensor<64x64xi32>
          %seen = arith.cmpi slt, %column, %limit : tensor<64x64xi32>
          %e = math.exp2 %41 : tensor<64x64xf32>
          %p = arith.select %seen, %e, %zero : tensor<64x64xi1>, tensor<64x64xf32>
          %rows = tile.reduce add %p dim(1) : tensor<64xf32>
          %more = arith.addf %none, %rows : tensor<64xf32>
          %h = arith.truncf %p : tensor<64x64xf32> to tensor<64x64xf16>
          %42 = arith.addi %c0, %c64 : index
          %43, %44, %45, %slot_7, %phase_9, %slot_8, %phase_10 = scf.for %arg2 = %42 to %n step %c64 iter_args(%arg3 = %more, %arg4 = %h, %arg5 = %zero, %slot_9 = %38, %phase_11 = %39, %slot_10 = %slot_4, %phase_12 = %phase_5) -> (tensor<64xf32>, tensor<64x64xf16>, tensor<64x64xf32>, i32, i32, i32, i32) {
            %46 = arith.index_castui %slot_9 : i32 to index
            %c1_i32_4 = arith.constant 1 : i32
            %47 = arith.xori %phase_11, %c1_i32_4 : i32
            %c1_i32_5 = arith.constant 1 : i32
            %48 = arith.addi %slot_9, %c1_i32_5 : i32
            %c8_i32_0 = arith.constant 8 : i32
            %49 = arith.cmpi eq, %48, %c8_i32_0 : i32
            %c0_i32_9 = arith.constant 0 : i32
            %50 = arith.select %49, %c0_i32_9, %48 : i32
            %51 = arith.select %49, %47, %phase_11 : i32
            mbarrier.wait %full_0[%46] parity(%phase_11)
            %false_0 = arith.constant false
            %52 = nvgpu.wgmma %q[%25], %k[%46], %zero transpose_b accumulate(%false_0) : !nvgpu.accumulator<64x64xf32>
            %53 = arith.index_castui %slot_10 : i32 to index
            %c1_i32_6 = arith.constant 1 : i32
            %54 = arith.xori %phase_12, %c1_i32_6 : i32
            %c1_i32_7 = arith.constant 1 : i32
            %55 = arith.addi %slot_10, %c1_i32_7 : i32
            %c8_i32_1 = arith.constant 8 : i32
            %56 = arith.cmpi eq, %55, %c8_i32_1 : i32
            %c0_i32_10 = arith.constant 0 : i32
            %57 = arith.select %56, %c0_i32_10, %55 : i32
            %58 = arith.select %56, %54, %phase_12 : i32
            mbarrier.wait %full_1[%53] parity(%phase_12)
            %59 = nvgpu.wgmma %arg4, %v[%53], %arg5 : !nvgpu.accumulator<64x64xf32>
            %60 = nvgpu.wgmma_wait pending(1) %52 : tensor<64x64xf32>
            mbarrier.arrive %empty_0[%46] per(warp)
            %column_0 = tile.iota dim(1) from %arg2 : tensor<64x64xi32>
            %limit_0 = tile.iota dim(0) from %n : tensor<64x64xi32>
            %seen_0 = arith.cmpi slt, %column_0, %limit_0 : tensor<64x64xi32>
            %e_0 = math.exp2 %60 : tensor<64x64xf32>
            %p_0 = arith.select %seen_0, %e_0, %zero : tensor<64x64xi1>, tensor<64x64xf32>
            %rows_0 = tile.reduce add %p_0 dim(1) : tensor<64xf32>
            %more_0 = arith.addf %arg3, %rows_0 : tensor<64xf32>
            %61 = nvgpu.wgmma_wait pending(0) %59 : tensor<64x64xf32>
            mbarrier.arrive %empty_1[%53] per(warp)
            %h_0 = arith.truncf %p_0 : tensor<64x64xf32> to tensor<64x64xf16>
            scf.yield %more_0, %h_0, %61, %50, %51, %57, %58 : tensor<64xf32>, tensor<64x64xf16>, tensor<64x64xf32>, i32, i32, i32, i32
          }
          %62 = arith.index_castui %slot_8 : i32 to index
          %c1_i32_8 = arith.constant 1 : i32
          %63 = arith.xori %phase_10, %c1_i32_8 : i32
          %c1_i32_9 = arith.constant 1 : i32
          %64 = arith.addi %slot_8, %c1_i32_9 : i32
          %c8_i32_2 = arith.constant 8 : i32
          %65 = arith.cmpi eq, %64, %c8_i32_2 : i32
          %c0_i32_11 = arith.constant 0 : i32
          %66 = arith.select %65, %c0_i32_11, %64 : i32
          %67 = arith.select %65, %63, %phase_10 : i32
          mbarrier.wait %full_1[%62] parity(%phase_10)
          %68 = nvgpu.wgmma %44, %v[%62], %45 : !nvgpu.accumulator<64x64xf32>
          %69 = nvgpu.wgmma_wait pending(0) %68 : tensor<64x64xf32>
          mbarrier.arrive %empty_1[%62] per(warp)
          scf.yield %69, %43, %slot_7, %phase_9, %66, %67 : tensor<64x64xf32>, tensor<64xf32>, i32, i32, i32, i32
        } else {
          scf.yield %zero, %none, %slot_3, %phase_4, %slot_4, %phase_5 : tensor<64x64xf32>, tensor<64xf32>, i32, i32, i32, i32
        }
        mbarrier.arrive %empty[%25] per(warp)
        %c0_1 = arith.constant 0 : index
        mbarrier.wait %staging_empty[%c0_1] parity(%phase_6)
        tile.store %32 to %staging[0]
        %c0_2 = arith.constant 0 : index
        mbarrier.arrive %staging_full[%c0_2] per(warp)
        %c1_i32_10 = arith.constant 1 : i32
        %70 = arith.xori %phase_6, %c1_i32_10 : i32
        tile.store %33 to %L[0]
        scf.yield %29, %30, %slot_5, %phase_7, %slot_6, %phase_8, %70 : i32, i32, i32, i32, i32, i32, i32
      } {tile.independent}
    }
    tile.role warps(4 to 5) {
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c0_i32_12 = arith.constant 0 : i32
      %c1_i32_11 = arith.constant 1 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %c1_i32_12 = arith.constant 1 : i32
      %71 = arith.index_castui %arg0 : index to i32
      %slot, %phase, %slot_11, %phase_13, %slot_12, %phase_14 = scf.for %arg6 = %71 to %20 step %19 iter_args(%slot_13 = %c0_i32, %phase_15 = %c1_i32, %slot_14 = %c0_i32_12, %phase_16 = %c1_i32_11, %slot_15 = %c0_i32_13, %phase_17 = %c1_i32_12) -> (i32, i32, i32, i32, i32, i32)  : i32 {
        %72 = arith.index_castui %slot_13 : i32 to index
        mbarrier.wait %empty[%72] parity(%phase_15)
        %73 = arith.index_castui %slot_13 : i32 to index
        mbarrier.arrive %full[%73] expect(8192)
        nvgpu.tma_load %Q[0, 0] to %q[%72] signal %full[%73]
        %74 = arith.index_castui %slot_13 : i32 to index
        %c1_i32_13 = arith.constant 1 : i32
        %75 = arith.xori %phase_15, %c1_i32_13 : i32
        %c1_i32_14 = arith.constant 1 : i32
        %76 = arith.addi %slot_13, %c1_i32_14 : i32
        %c2_i32 = arith.constant 2 : i32
        %77 = arith.cmpi eq, %76, %c2_i32 : i32
        %c0_i32_14 = arith.constant 0 : i32
        %78 = arith.select %77, %c0_i32_14, %76 : i32
        %79 = arith.select %77, %75, %phase_15 : i32
        %slot_16, %phase_18, %slot_17, %phase_19 = scf.for %j = %c0 to %n step %c64 iter_args(%slot_18 = %slot_14, %phase_20 = %phase_16, %slot_19 = %slot_15, %phase_21 = %phase_17) -> (i32, i32, i32, i32) {
          %80 = arith.index_castui %slot_18 : i32 to index
          mbarrier.wait %empty_0[%80] parity(%phase_20)
          %81 = arith.index_castui %slot_18 : i32 to index
          mbarrier.arrive %full_0[%81] expect(8192)
          nvgpu.tma_load %K[%j, 0] to %k[%80] signal %full_0[%81]
          %82 = arith.index_castui %slot_18 : i32 to index
          %c1_i32_15 = arith.constant 1 : i32
          %83 = arith.xori %phase_20, %c1_i32_15 : i32
          %c1_i32_16 = arith.constant 1 : i32
          %84 = arith.addi %slot_18, %c1_i32_16 : i32
          %c8_i32 = arith.constant 8 : i32
          %85 = arith.cmpi eq, %84, %c8_i32 : i32
          %c0_i32_15 = arith.constant 0 : i32
          %86 = arith.select %85, %c0_i32_15, %84 : i32
          %87 = arith.select %85, %83, %phase_20 : i32
          %88 = arith.index_castui %slot_19 : i32 to index
          mbarrier.wait %empty_1[%88] parity(%phase_21)
          %89 = arith.index_castui %slot_19 : i32 to index
          mbarrier.arrive %full_1[%89] expect(8192)
          nvgpu.tma_load %K[%j, 0] to %v[%88] signal %full_1[%89]
          %90 = arith.index_castui %slot_19 : i32 to index
          %c1_i32_17 = arith.constant 1 : i32
          %91 = arith.xori %phase_21, %c1_i32_17 : i32
          %c1_i32_18 = arith.constant 1 : i32
          %92 = arith.addi %slot_19, %c1_i32_18 : i32
          %c8_i32_3 = arith.constant 8 : i32
          %93 = arith.cmpi eq, %92, %c8_i32_3 : i32
          %c0_i32_16 = arith.constant 0 : i32
          %94 = arith.select %93, %c0_i32_16, %92 : i32
          %95 = arith.select %93, %91, %phase_21 : i32
          scf.yield %86, %87, %94, %95 : i32, i32, i32, i32
        }
        scf.yield %78, %79, %slot_16, %phase_18, %slot_17, %phase_19 : i32, i32, i32, i32, i32, i32
      } {tile.independent}
    }
    tile.role warps(5 to 6) {
      %c0_i32 = arith.constant 0 : i32
      %c0_i32_17 = arith.constant 0 : i32
      %96 = arith.index_castui %arg0 : index to i32
      %phase = scf.for %arg7 = %96 to %20 step %19 iter_args(%phase_22 = %c0_i32_17) -> (i32)  : i32 {
        %c0_3 = arith.constant 0 : index
        %c1_i32 = arith.constant 1 : i32
        %97 = arith.xori %phase_22, %c1_i32 : i32
        mbarrier.wait %staging_full[%c0_3] parity(%phase_22)
        nvgpu.tma_store %staging[0] to %O[0, 0][64, 64]
        nvgpu.tma_store_commit
        nvgpu.tma_store_wait pending(0) read
        mbarrier.arrive %staging_empty[0] per(warp)
        scf.yield %97 : i32
      } {tile.independent}
    }
  }
  return
}

// -----

// No plan asks for the split.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.alloc
// CHECK:       tile.copy
// CHECK:       scf.for
// CHECK:       tile.gemm
// CHECK:       tile.iota
func.func @left_alone(%Q: memref<64x64xf16>, %K: memref<?x64xf16>, %O: memref<64x64xf32>, %L: memref<64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.grid (%m) to (1) step (1) warps(4) {
    %q = tile.alloc : !tile.shared<64x64xf16>
    %k = tile.alloc : !tile.shared<64x64xf16>
    %v = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
    %none = arith.constant dense<0.000000e+00> : tensor<64xf32>
    tile.copy %Q[0, 0] to %q
    %out:2 = scf.for %j = %c0 to %n step %c64 iter_args(%acc = %zero, %total = %none) -> (tensor<64x64xf32>, tensor<64xf32>) {
      tile.copy %K[%j, 0] to %k
      tile.copy %K[%j, 0] to %v
      %s = tile.gemm %q, %k, %zero transpose_b : tensor<64x64xf32>
      %column = tile.iota dim(1) from %j : tensor<64x64xi32>
      %limit = tile.iota dim(0) from %n : tensor<64x64xi32>
      %seen = arith.cmpi slt, %column, %limit : tensor<64x64xi32>
      %e = math.exp2 %s : tensor<64x64xf32>
      %p = arith.select %seen, %e, %zero : tensor<64x64xi1>, tensor<64x64xf32>
      %rows = tile.reduce add %p dim(1) : tensor<64xf32>
      %more = arith.addf %total, %rows : tensor<64xf32>
      %h = arith.truncf %p : tensor<64x64xf32> to tensor<64x64xf16>
      %next = tile.gemm %h, %v, %acc : tensor<64x64xf32>
      scf.yield %next, %more : tensor<64x64xf32>, tensor<64xf32>
    }
    tile.store %out#0 to %O[0, 0]
    tile.store %out#1 to %L[0]
  }
  return
}

// -----

// Masks of rows and of columns are seen through their broadcasts, and a remainder counts with its range.
// CHECK-LABEL: @vectors(
// CHECK:       scf.for
// CHECK:         %[[NONE:.+]] = arith.ori %cst{{[_0-9]*}}, %cst
// CHECK:         arith.select %[[NONE]],
// CHECK:       scf.for
func.func @vectors(%X: memref<8x?xf32>, %Y: memref<8x16xf32>, %rows: i32, %columns: i32, %n: index) {
  tile.grid (%b) to (1) step (1) warps(1) attributes {tile.split_masks} {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %zero = arith.constant dense<0.0> : tensor<8x16xf32>
    %four = arith.constant dense<4> : tensor<8xi32>
    %sum = scf.for %k = %c0 to %n step %c16 iter_args(%acc = %zero) -> (tensor<8x16xf32>) {
      %x = tile.load %X[0, %k] : tensor<8x16xf32>
      %i = tile.iota dim(0) : tensor<8xi32>
      %row = arith.remui %i, %four : tensor<8xi32>
      %column = tile.iota dim(0) from %k : tensor<16xi32>
      %last_row = tile.splat %rows : tensor<8xi32>
      %last_column = tile.splat %columns : tensor<16xi32>
      %below = arith.cmpi sge, %row, %last_row : tensor<8xi32>
      %beyond = arith.cmpi sge, %column, %last_column : tensor<16xi32>
      %a = tile.broadcast %below dim(1) : tensor<8x16xi1>
      %c = tile.broadcast %beyond dim(0) : tensor<8x16xi1>
      %hidden = arith.ori %a, %c : tensor<8x16xi1>
      %kept = arith.select %hidden, %zero, %x : tensor<8x16xi1>, tensor<8x16xf32>
      %next = arith.addf %acc, %kept : tensor<8x16xf32>
      scf.yield %next : tensor<8x16xf32>
    }
    tile.store %sum to %Y[0, 0]
  }
  return
}
