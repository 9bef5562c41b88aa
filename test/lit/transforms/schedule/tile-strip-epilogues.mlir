// RUN: tile-opt %s --split-input-file --target=sm_100a --tile-strip-epilogues | FileCheck %s

// A wide accumulator leaves TMEM in strips of columns, each loaded as it is stored.
// CHECK-LABEL: @changed(
// CHECK:       tmem.load %sum[0, 0][128, 32]
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x256xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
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
  %c1_4 = arith.constant 1 : index
  %14 = arith.subi %13, %c1_4 : index
  %c1_5 = arith.constant 1 : index
  %15 = arith.maxsi %2, %c1_5 : index
  %c1_6 = arith.constant 1 : index
  %16 = arith.subi %15, %c1_6 : index
  %17 = arith.index_castui %12 : index to i32
  %18 = arith.index_castui %5 : index to i32
  tile.grid (%arg0, %arg1) to (2, %12) step (1, 1) warps(6) cluster(2) attributes {tile.mma_warps, tile.overlap, tile.pair, tile.ping_pong, tile.ping_pong_tiles = false, tile.planned, tile.split_masks, tile.staging = 0 : i64} {
    %staging = tile.alloc : !tile.shared<2x128x32xf32>
    %staging_0 = pipe.create : !pipe.ring<1>
    %staging_1 = pipe.create : !pipe.ring<1>
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    %a = tile.alloc : !tile.shared<6x128x64xf16>
    %b = tile.alloc : !tile.shared<6x256x64xf16>
    %19 = pipe.create : !pipe.ring<6>
    tile.role warps(0 to 4) {
      %c0_i32 = arith.constant 0 : i32
      %20 = arith.index_castui %arg1 : index to i32
      %phase = scf.for %arg2 = %20 to %18 step %17 iter_args(%phase_0 = %c0_i32) -> (i32)  : i32 {
        %21 = arith.index_castui %arg2 : i32 to index
        %22 = arith.minui %21, %14 : index
        %c2_1 = arith.constant 2 : index
        %23 = arith.muli %22, %c2_1 : index
        %24 = arith.addi %23, %arg0 : index
        %zero = arith.constant dense<0.000000e+00> : tensor<128x256xf32>
        %sum = tmem.alloc : !tmem.buffer<128x256xf32>
        %sum_0 = scf.for %k = %c0 to %c1024 step %c64 iter_args(%phase_1 = %phase_0) -> (i32) {
          %25 = pipe.wait %19
          %true = arith.constant true
          %26 = arith.cmpi ne, %k, %c0 : index
          tcgen05.mma %a[%25], %b[%25], %sum transpose_b accumulate(%26)
          tcgen05.commit %done[0]
          mbarrier.wait %done[0] parity(%phase_1)
          %c1_i32 = arith.constant 1 : i32
          %27 = arith.xori %phase_1, %c1_i32 : i32
          pipe.release %19[%25]
          scf.yield %27 : i32
        }
        %28 = arith.cmpi sge, %c0, %c1024 : index
        scf.if %28 {
          tmem.store %zero to %sum
        }
        %acc = tmem.load %sum : tensor<128x256xf32>
        %29 = arith.cmpi sle, %24, %16 : index
        scf.if %29 {
          %30 = tile.slice %acc[0, 0] : tensor<128x32xf32>
          %31 = pipe.acquire %staging_0
          tile.store %30 to %staging[0]
          pipe.commit %staging_0
          %32 = tile.slice %acc[0, 32] : tensor<128x32xf32>
          %33 = pipe.acquire %staging_1
          tile.store %32 to %staging[1]
          pipe.commit %staging_1
          %34 = tile.slice %acc[0, 64] : tensor<128x32xf32>
          %35 = pipe.acquire %staging_0
          tile.store %34 to %staging[0]
          pipe.commit %staging_0
          %36 = tile.slice %acc[0, 96] : tensor<128x32xf32>
          %37 = pipe.acquire %staging_1
          tile.store %36 to %staging[1]
          pipe.commit %staging_1
          %38 = tile.slice %acc[0, 128] : tensor<128x32xf32>
          %39 = pipe.acquire %staging_0
          tile.store %38 to %staging[0]
          pipe.commit %staging_0
          %40 = tile.slice %acc[0, 160] : tensor<128x32xf32>
          %41 = pipe.acquire %staging_1
          tile.store %40 to %staging[1]
          pipe.commit %staging_1
          %42 = tile.slice %acc[0, 192] : tensor<128x32xf32>
          %43 = pipe.acquire %staging_0
          tile.store %42 to %staging[0]
          pipe.commit %staging_0
          %44 = tile.slice %acc[0, 224] : tensor<128x32xf32>
          %45 = pipe.acquire %staging_1
          tile.store %44 to %staging[1]
          pipe.commit %staging_1
        }
        scf.yield %sum_0 : i32
      } {tile.independent}
    }
    tile.role warps(4 to 5) {
      %46 = arith.index_castui %arg1 : index to i32
      scf.for %arg3 = %46 to %18 step %17  : i32 {
        %47 = arith.index_castui %arg3 : i32 to index
        %48 = arith.minui %47, %14 : index
        %c2_2 = arith.constant 2 : index
        %49 = arith.muli %48, %c2_2 : index
        %50 = arith.addi %49, %arg0 : index
        %51 = arith.minsi %50, %16 : index
        %c1_7 = arith.constant 1 : index
        %52 = arith.muli %51, %c1_7 : index
        %row = arith.muli %52, %rows : index
        scf.for %k = %c0 to %c1024 step %c64 {
          %53 = pipe.acquire %19
          pipe.copy %A[%row, %k] to %a[%53] via %19
          pipe.copy %B[0, %k] to %b[%53] via %19 multicast
          pipe.commit %19
        }
      } {tile.independent}
    }
    tile.role warps(5 to 6) {
      %54 = arith.index_castui %arg1 : index to i32
      scf.for %arg4 = %54 to %18 step %17  : i32 {
        %55 = arith.index_castui %arg4 : i32 to index
        %56 = arith.minui %55, %14 : index
        %c2_3 = arith.constant 2 : index
        %57 = arith.muli %56, %c2_3 : index
        %58 = arith.addi %57, %arg0 : index
        %59 = arith.minsi %58, %16 : index
        %c1_8 = arith.constant 1 : index
        %60 = arith.muli %59, %c1_8 : index
        %row = arith.muli %60, %rows : index
        %61 = arith.cmpi sle, %58, %16 : index
        scf.if %61 {
          %62 = pipe.wait %staging_0
          nvgpu.tma_store %staging[0] to %C[%row, 0][128, 32]
          nvgpu.tma_store_commit
          %63 = pipe.wait %staging_1
          nvgpu.tma_store %staging[1] to %C[%row, 32][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_0[0]
          %64 = pipe.wait %staging_0
          nvgpu.tma_store %staging[0] to %C[%row, 64][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_1[0]
          %65 = pipe.wait %staging_1
          nvgpu.tma_store %staging[1] to %C[%row, 96][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_0[0]
          %66 = pipe.wait %staging_0
          nvgpu.tma_store %staging[0] to %C[%row, 128][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_1[0]
          %67 = pipe.wait %staging_1
          nvgpu.tma_store %staging[1] to %C[%row, 160][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_0[0]
          %68 = pipe.wait %staging_0
          nvgpu.tma_store %staging[0] to %C[%row, 192][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_1[0]
          %69 = pipe.wait %staging_1
          nvgpu.tma_store %staging[1] to %C[%row, 224][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_0[0]
          nvgpu.tma_store_wait pending(0) read
          pipe.release %staging_1[0]
        }
      } {tile.independent}
    }
  }
  return
}

// -----

// A narrow one leaves it whole.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.alloc
// CHECK:       mbarrier.alloc
// CHECK:       pipe.create
// CHECK:       arith.muli
// CHECK:       scf.for
func.func @left_alone(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x32xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) attributes {tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned, tile.split_masks} {
    %staging = tile.alloc : !tile.shared<1x128x32xf32>
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    %c0_i32 = arith.constant 0 : i32
    %0 = pipe.create : !pipe.ring<3>
    %zero = arith.constant dense<0.000000e+00> : tensor<128x32xf32>
    %row = arith.muli %m, %rows : index
    %a = tile.alloc : !tile.shared<3x128x64xf16>
    %b = tile.alloc : !tile.shared<3x32x64xf16>
    %c0_0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c1 = arith.constant 1 : index
    %ahead = scf.for %arg0 = %c0_0 to %c2 step %c1 iter_args(%ahead_0 = %c0) -> (index) {
      %1 = arith.cmpi slt, %ahead_0, %c1024 : index
      %ahead_1 = scf.if %1 -> (index) {
        %2 = pipe.acquire %0
        pipe.copy %A[%row, %ahead_0] to %a[%2] via %0
        pipe.copy %B[0, %ahead_0] to %b[%2] via %0
        pipe.commit %0
        %3 = arith.addi %ahead_0, %c64 : index
        scf.yield %3 : index
      } else {
        scf.yield %ahead_0 : index
      }
      scf.yield %ahead_1 : index
    }
    %sum = tmem.alloc : !tmem.buffer<128x32xf32>
    %sum_0, %ahead_2 = scf.for %k = %c0 to %c1024 step %c64 iter_args(%ahead_3 = %ahead, %phase = %c0_i32) -> (index, i32) {
      %4 = arith.cmpi slt, %ahead_3, %c1024 : index
      %ahead_4 = scf.if %4 -> (index) {
        %5 = pipe.acquire %0
        pipe.copy %A[%row, %ahead_3] to %a[%5] via %0
        pipe.copy %B[0, %ahead_3] to %b[%5] via %0
        pipe.commit %0
        %6 = arith.addi %ahead_3, %c64 : index
        scf.yield %6 : index
      } else {
        scf.yield %ahead_3 : index
      }
      %7 = pipe.wait %0
      %true = arith.constant true
      %8 = arith.cmpi ne, %k, %c0 : index
      tcgen05.mma %a[%7], %b[%7], %sum transpose_b accumulate(%8)
      tcgen05.commit %done[0]
      mbarrier.wait %done[0] parity(%phase)
      %c1_i32 = arith.constant 1 : i32
      %9 = arith.xori %phase, %c1_i32 : i32
      pipe.release %0[%7]
      scf.yield %ahead_4, %9 : index, i32
    }
    %10 = arith.cmpi sge, %c0, %c1024 : index
    scf.if %10 {
      tmem.store %zero to %sum
    }
    %acc = tmem.load %sum : tensor<128x32xf32>
    nvgpu.tma_store_wait pending(0) read
    tile.store %acc to %staging[0]
    nvgpu.tma_store %staging[0] to %C[%row, 0][128, 32]
    nvgpu.tma_store_commit
    nvgpu.tma_store_wait pending(0) read
  }
  return
}
