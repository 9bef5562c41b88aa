// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-hint-eviction=evict-first=2 | FileCheck %s

// The output is written once, so it need not stay in L2.
// CHECK-LABEL: @changed(
// CHECK:       nvgpu.tma_store %staging[0] to %C[%row, 0][64, 64] evict(first)
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %c0_0 = arith.constant 0 : index
  %0 = arith.maxsi %n, %c0_0 : index
  %c1 = arith.constant 1 : index
  %1 = arith.ceildivui %0, %c1 : index
  %c2147483648 = arith.constant 2147483648 : index
  %2 = arith.minui %1, %c2147483648 : index
  %c2 = arith.constant 2 : index
  %3 = arith.ceildivui %2, %c2 : index
  %c1_0 = arith.constant 1 : index
  %4 = arith.muli %c1_0, %3 : index
  %c2147483648_0 = arith.constant 2147483648 : index
  %5 = arith.minsi %4, %c2147483648_0 : index
  %c536870912 = arith.constant 536870912 : index
  %6 = arith.cmpi sle, %5, %c536870912 : index
  cf.assert %6, "the grid has more than 536870912 tiles"
  %7 = tile.multiprocessors : index
  %c2_0 = arith.constant 2 : index
  %8 = arith.divui %7, %c2_0 : index
  %c1_1 = arith.constant 1 : index
  %9 = arith.maxsi %8, %c1_1 : index
  %10 = arith.ceildivui %5, %9 : index
  %c1_2 = arith.constant 1 : index
  %11 = arith.maxsi %10, %c1_2 : index
  %12 = arith.ceildivui %5, %11 : index
  %c1_3 = arith.constant 1 : index
  %13 = arith.maxsi %3, %c1_3 : index
  %c1024_0 = arith.constant 1024 : index
  %14 = arith.index_castui %13 : index to i32
  %15 = arith.index_castui %c1024_0 : index to i32
  %c1_4 = arith.constant 1 : index
  %16 = arith.subi %13, %c1_4 : index
  %c1_5 = arith.constant 1 : index
  %17 = arith.maxsi %2, %c1_5 : index
  %c1_6 = arith.constant 1 : index
  %18 = arith.subi %17, %c1_6 : index
  %19 = arith.index_castui %12 : index to i32
  %20 = arith.index_castui %5 : index to i32
  tile.grid (%arg0, %arg1) to (2, %12) step (1, 1) warps(12) cluster(2) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong, tile.planned, tile.split_masks} {
    %staging = tile.alloc : !tile.shared<1x64x64xf32>
    %a = tile.alloc : !tile.shared<8x64x64xf16>
    %b = tile.alloc : !tile.shared<8x64x64xf16>
    %full = mbarrier.alloc count(1) cluster : !mbarrier.group<8>
    %empty = mbarrier.alloc count(8) cluster : !mbarrier.group<8>
    %staging_0 = tile.alloc : !tile.shared<1x64x64xf32>
    tile.role warps(0 to 4) registers(232) {
      %c0_i32 = arith.constant 0 : i32
      %c0_i32_0 = arith.constant 0 : i32
      %21 = arith.index_castui %arg1 : index to i32
      %c0_i32_1 = arith.constant 0 : i32
      %22, %slot, %phase = scf.for %arg2 = %21 to %20 step %19 iter_args(%arg3 = %c0_i32_1, %slot_0 = %c0_i32, %phase_0 = %c0_i32_0) -> (i32, i32, i32)  : i32 {
        %c1_i32 = arith.constant 1 : i32
        %23 = arith.xori %arg3, %c1_i32 : i32
        %c0_i32_2 = arith.constant 0 : i32
        %24 = arith.cmpi eq, %arg3, %c0_i32_2 : i32
        %slot_1, %phase_1 = scf.if %24 -> (i32, i32) {
          %25 = arith.index_castui %arg2 : i32 to index
          %26 = arith.minui %25, %16 : index
          %c2_1 = arith.constant 2 : index
          %27 = arith.muli %26, %c2_1 : index
          %28 = arith.addi %27, %arg0 : index
          %29 = arith.minsi %28, %18 : index
          %c1_7 = arith.constant 1 : index
          %30 = arith.muli %29, %c1_7 : index
          %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
          %row = arith.muli %30, %c64 : index
          %c0_1 = arith.constant 0 : index
          %false = arith.constant false
          %31 = nvgpu.wgmma_begin %zero : !nvgpu.accumulator<64x64xf32>
          %32, %previous, %started, %slot_2, %phase_2 = scf.for %arg4 = %c0 to %c1024 step %c64 iter_args(%arg5 = %31, %previous_0 = %c0_1, %started_0 = %false, %slot_3 = %slot_0, %phase_3 = %phase_0) -> (!nvgpu.accumulator<64x64xf32>, index, i1, i32, i32) {
            %33 = arith.index_castui %slot_3 : i32 to index
            %c1_i32_0 = arith.constant 1 : i32
            %34 = arith.xori %phase_3, %c1_i32_0 : i32
            %c1_i32_1 = arith.constant 1 : i32
            %35 = arith.addi %slot_3, %c1_i32_1 : i32
            %c8_i32 = arith.constant 8 : i32
            %36 = arith.cmpi eq, %35, %c8_i32 : i32
            %c0_i32_3 = arith.constant 0 : i32
            %37 = arith.select %36, %c0_i32_3, %35 : i32
            %38 = arith.select %36, %34, %phase_3 : i32
            mbarrier.wait %full[%33] parity(%phase_3)
            %39 = nvgpu.wgmma %a[%33], %b[%33], %arg5 transpose_b : !nvgpu.accumulator<64x64xf32>
            nvgpu.wgmma_wait pending(1)
            scf.if %started_0 {
              mbarrier.arrive %empty[%previous_0] per(warp) remote(0)
              mbarrier.arrive %empty[%previous_0] per(warp) remote(1)
            }
            %true = arith.constant true
            scf.yield %39, %33, %true, %37, %38 : !nvgpu.accumulator<64x64xf32>, index, i1, i32, i32
          }
          named_barrier.arrive 1 threads(256)
          %40 = nvgpu.wgmma_wait pending(0) %32 : tensor<64x64xf32>
          scf.if %started {
            mbarrier.arrive %empty[%previous] per(warp) remote(0)
            mbarrier.arrive %empty[%previous] per(warp) remote(1)
          }
          %41 = arith.cmpi sle, %28, %18 : index
          scf.if %41 {
            nvgpu.tma_store_wait pending(0) read
            tile.store %40 to %staging[0]
            nvgpu.tma_store %staging[0] to %C[%row, 0][64, 64]
            nvgpu.tma_store_commit
          }
          scf.yield %slot_2, %phase_2 : i32, i32
        } else {
          %slot_4, %phase_4 = scf.for %arg6 = %c0 to %c1024 step %c64 iter_args(%slot_5 = %slot_0, %phase_5 = %phase_0) -> (i32, i32) {
            %c1_i32_2 = arith.constant 1 : i32
            %42 = arith.xori %phase_5, %c1_i32_2 : i32
            %c1_i32_3 = arith.constant 1 : i32
            %43 = arith.addi %slot_5, %c1_i32_3 : i32
            %c8_i32 = arith.constant 8 : i32
            %44 = arith.cmpi eq, %43, %c8_i32 : i32
            %c0_i32_4 = arith.constant 0 : i32
            %45 = arith.select %44, %c0_i32_4, %43 : i32
            %46 = arith.select %44, %42, %phase_5 : i32
            scf.yield %45, %46 : i32, i32
          }
          named_barrier.sync 2 threads(256)
          scf.yield %slot_4, %phase_4 : i32, i32
        }
        scf.yield %23, %slot_1, %phase_1 : i32, i32, i32
      } {tile.independent}
      nvgpu.tma_store_wait pending(0) read
    }
    tile.role warps(4 to 8) registers(232) {
      %c0_i32 = arith.constant 0 : i32
      %c0_i32_5 = arith.constant 0 : i32
      %47 = arith.index_castui %arg1 : index to i32
      %c0_i32_6 = arith.constant 0 : i32
      %48, %slot, %phase = scf.for %arg7 = %47 to %20 step %19 iter_args(%arg8 = %c0_i32_6, %slot_6 = %c0_i32, %phase_6 = %c0_i32_5) -> (i32, i32, i32)  : i32 {
        %c1_i32 = arith.constant 1 : i32
        %49 = arith.xori %arg8, %c1_i32 : i32
        %c1_i32_4 = arith.constant 1 : i32
        %50 = arith.cmpi eq, %arg8, %c1_i32_4 : i32
        %slot_7, %phase_7 = scf.if %50 -> (i32, i32) {
          %51 = arith.index_castui %arg7 : i32 to index
          %52 = arith.minui %51, %16 : index
          %c2_2 = arith.constant 2 : index
          %53 = arith.muli %52, %c2_2 : index
          %54 = arith.addi %53, %arg0 : index
          %55 = arith.minsi %54, %18 : index
          %c1_8 = arith.constant 1 : index
          %56 = arith.muli %55, %c1_8 : index
          %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
          %row = arith.muli %56, %c64 : index
          %c0_2 = arith.constant 0 : index
          %false = arith.constant false
          %57 = nvgpu.wgmma_begin %zero : !nvgpu.accumulator<64x64xf32>
          %58, %previous, %started, %slot_8, %phase_8 = scf.for %arg9 = %c0 to %c1024 step %c64 iter_args(%arg10 = %57, %previous_1 = %c0_2, %started_1 = %false, %slot_9 = %slot_6, %phase_9 = %phase_6) -> (!nvgpu.accumulator<64x64xf32>, index, i1, i32, i32) {
            %59 = arith.index_castui %slot_9 : i32 to index
            %c1_i32_5 = arith.constant 1 : i32
            %60 = arith.xori %phase_9, %c1_i32_5 : i32
            %c1_i32_6 = arith.constant 1 : i32
            %61 = arith.addi %slot_9, %c1_i32_6 : i32
            %c8_i32 = arith.constant 8 : i32
            %62 = arith.cmpi eq, %61, %c8_i32 : i32
            %c0_i32_7 = arith.constant 0 : i32
            %63 = arith.select %62, %c0_i32_7, %61 : i32
            %64 = arith.select %62, %60, %phase_9 : i32
            mbarrier.wait %full[%59] parity(%phase_9)
            %65 = nvgpu.wgmma %a[%59], %b[%59], %arg10 transpose_b : !nvgpu.accumulator<64x64xf32>
            nvgpu.wgmma_wait pending(1)
            scf.if %started_1 {
              mbarrier.arrive %empty[%previous_1] per(warp) remote(0)
              mbarrier.arrive %empty[%previous_1] per(warp) remote(1)
            }
            %true = arith.constant true
            scf.yield %65, %59, %true, %63, %64 : !nvgpu.accumulator<64x64xf32>, index, i1, i32, i32
          }
          named_barrier.arrive 2 threads(256)
          %66 = nvgpu.wgmma_wait pending(0) %58 : tensor<64x64xf32>
          scf.if %started {
            mbarrier.arrive %empty[%previous] per(warp) remote(0)
            mbarrier.arrive %empty[%previous] per(warp) remote(1)
          }
          %67 = arith.cmpi sle, %54, %18 : index
          scf.if %67 {
            nvgpu.tma_store_wait pending(0) read
            tile.store %66 to %staging_0[0]
            nvgpu.tma_store %staging_0[0] to %C[%row, 0][64, 64]
            nvgpu.tma_store_commit
          }
          scf.yield %slot_8, %phase_8 : i32, i32
        } else {
          %slot_10, %phase_10 = scf.for %arg11 = %c0 to %c1024 step %c64 iter_args(%slot_11 = %slot_6, %phase_11 = %phase_6) -> (i32, i32) {
            %c1_i32_7 = arith.constant 1 : i32
            %68 = arith.xori %phase_11, %c1_i32_7 : i32
            %c1_i32_8 = arith.constant 1 : i32
            %69 = arith.addi %slot_11, %c1_i32_8 : i32
            %c8_i32 = arith.constant 8 : i32
            %70 = arith.cmpi eq, %69, %c8_i32 : i32
            %c0_i32_8 = arith.constant 0 : i32
            %71 = arith.select %70, %c0_i32_8, %69 : i32
            %72 = arith.select %70, %68, %phase_11 : i32
            scf.yield %71, %72 : i32, i32
          }
          named_barrier.sync 1 threads(256)
          scf.yield %slot_10, %phase_10 : i32, i32
        }
        scf.yield %49, %slot_7, %phase_7 : i32, i32, i32
      } {tile.independent}
      nvgpu.tma_store_wait pending(0) read
    }
    tile.role warps(8 to 9) registers(40) {
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %73 = arith.index_castui %arg1 : index to i32
      %slot, %phase = scf.for %arg12 = %73 to %20 step %19 iter_args(%slot_12 = %c0_i32, %phase_12 = %c1_i32) -> (i32, i32)  : i32 {
        %74 = arith.index_castui %arg12 : i32 to index
        %75 = arith.minui %74, %16 : index
        %c2_3 = arith.constant 2 : index
        %76 = arith.muli %75, %c2_3 : index
        %77 = arith.addi %76, %arg0 : index
        %78 = arith.minsi %77, %18 : index
        %c1_9 = arith.constant 1 : index
        %79 = arith.muli %78, %c1_9 : index
        %row = arith.muli %79, %c64 : index
        %slot_13, %phase_13 = scf.for %k = %c0 to %c1024 step %c64 iter_args(%slot_14 = %slot_12, %phase_14 = %phase_12) -> (i32, i32) {
          %80 = arith.index_castui %slot_14 : i32 to index
          mbarrier.wait %empty[%80] parity(%phase_14)
          %81 = arith.index_castui %slot_14 : i32 to index
          mbarrier.arrive %full[%81] expect(16384)
          nvgpu.tma_load %A[%row, %k] to %a[%80] signal %full[%81]
          %82 = arith.index_castui %slot_14 : i32 to index
          %83 = nvgpu.cluster_rank : index
          %c32 = arith.constant 32 : index
          %84 = arith.muli %83, %c32 : index
          %c32_0 = arith.constant 32 : index
          %85 = arith.muli %83, %c32_0 : index
          nvgpu.tma_load %B[%84, %k][32, 64] to %b[%80, %85, 0][1, 32, 64] signal %full[%82] multicast(3)
          %86 = arith.index_castui %slot_14 : i32 to index
          %c1_i32_9 = arith.constant 1 : i32
          %87 = arith.xori %phase_14, %c1_i32_9 : i32
          %c1_i32_10 = arith.constant 1 : i32
          %88 = arith.addi %slot_14, %c1_i32_10 : i32
          %c8_i32 = arith.constant 8 : i32
          %89 = arith.cmpi eq, %88, %c8_i32 : i32
          %c0_i32_9 = arith.constant 0 : i32
          %90 = arith.select %89, %c0_i32_9, %88 : i32
          %91 = arith.select %89, %87, %phase_14 : i32
          scf.yield %90, %91 : i32, i32
        }
        scf.yield %slot_13, %phase_13 : i32, i32
      } {tile.independent}
      %c0_3 = arith.constant 0 : index
      %c8 = arith.constant 8 : index
      %c1_10 = arith.constant 1 : index
      %slot_15, %phase_15 = scf.for %arg13 = %c0_3 to %c8 step %c1_10 iter_args(%slot_16 = %slot, %phase_16 = %phase) -> (i32, i32) {
        %92 = arith.index_castui %slot_16 : i32 to index
        mbarrier.wait %empty[%92] parity(%phase_16)
        %c1_i32_11 = arith.constant 1 : i32
        %93 = arith.xori %phase_16, %c1_i32_11 : i32
        %c1_i32_12 = arith.constant 1 : i32
        %94 = arith.addi %slot_16, %c1_i32_12 : i32
        %c8_i32 = arith.constant 8 : i32
        %95 = arith.cmpi eq, %94, %c8_i32 : i32
        %c0_i32_10 = arith.constant 0 : i32
        %96 = arith.select %95, %c0_i32_10, %94 : i32
        %97 = arith.select %95, %93, %phase_16 : i32
        scf.yield %96, %97 : i32, i32
      }
    }
    tile.role warps(9 to 12) registers(40) {
    }
    nvgpu.cluster_sync relaxed
  }
  return
}

// -----

// There is no TMA copy.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   evict(first)
func.func @left_alone(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned, tile.split_masks = false} {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
