// RUN: tile-opt %s --split-input-file --target=sm_100a --tile-split-mma-warps | FileCheck %s

// One warp issues the MMAs.
// CHECK-LABEL: @changed(
// CHECK:       tile.role warps(6 to 7)
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x128xf32>, %n: index) {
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
  tile.grid (%arg0, %arg1) to (2, %12) step (1, 1) warps(6) cluster(2) attributes {tile.mma_warps, tile.overlap, tile.pair, tile.ping_pong, tile.ping_pong_tiles = false, tile.planned, tile.split_masks} {
    %staging = tile.alloc : !tile.shared<2x128x32xf32>
    %staging_0 = pipe.create : !pipe.ring<1>
    %staging_1 = pipe.create : !pipe.ring<1>
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    %a = tile.alloc : !tile.shared<8x128x64xf16>
    %b = tile.alloc : !tile.shared<8x128x64xf16>
    %19 = pipe.create : !pipe.ring<8>
    tile.role warps(0 to 4) {
      %c0_i32 = arith.constant 0 : i32
      %20 = arith.index_castui %arg1 : index to i32
      %phase = scf.for %arg2 = %20 to %18 step %17 iter_args(%phase_0 = %c0_i32) -> (i32)  : i32 {
        %21 = arith.index_castui %arg2 : i32 to index
        %22 = arith.minui %21, %14 : index
        %c2_1 = arith.constant 2 : index
        %23 = arith.muli %22, %c2_1 : index
        %24 = arith.addi %23, %arg0 : index
        %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
        %sum = tmem.alloc : !tmem.buffer<128x128xf32>
        %sum_0 = scf.for %k = %c0 to %c1024 step %c64 iter_args(%phase_1 = %phase_0) -> (i32) {
          %25 = pipe.wait %19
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
        %29 = arith.cmpi sle, %24, %16 : index
        scf.if %29 {
          %30 = tmem.load %sum[0, 0][128, 32] : tensor<128x32xf32>
          %31 = pipe.acquire %staging_0
          tile.store %30 to %staging[0]
          pipe.commit %staging_0
          %32 = tmem.load %sum[0, 32][128, 32] : tensor<128x32xf32>
          %33 = pipe.acquire %staging_1
          tile.store %32 to %staging[1]
          pipe.commit %staging_1
          %34 = tmem.load %sum[0, 64][128, 32] : tensor<128x32xf32>
          %35 = pipe.acquire %staging_0
          tile.store %34 to %staging[0]
          pipe.commit %staging_0
          %36 = tmem.load %sum[0, 96][128, 32] : tensor<128x32xf32>
          %37 = pipe.acquire %staging_1
          tile.store %36 to %staging[1]
          pipe.commit %staging_1
        }
        scf.yield %sum_0 : i32
      } {tile.independent}
    }
    tile.role warps(4 to 5) {
      %38 = arith.index_castui %arg1 : index to i32
      scf.for %arg3 = %38 to %18 step %17  : i32 {
        %39 = arith.index_castui %arg3 : i32 to index
        %40 = arith.minui %39, %14 : index
        %c2_2 = arith.constant 2 : index
        %41 = arith.muli %40, %c2_2 : index
        %42 = arith.addi %41, %arg0 : index
        %43 = arith.minsi %42, %16 : index
        %c1_7 = arith.constant 1 : index
        %44 = arith.muli %43, %c1_7 : index
        %row = arith.muli %44, %rows : index
        scf.for %k = %c0 to %c1024 step %c64 {
          %45 = pipe.acquire %19
          pipe.copy %A[%row, %k] to %a[%45] via %19
          pipe.copy %B[0, %k] to %b[%45] via %19 multicast
          pipe.commit %19
        }
      } {tile.independent}
    }
    tile.role warps(5 to 6) {
      %46 = arith.index_castui %arg1 : index to i32
      scf.for %arg4 = %46 to %18 step %17  : i32 {
        %47 = arith.index_castui %arg4 : i32 to index
        %48 = arith.minui %47, %14 : index
        %c2_3 = arith.constant 2 : index
        %49 = arith.muli %48, %c2_3 : index
        %50 = arith.addi %49, %arg0 : index
        %51 = arith.minsi %50, %16 : index
        %c1_8 = arith.constant 1 : index
        %52 = arith.muli %51, %c1_8 : index
        %row = arith.muli %52, %rows : index
        %53 = arith.cmpi sle, %50, %16 : index
        scf.if %53 {
          %54 = pipe.wait %staging_0
          nvgpu.tma_store %staging[0] to %C[%row, 0][128, 32]
          nvgpu.tma_store_commit
          %55 = pipe.wait %staging_1
          nvgpu.tma_store %staging[1] to %C[%row, 32][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_0[0]
          %56 = pipe.wait %staging_0
          nvgpu.tma_store %staging[0] to %C[%row, 64][128, 32]
          nvgpu.tma_store_commit
          nvgpu.tma_store_wait pending(1) read
          pipe.release %staging_1[0]
          %57 = pipe.wait %staging_1
          nvgpu.tma_store %staging[1] to %C[%row, 96][128, 32]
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

// No plan asks for MMA warps.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       arith.muli
// CHECK:       tile.alloc
// CHECK:       scf.for
// CHECK:       tile.copy
// CHECK:       tile.gemm
// CHECK-NOT:   tile.role
func.func @left_alone(%A: memref<?x1024xf16>, %B: memref<?x1024xf16>, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) {
    %row = arith.muli %m, %rows : index
    %a = tile.alloc : !tile.shared<128x64xf16>
    %b = tile.alloc : !tile.shared<128x64xf16>
    %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      tile.copy %A[%row, %k] to %a
      tile.copy %B[0, %k] to %b
      %next = tile.gemm %a, %b, %acc transpose_b : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    tile.store %sum to %C[%row, 0]
  }
  return
}
