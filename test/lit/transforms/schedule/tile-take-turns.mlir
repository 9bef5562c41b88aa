// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-take-turns | FileCheck %s

// The two consumer warpgroups issue their MMAs in turn.
// CHECK-LABEL: @changed(
// CHECK:       named_barrier.pass_turn ids(2 to 4) once
#layout = #tile.layout<rank = 2, register = [(2, 1, 1), (2, 0, 8), (8, 1, 8)], lane = [(4, 1, 2), (8, 0, 1)], warp = [(8, 0, 16)]>
#layout1 = #tile.layout<rank = 1, register = [(2, 0, 8)], lane = [(4), (8, 0, 1)], warp = [(8, 0, 16)]>
func.func @changed(%Q: memref<128x64xf16> {launch.read_only}, %K: memref<?x64xf16> {launch.read_only}, %O: memref<128x64xf32>, %L: memref<128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1 = arith.constant 1 : index
  %c1_i32 = arith.constant 1 : i32
  %0 = tile.multiprocessors : index
  %1 = arith.maxsi %0, %c1 : index
  %2 = arith.ceildivui %c1, %1 : index
  %3 = arith.maxsi %2, %c1 : index
  %4 = arith.ceildivui %c1, %3 : index
  %5 = arith.index_castui %4 : index to i32
  tile.grid (%arg0) to (%4) step (1) warps(12) attributes {shared_bytes = 196912 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.ping_pong, tile.planned} {
    %staging = tile.alloc offset(131072) : !tile.shared<1x128x64xf32, #tile.shared_layout<slab = 128>>
    %staging_full = mbarrier.alloc count(8) {offset = 196608 : i64} : !mbarrier.group<1>
    %staging_empty = mbarrier.alloc count(1) {offset = 196616 : i64} : !mbarrier.group<1>
    %q = tile.alloc offset(163840) : !tile.shared<2x128x64xf16, #tile.shared_layout<slab = 128>>
    %full = mbarrier.alloc count(1) {offset = 196624 : i64} : !mbarrier.group<2>
    %empty = mbarrier.alloc count(8) {offset = 196640 : i64} : !mbarrier.group<2>
    %k = tile.alloc offset(0) : !tile.shared<8x64x64xf16, #tile.shared_layout<slab = 128>>
    %full_0 = mbarrier.alloc count(1) {offset = 196656 : i64} : !mbarrier.group<8>
    %empty_0 = mbarrier.alloc count(8) {offset = 196720 : i64} : !mbarrier.group<8>
    %v = tile.alloc offset(65536) : !tile.shared<8x64x64xf16, #tile.shared_layout<slab = 128>>
    %full_1 = mbarrier.alloc count(1) {offset = 196784 : i64} : !mbarrier.group<8>
    %empty_1 = mbarrier.alloc count(8) {offset = 196848 : i64} : !mbarrier.group<8>
    tile.sync id(0)
    tile.role warps(0 to 8) registers(232) {
      %c0_i32 = arith.constant 0 : i32
      %c1_i32_0 = arith.constant 1 : i32
      %c2_i32 = arith.constant 2 : i32
      %c8_i32 = arith.constant 8 : i32
      %false = arith.constant false
      %c0_0 = arith.constant 0 : index
      %c64_0 = arith.constant 64 : index
      %6 = arith.index_castui %arg0 : index to i32
      %slot, %phase, %slot_0, %phase_0, %slot_1, %phase_1, %phase_2 = scf.for %arg1 = %6 to %c1_i32 step %5 iter_args(%slot_2 = %c0_i32, %phase_3 = %c0_i32, %slot_3 = %c0_i32, %phase_4 = %c0_i32, %slot_4 = %c0_i32, %phase_5 = %c0_i32, %phase_6 = %c1_i32_0) -> (i32, i32, i32, i32, i32, i32, i32)  : i32 {
        %7 = arith.index_castui %slot_2 : i32 to index
        %8 = arith.xori %phase_3, %c1_i32_0 : i32
        %9 = arith.addi %slot_2, %c1_i32_0 : i32
        %10 = arith.cmpi eq, %9, %c2_i32 : i32
        %11 = arith.select %10, %c0_i32, %9 : i32
        %12 = arith.select %10, %8, %phase_3 : i32
        mbarrier.wait %full[%7] parity(%phase_3)
        %13 = arith.cmpi sgt, %n, %c0 : index
        %14, %15, %slot_5, %phase_7, %slot_6, %phase_8 = scf.if %13 -> (tensor<128x64xf32, #layout>, tensor<128xf32, #layout1>, i32, i32, i32, i32) {
          %16 = arith.index_castui %slot_3 : i32 to index
          %17 = arith.xori %phase_4, %c1_i32_0 : i32
          %18 = arith.addi %slot_3, %c1_i32_0 : i32
          %19 = arith.cmpi eq, %18, %c8_i32 : i32
          %20 = arith.select %19, %c0_i32, %18 : i32
          %21 = arith.select %19, %17, %phase_4 : i32
          mbarrier.wait %full_0[%16] parity(%phase_4)
          %zero = arith.constant dense<0.000000e+00> : tensor<128x64xf32, #layout>
          %22 = nvgpu.wgmma %q[%7], %k[%16], %zero transpose_b accumulate(%false) : !nvgpu.accumulator<128x64xf32>
          %23 = nvgpu.wgmma_wait pending(0) %22 : tensor<128x64xf32, #layout>
          tile.sync per(warp)
          mbarrier.arrive %empty_0[%16] per(warp)
          %p = math.exp2 %23 : tensor<128x64xf32, #layout>
          %rows = tile.reduce add %p dim(1) : tensor<128xf32, #layout1>
          %none = arith.constant dense<0.000000e+00> : tensor<128xf32, #layout1>
          %more = arith.addf %rows, %none : tensor<128xf32, #layout1>
          %h = arith.truncf %p : tensor<128x64xf32, #layout> to tensor<128x64xf16, #layout>
          %24, %25, %26, %slot_7, %phase_9, %slot_8, %phase_10 = scf.for %arg2 = %c64_0 to %n step %c64 iter_args(%arg3 = %more, %arg4 = %h, %arg5 = %zero, %slot_9 = %20, %phase_11 = %21, %slot_10 = %slot_4, %phase_12 = %phase_5) -> (tensor<128xf32, #layout1>, tensor<128x64xf16, #layout>, tensor<128x64xf32, #layout>, i32, i32, i32, i32) {
            %27 = arith.index_castui %slot_9 : i32 to index
            %28 = arith.xori %phase_11, %c1_i32_0 : i32
            %29 = arith.addi %slot_9, %c1_i32_0 : i32
            %30 = arith.cmpi eq, %29, %c8_i32 : i32
            %31 = arith.select %30, %c0_i32, %29 : i32
            %32 = arith.select %30, %28, %phase_11 : i32
            mbarrier.wait %full_0[%27] parity(%phase_11)
            %33 = nvgpu.wgmma %q[%7], %k[%27], %zero transpose_b accumulate(%false) : !nvgpu.accumulator<128x64xf32>
            %34 = arith.index_castui %slot_10 : i32 to index
            %35 = arith.xori %phase_12, %c1_i32_0 : i32
            %36 = arith.addi %slot_10, %c1_i32_0 : i32
            %37 = arith.cmpi eq, %36, %c8_i32 : i32
            %38 = arith.select %37, %c0_i32, %36 : i32
            %39 = arith.select %37, %35, %phase_12 : i32
            mbarrier.wait %full_1[%34] parity(%phase_12)
            %40 = nvgpu.wgmma %arg4, %v[%34], %arg5 : !nvgpu.accumulator<128x64xf32>
            %41 = nvgpu.wgmma_wait pending(1) %33 : tensor<128x64xf32, #layout>
            tile.sync per(warp)
            mbarrier.arrive %empty_0[%27] per(warp)
            %p_0 = math.exp2 %41 : tensor<128x64xf32, #layout>
            %rows_0 = tile.reduce add %p_0 dim(1) : tensor<128xf32, #layout1>
            %more_0 = arith.addf %arg3, %rows_0 : tensor<128xf32, #layout1>
            %42 = nvgpu.wgmma_wait pending(0) %40 : tensor<128x64xf32, #layout>
            tile.sync per(warp)
            mbarrier.arrive %empty_1[%34] per(warp)
            %h_0 = arith.truncf %p_0 : tensor<128x64xf32, #layout> to tensor<128x64xf16, #layout>
            scf.yield %more_0, %h_0, %42, %31, %32, %38, %39 : tensor<128xf32, #layout1>, tensor<128x64xf16, #layout>, tensor<128x64xf32, #layout>, i32, i32, i32, i32
          }
          %43 = arith.index_castui %slot_8 : i32 to index
          %44 = arith.xori %phase_10, %c1_i32_0 : i32
          %45 = arith.addi %slot_8, %c1_i32_0 : i32
          %46 = arith.cmpi eq, %45, %c8_i32 : i32
          %47 = arith.select %46, %c0_i32, %45 : i32
          %48 = arith.select %46, %44, %phase_10 : i32
          mbarrier.wait %full_1[%43] parity(%phase_10)
          %49 = nvgpu.wgmma %25, %v[%43], %26 : !nvgpu.accumulator<128x64xf32>
          %50 = nvgpu.wgmma_wait pending(0) %49 : tensor<128x64xf32, #layout>
          tile.sync per(warp)
          mbarrier.arrive %empty_1[%43] per(warp)
          scf.yield %50, %24, %slot_7, %phase_9, %47, %48 : tensor<128x64xf32, #layout>, tensor<128xf32, #layout1>, i32, i32, i32, i32
        } else {
          %zero = arith.constant dense<0.000000e+00> : tensor<128x64xf32, #layout>
          %none = arith.constant dense<0.000000e+00> : tensor<128xf32, #layout1>
          scf.yield %zero, %none, %slot_3, %phase_4, %slot_4, %phase_5 : tensor<128x64xf32, #layout>, tensor<128xf32, #layout1>, i32, i32, i32, i32
        }
        tile.sync per(warp)
        mbarrier.arrive %empty[%7] per(warp)
        mbarrier.wait %staging_empty[%c0_0] parity(%phase_6)
        tile.store %14 to %staging[0]
        nvgpu.fence_proxy shared
        tile.sync per(warp)
        mbarrier.arrive %staging_full[%c0_0] per(warp)
        %51 = arith.xori %phase_6, %c1_i32_0 : i32
        tile.store %15 to %L[0]
        scf.yield %11, %12, %slot_5, %phase_7, %slot_6, %phase_8, %51 : i32, i32, i32, i32, i32, i32, i32
      } {tile.independent}
    }
    tile.role warps(8 to 9) registers(40) {
      %c0_i32 = arith.constant 0 : i32
      %c1_i32_1 = arith.constant 1 : i32
      %c2_i32 = arith.constant 2 : i32
      %c8_i32 = arith.constant 8 : i32
      %52 = arith.index_castui %arg0 : index to i32
      %slot, %phase, %slot_11, %phase_13, %slot_12, %phase_14 = scf.for %arg6 = %52 to %c1_i32 step %5 iter_args(%slot_13 = %c0_i32, %phase_15 = %c1_i32_1, %slot_14 = %c0_i32, %phase_16 = %c1_i32_1, %slot_15 = %c0_i32, %phase_17 = %c1_i32_1) -> (i32, i32, i32, i32, i32, i32)  : i32 {
        %53 = arith.index_castui %slot_13 : i32 to index
        mbarrier.wait %empty[%53] parity(%phase_15)
        tile.sync
        mbarrier.arrive %full[%53] expect(16384)
        nvgpu.tma_load %Q[0, 0] to %q[%53] signal %full[%53]
        %54 = arith.xori %phase_15, %c1_i32_1 : i32
        %55 = arith.addi %slot_13, %c1_i32_1 : i32
        %56 = arith.cmpi eq, %55, %c2_i32 : i32
        %57 = arith.select %56, %c0_i32, %55 : i32
        %58 = arith.select %56, %54, %phase_15 : i32
        %slot_16, %phase_18, %slot_17, %phase_19 = scf.for %j = %c0 to %n step %c64 iter_args(%slot_18 = %slot_14, %phase_20 = %phase_16, %slot_19 = %slot_15, %phase_21 = %phase_17) -> (i32, i32, i32, i32) {
          %59 = arith.index_castui %slot_18 : i32 to index
          mbarrier.wait %empty_0[%59] parity(%phase_20)
          tile.sync
          mbarrier.arrive %full_0[%59] expect(8192)
          nvgpu.tma_load %K[%j, 0] to %k[%59] signal %full_0[%59]
          %60 = arith.xori %phase_20, %c1_i32_1 : i32
          %61 = arith.addi %slot_18, %c1_i32_1 : i32
          %62 = arith.cmpi eq, %61, %c8_i32 : i32
          %63 = arith.select %62, %c0_i32, %61 : i32
          %64 = arith.select %62, %60, %phase_20 : i32
          %65 = arith.index_castui %slot_19 : i32 to index
          mbarrier.wait %empty_1[%65] parity(%phase_21)
          tile.sync
          mbarrier.arrive %full_1[%65] expect(8192)
          nvgpu.tma_load %K[%j, 0] to %v[%65] signal %full_1[%65]
          %66 = arith.xori %phase_21, %c1_i32_1 : i32
          %67 = arith.addi %slot_19, %c1_i32_1 : i32
          %68 = arith.cmpi eq, %67, %c8_i32 : i32
          %69 = arith.select %68, %c0_i32, %67 : i32
          %70 = arith.select %68, %66, %phase_21 : i32
          scf.yield %63, %64, %69, %70 : i32, i32, i32, i32
        }
        scf.yield %57, %58, %slot_16, %phase_18, %slot_17, %phase_19 : i32, i32, i32, i32, i32, i32
      } {tile.independent}
    }
    tile.role warps(9 to 10) registers(40) {
      %c0_i32 = arith.constant 0 : i32
      %c0_1 = arith.constant 0 : index
      %c1_i32_2 = arith.constant 1 : i32
      %71 = arith.index_castui %arg0 : index to i32
      %phase = scf.for %arg7 = %71 to %c1_i32 step %5 iter_args(%phase_22 = %c0_i32) -> (i32)  : i32 {
        %72 = arith.xori %phase_22, %c1_i32_2 : i32
        mbarrier.wait %staging_full[%c0_1] parity(%phase_22)
        nvgpu.tma_store %staging[0] to %O[0, 0][128, 64]
        nvgpu.tma_store_commit
        nvgpu.tma_store_wait pending(0) read
        tile.sync
        mbarrier.arrive %staging_empty[0] per(warp)
        scf.yield %72 : i32
      } {tile.independent}
    }
    tile.role warps(10 to 12) registers(40) {
    }
  }
  return
}

// -----

// No plan asks for turns.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   named_barrier
func.func @left_alone(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
