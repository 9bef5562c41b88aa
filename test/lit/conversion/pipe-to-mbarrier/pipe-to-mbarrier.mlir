// RUN: tile-opt %s --split-input-file --target=sm_90a --pipe-to-mbarrier | FileCheck %s

// A pipe becomes a full and an empty barrier for each slot.
// CHECK-LABEL: @changed(
// CHECK-NOT:   pipe.
// CHECK:       mbarrier.alloc count(1) cluster
// CHECK-NOT:   pipe.
// CHECK:       mbarrier.wait %_21_full[%{{.+}}] parity(%phase_3)
// CHECK-NOT:   pipe.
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
    %21 = pipe.create : !pipe.ring<8>
    %staging_0 = tile.alloc : !tile.shared<1x64x64xf32>
    tile.role warps(0 to 4) registers(232) {
      %22 = arith.index_castui %arg1 : index to i32
      %c0_i32 = arith.constant 0 : i32
      %23 = scf.for %arg2 = %22 to %20 step %19 iter_args(%arg3 = %c0_i32) -> (i32)  : i32 {
        %c1_i32 = arith.constant 1 : i32
        %24 = arith.xori %arg3, %c1_i32 : i32
        %c0_i32_0 = arith.constant 0 : i32
        %25 = arith.cmpi eq, %arg3, %c0_i32_0 : i32
        scf.if %25 {
          %26 = arith.index_castui %arg2 : i32 to index
          %27 = arith.minui %26, %16 : index
          %c2_1 = arith.constant 2 : index
          %28 = arith.muli %27, %c2_1 : index
          %29 = arith.addi %28, %arg0 : index
          %30 = arith.minsi %29, %18 : index
          %c1_7 = arith.constant 1 : index
          %31 = arith.muli %30, %c1_7 : index
          %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
          %row = arith.muli %31, %c64 : index
          %c0_1 = arith.constant 0 : index
          %false = arith.constant false
          %32 = nvgpu.wgmma_begin %zero : !nvgpu.accumulator<64x64xf32>
          %33, %previous, %started = scf.for %arg4 = %c0 to %c1024 step %c64 iter_args(%arg5 = %32, %previous_0 = %c0_1, %started_0 = %false) -> (!nvgpu.accumulator<64x64xf32>, index, i1) {
            %34 = pipe.wait %21
            %35 = nvgpu.wgmma %a[%34], %b[%34], %arg5 transpose_b : !nvgpu.accumulator<64x64xf32>
            nvgpu.wgmma_wait pending(1)
            scf.if %started_0 {
              pipe.release %21[%previous_0]
            }
            %true = arith.constant true
            scf.yield %35, %34, %true : !nvgpu.accumulator<64x64xf32>, index, i1
          }
          named_barrier.arrive 1 threads(256)
          %36 = nvgpu.wgmma_wait pending(0) %33 : tensor<64x64xf32>
          scf.if %started {
            pipe.release %21[%previous]
          }
          %37 = arith.cmpi sle, %29, %18 : index
          scf.if %37 {
            nvgpu.tma_store_wait pending(0) read
            tile.store %36 to %staging[0]
            nvgpu.tma_store %staging[0] to %C[%row, 0][64, 64]
            nvgpu.tma_store_commit
          }
        } else {
          scf.for %arg6 = %c0 to %c1024 step %c64 {
            pipe.skip %21
          }
          named_barrier.sync 2 threads(256)
        }
        scf.yield %24 : i32
      } {tile.independent}
      nvgpu.tma_store_wait pending(0) read
    }
    tile.role warps(4 to 8) registers(232) {
      %38 = arith.index_castui %arg1 : index to i32
      %c0_i32 = arith.constant 0 : i32
      %39 = scf.for %arg7 = %38 to %20 step %19 iter_args(%arg8 = %c0_i32) -> (i32)  : i32 {
        %c1_i32 = arith.constant 1 : i32
        %40 = arith.xori %arg8, %c1_i32 : i32
        %c1_i32_0 = arith.constant 1 : i32
        %41 = arith.cmpi eq, %arg8, %c1_i32_0 : i32
        scf.if %41 {
          %42 = arith.index_castui %arg7 : i32 to index
          %43 = arith.minui %42, %16 : index
          %c2_2 = arith.constant 2 : index
          %44 = arith.muli %43, %c2_2 : index
          %45 = arith.addi %44, %arg0 : index
          %46 = arith.minsi %45, %18 : index
          %c1_8 = arith.constant 1 : index
          %47 = arith.muli %46, %c1_8 : index
          %zero = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
          %row = arith.muli %47, %c64 : index
          %c0_2 = arith.constant 0 : index
          %false = arith.constant false
          %48 = nvgpu.wgmma_begin %zero : !nvgpu.accumulator<64x64xf32>
          %49, %previous, %started = scf.for %arg9 = %c0 to %c1024 step %c64 iter_args(%arg10 = %48, %previous_1 = %c0_2, %started_1 = %false) -> (!nvgpu.accumulator<64x64xf32>, index, i1) {
            %50 = pipe.wait %21
            %51 = nvgpu.wgmma %a[%50], %b[%50], %arg10 transpose_b : !nvgpu.accumulator<64x64xf32>
            nvgpu.wgmma_wait pending(1)
            scf.if %started_1 {
              pipe.release %21[%previous_1]
            }
            %true = arith.constant true
            scf.yield %51, %50, %true : !nvgpu.accumulator<64x64xf32>, index, i1
          }
          named_barrier.arrive 2 threads(256)
          %52 = nvgpu.wgmma_wait pending(0) %49 : tensor<64x64xf32>
          scf.if %started {
            pipe.release %21[%previous]
          }
          %53 = arith.cmpi sle, %45, %18 : index
          scf.if %53 {
            nvgpu.tma_store_wait pending(0) read
            tile.store %52 to %staging_0[0]
            nvgpu.tma_store %staging_0[0] to %C[%row, 0][64, 64]
            nvgpu.tma_store_commit
          }
        } else {
          scf.for %arg11 = %c0 to %c1024 step %c64 {
            pipe.skip %21
          }
          named_barrier.sync 1 threads(256)
        }
        scf.yield %40 : i32
      } {tile.independent}
      nvgpu.tma_store_wait pending(0) read
    }
    tile.role warps(8 to 9) registers(40) {
      %54 = arith.index_castui %arg1 : index to i32
      scf.for %arg12 = %54 to %20 step %19  : i32 {
        %55 = arith.index_castui %arg12 : i32 to index
        %56 = arith.minui %55, %16 : index
        %c2_3 = arith.constant 2 : index
        %57 = arith.muli %56, %c2_3 : index
        %58 = arith.addi %57, %arg0 : index
        %59 = arith.minsi %58, %18 : index
        %c1_9 = arith.constant 1 : index
        %60 = arith.muli %59, %c1_9 : index
        %row = arith.muli %60, %c64 : index
        scf.for %k = %c0 to %c1024 step %c64 {
          %61 = pipe.acquire %21
          pipe.copy %A[%row, %k] to %a[%61] via %21
          pipe.copy %B[0, %k] to %b[%61] via %21 multicast
          pipe.commit %21
        }
      } {tile.independent}
    }
    tile.role warps(9 to 12) registers(40) {
    }
  }
  return
}

// -----

// There is no pipe.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   mbarrier.alloc
func.func @left_alone(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned, tile.split_masks = false} {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// With two slots, the slot flips each time, and the phase whenever the slot was the second.
// CHECK-LABEL: @two_slots(
// CHECK:       scf.for {{.*}} iter_args(%[[SLOT:[a-z0-9_]+]] = %{{.+}}, %[[PHASE:[a-z0-9_]+]] = %{{.+}}) ->
// CHECK-NOT:   arith.select
// CHECK:       arith.xori %[[PHASE]], %[[SLOT]]
// CHECK-NOT:   arith.select
// CHECK:       arith.xori %[[SLOT]], %c1
// CHECK-NOT:   arith.select
// CHECK:       scf.yield
func.func @two_slots(%X: memref<?x64xf32> {tile.align = 16}, %Y: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (1) step (1) warps(5) {
    %rows = tile.alloc : !tile.shared<2x64xf32>
    %ring = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 4) {
      scf.for %k = %c0 to %n step %c1 {
        %slot = pipe.wait %ring
        %row = tile.load %rows[%slot, 0] : tensor<64xf32>
        pipe.release %ring[%slot]
        tile.store %row to %Y[%k, 0]
      }
    }
    tile.role warps(4 to 5) {
      scf.for %k = %c0 to %n step %c1 {
        %slot = pipe.acquire %ring
        pipe.copy %X[%k, 0] to %rows[%slot] via %ring
        pipe.commit %ring
      }
    }
  }
  return
}
