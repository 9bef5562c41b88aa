// RUN: tile-opt %s --split-input-file --target=sm_100a --tmem-to-ptx | FileCheck %s

// One warp reserves the columns, and each loads its own lanes.
// CHECK-LABEL: @changed(
// CHECK:       ptx.tcgen05_alloc[%{{.+}}] columns(32)
// CHECK:       ptx.tcgen05_ld[%{{.+}}] shape("32x32b")
#layout = #tile.layout<rank = 2, register = [(16, 1, 1)], lane = [(32, 0, 1)], warp = [(4, 0, 32)]>
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x16xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) attributes {shared_bytes = 55336 : i64, synchronized, tile.overlap, tile.ping_pong_tiles = false, tile.planned} {
    %c0_i32 = arith.constant 0 : i32
    %c1_i32 = arith.constant 1 : i32
    %c0_0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c1 = arith.constant 1 : index
    %c3_i32 = arith.constant 3 : i32
    %staging = tile.alloc offset(0) : !tile.shared<1x128x16xf32, #tile.shared_layout<slab = 64>>
    %done = mbarrier.alloc count(1) {offset = 55304 : i64} : !mbarrier.group<1>
    %full = mbarrier.alloc count(1) {offset = 55312 : i64} : !mbarrier.group<3>
    %row = arith.muli %m, %rows : index
    %a = tile.alloc offset(0) : !tile.shared<3x128x64xf16, #tile.shared_layout<slab = 128>>
    %b = tile.alloc offset(49152) : !tile.shared<3x16x64xf16, #tile.shared_layout<slab = 128>>
    %ahead, %slot = scf.for %arg0 = %c0_0 to %c2 step %c1 iter_args(%ahead_0 = %c0, %slot_0 = %c0_i32) -> (index, i32) {
      %0 = arith.cmpi slt, %ahead_0, %c1024 : index
      %ahead_1, %slot_1 = scf.if %0 -> (index, i32) {
        %1 = arith.index_castui %slot_0 : i32 to index
        mbarrier.arrive %full[%1] expect(18432)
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
    %tmem_slot = tile.alloc offset(55296) : !tile.shared<1xi32>
    tmem.reserve %tmem_slot columns(32)
    tmem.relinquish
    tile.sync id(0)
    %tmem_base = tile.get %tmem_slot[0] : i32
    %sum = tmem.view %tmem_base column(0) : !tmem.buffer<128x16xf32>
    %sum_0, %ahead_2, %slot_2, %slot_3, %phase = scf.for %k = %c0 to %c1024 step %c64 iter_args(%ahead_3 = %ahead, %phase_0 = %c0_i32, %slot_4 = %slot, %slot_5 = %c0_i32, %phase_1 = %c0_i32) -> (index, i32, i32, i32, i32) {
      %6 = arith.cmpi slt, %ahead_3, %c1024 : index
      tile.sync id(0)
      %ahead_4, %slot_6 = scf.if %6 -> (index, i32) {
        %7 = arith.index_castui %slot_4 : i32 to index
        mbarrier.arrive %full[%7] expect(18432)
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
      tcgen05.fence after
      tcgen05.mma %a[%12], %b[%12], %sum transpose_b accumulate(%18)
      tcgen05.fence before
      tile.sync id(0)
      tcgen05.commit %done[0]
      mbarrier.wait %done[0] parity(%phase_0)
      %19 = arith.xori %phase_0, %c1_i32 : i32
      scf.yield %ahead_4, %19, %slot_6, %16, %17 : index, i32, i32, i32, i32
    }
    tcgen05.fence after
    %acc = tmem.load %sum : tensor<128x16xf32, #layout>
    nvgpu.tma_store_wait pending(0) read
    tile.store %acc to %staging[0]
    nvgpu.fence_proxy shared
    tcgen05.fence before
    tile.sync id(0)
    nvgpu.tma_store %staging[0] to %C[%row, 0][128, 16]
    nvgpu.tma_store_commit
    nvgpu.tma_store_wait pending(0) read
    %20 = tmem.view %tmem_base column(0) : !tmem.buffer<128x32xi32>
    tcgen05.fence after
    tmem.release %20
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
// CHECK-NOT:   ptx.tcgen05_alloc
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.overlap, tile.ping_pong_tiles = false, tile.planned} {
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    %y = arith.negf %x : tensor<32xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}
