// RUN: tile-opt %s --split-input-file --target=sm_100a --tmem-place | FileCheck %s

// The buffers share one reservation, which is freed at the end.
// CHECK-LABEL: @changed(
// CHECK:       tmem.reserve %tmem_slot columns(64)
#layout = #tile.layout<rank = 2, register = [(2, 1, 1), (2, 0, 8), (8, 1, 8)], lane = [(4, 1, 2), (8, 0, 1)], warp = [(4, 0, 16)]>
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  tile.grid (%m) to (%n) step (1) warps(4) attributes {tile.overlap, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned} {
    %c0_i32 = arith.constant 0 : i32
    %c1_i32 = arith.constant 1 : i32
    %c0_0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c1 = arith.constant 1 : index
    %c3_i32 = arith.constant 3 : i32
    %staging = tile.alloc : !tile.shared<1x64x64xf32, #tile.shared_layout<slab = 128>>
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    %full = mbarrier.alloc count(1) : !mbarrier.group<3>
    %row = arith.muli %m, %c64 : index
    %a = tile.alloc : !tile.shared<3x64x64xf16, #tile.shared_layout<slab = 128>>
    %b = tile.alloc : !tile.shared<3x64x64xf16, #tile.shared_layout<slab = 128>>
    %ahead, %slot = scf.for %arg0 = %c0_0 to %c2 step %c1 iter_args(%ahead_0 = %c0, %slot_0 = %c0_i32) -> (index, i32) {
      %0 = arith.cmpi slt, %ahead_0, %c1024 : index
      %ahead_1, %slot_1 = scf.if %0 -> (index, i32) {
        %1 = arith.index_castui %slot_0 : i32 to index
        mbarrier.arrive %full[%1] expect(16384)
        nvgpu.tma_load %A[%row, %ahead_0] to %a[%1] signal %full[%1]
        nvgpu.tma_load %B[0, %ahead_0] to %b[%1] signal %full[%1]
        %2 = arith.addi %slot_0, %c1_i32 : i32
        %3 = arith.cmpi eq, %2, %c3_i32 : i32
        %4 = arith.select %3, %c0_i32, %2 : i32
        %5 = arith.addi %ahead_0, %c64 : index
        scf.yield %5, %4 : index, i32
      } else {
        scf.yield %ahead_0, %slot_0 : index, i32
      }
      scf.yield %ahead_1, %slot_1 : index, i32
    }
    %sum = tmem.alloc : !tmem.buffer<64x64xf32>
    %sum_0, %ahead_2, %slot_2, %slot_3, %phase = scf.for %k = %c0 to %c1024 step %c64 iter_args(%ahead_3 = %ahead, %phase_0 = %c0_i32, %slot_4 = %slot, %slot_5 = %c0_i32, %phase_1 = %c0_i32) -> (index, i32, i32, i32, i32) {
      %6 = arith.cmpi slt, %ahead_3, %c1024 : index
      %ahead_4, %slot_6 = scf.if %6 -> (index, i32) {
        %7 = arith.index_castui %slot_4 : i32 to index
        mbarrier.arrive %full[%7] expect(16384)
        nvgpu.tma_load %A[%row, %ahead_3] to %a[%7] signal %full[%7]
        nvgpu.tma_load %B[0, %ahead_3] to %b[%7] signal %full[%7]
        %8 = arith.addi %slot_4, %c1_i32 : i32
        %9 = arith.cmpi eq, %8, %c3_i32 : i32
        %10 = arith.select %9, %c0_i32, %8 : i32
        %11 = arith.addi %ahead_3, %c64 : index
        scf.yield %11, %10 : index, i32
      } else {
        scf.yield %ahead_3, %slot_4 : index, i32
      }
      %12 = arith.index_castui %slot_5 : i32 to index
      %13 = arith.xori %phase_1, %c1_i32 : i32
      %14 = arith.addi %slot_5, %c1_i32 : i32
      %15 = arith.cmpi eq, %14, %c3_i32 : i32
      %16 = arith.select %15, %c0_i32, %14 : i32
      %17 = arith.select %15, %13, %phase_1 : i32
      mbarrier.wait %full[%12] parity(%phase_1)
      %18 = arith.cmpi ne, %k, %c0 : index
      tcgen05.mma %a[%12], %b[%12], %sum transpose_b accumulate(%18)
      tcgen05.commit %done[0]
      mbarrier.wait %done[0] parity(%phase_0)
      %19 = arith.xori %phase_0, %c1_i32 : i32
      scf.yield %ahead_4, %19, %slot_6, %16, %17 : index, i32, i32, i32, i32
    }
    %acc = tmem.load %sum : tensor<64x64xf32, #layout>
    nvgpu.tma_store_wait pending(0) read
    tile.store %acc to %staging[0]
    nvgpu.tma_store %staging[0] to %C[%row, 0][64, 64]
    nvgpu.tma_store_commit
    nvgpu.tma_store_wait pending(0) read
  }
  return
}

// -----

// There is no TMEM.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   tmem.reserve
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = [(4, 0, 32)]>
func.func @left_alone(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.overlap, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned} {
    %x = tile.load %X[0] : tensor<128xf32, #layout>
    %y = arith.negf %x : tensor<128xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}
