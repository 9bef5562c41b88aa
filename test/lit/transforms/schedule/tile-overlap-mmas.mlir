// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-overlap-mmas | FileCheck %s

// An MMA stays in flight while the next is issued.
// CHECK-LABEL: @changed(
// CHECK:       nvgpu.wgmma_wait pending(1)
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
  tile.grid (%arg0, %arg1) to (2, %12) step (1, 1) warps(5) cluster(2) attributes {tile.hold_stores, tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong, tile.ping_pong_tiles, tile.planned, tile.split_masks, tile.store_warp = false} {
    %a = tile.alloc : !tile.shared<8x64x64xf16>
    %b = tile.alloc : !tile.shared<8x64x64xf16>
    %21 = pipe.create : !pipe.ring<8>
    tile.role warps(0 to 4) {
      %22 = arith.index_castui %arg1 : index to i32
      scf.for %arg2 = %22 to %20 step %19  : i32 {
        %23 = arith.index_castui %arg2 : i32 to index
        %24 = arith.minui %23, %16 : index
        %c2_1 = arith.constant 2 : index
        %25 = arith.muli %24, %c2_1 : index
        %26 = arith.addi %25, %arg0 : index
        %27 = arith.minsi %26, %18 : index
        %c1_7 = arith.constant 1 : index
        %28 = arith.muli %27, %c1_7 : index
        %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
        %row = arith.muli %28, %c64 : index
        %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
          %29 = pipe.wait %21
          %30 = nvgpu.wgmma %a[%29], %b[%29], %acc transpose_b : !nvgpu.accumulator<64x64xf32>
          %31 = nvgpu.wgmma_wait pending(0) %30 : tensor<64x64xf32>
          pipe.release %21[%29]
          scf.yield %31 : tensor<64x64xf32>
        }
        %32 = arith.cmpi sle, %26, %18 : index
        scf.if %32 {
          tile.store %sum to %C[%row, 0] {tile.staging = 16384 : i64}
        }
      } {tile.independent}
    }
    tile.role warps(4 to 5) {
      %33 = arith.index_castui %arg1 : index to i32
      scf.for %arg3 = %33 to %20 step %19  : i32 {
        %34 = arith.index_castui %arg3 : i32 to index
        %35 = arith.minui %34, %16 : index
        %c2_2 = arith.constant 2 : index
        %36 = arith.muli %35, %c2_2 : index
        %37 = arith.addi %36, %arg0 : index
        %38 = arith.minsi %37, %18 : index
        %c1_8 = arith.constant 1 : index
        %39 = arith.muli %38, %c1_8 : index
        %row = arith.muli %39, %c64 : index
        scf.for %k = %c0 to %c1024 step %c64 {
          %40 = pipe.acquire %21
          pipe.copy %A[%row, %k] to %a[%40] via %21
          pipe.copy %B[0, %k] to %b[%40] via %21 multicast
          pipe.commit %21
        }
      } {tile.independent}
    }
  }
  return
}

// -----

// No plan asks for overlap.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       arith.muli
// CHECK:       tile.alloc
// CHECK:       scf.for
// CHECK:       tile.copy
// CHECK:       nvgpu.wgmma
func.func @left_alone(%A: memref<?x1024xf16>, %B: memref<?x1024xf16>, %C: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 64 : index
  tile.grid (%m) to (%n) step (1) warps(4) {
    %row = arith.muli %m, %rows : index
    %a = tile.alloc : !tile.shared<64x64xf16>
    %b = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
      tile.copy %A[%row, %k] to %a
      tile.copy %B[0, %k] to %b
      %0 = nvgpu.wgmma %a, %b, %acc transpose_b : !nvgpu.accumulator<64x64xf32>
      %1 = nvgpu.wgmma_wait pending(0) %0 : tensor<64x64xf32>
      scf.yield %1 : tensor<64x64xf32>
    }
    tile.store %sum to %C[%row, 0]
  }
  return
}
