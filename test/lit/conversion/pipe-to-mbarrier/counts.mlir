// RUN: tile-opt %s --pipe-to-mbarrier=target=sm_90a | FileCheck %s

// CHECK-LABEL: @by_tma
// CHECK:       %p_full = mbarrier.alloc count(1) :
// CHECK-NEXT:  %p_empty = mbarrier.alloc count(4) :
// CHECK:       mbarrier.wait %p_empty
// CHECK:       mbarrier.arrive %p_full{{.*}} expect(4096)
// CHECK-NEXT:  nvgpu.tma_load
// CHECK:       mbarrier.wait %p_full
// CHECK-NEXT:  mbarrier.arrive %p_empty{{.*}} per(warp)
func.func @by_tma(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %ring = tile.alloc : !tile.shared<2x16x64xf32>
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 1) {
      %free = pipe.acquire %p
      pipe.copy %X[0, 0] to %ring[%free] via %p
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      %slot = pipe.wait %p
      pipe.release %p[%slot]
    }
  }
  return
}

// CHECK-LABEL: @by_threads
// CHECK:       %p_full = mbarrier.alloc count(32) :
// CHECK:       nvgpu.cp_async %X
// CHECK:       nvgpu.cp_async_arrive %p_full
func.func @by_threads(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %ring = tile.alloc : !tile.shared<2x16x64xf32>
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 1) {
      %free = pipe.acquire %p
      pipe.copy %X[0, 0] to %ring[%free] via %p threads
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      %slot = pipe.wait %p
      pipe.release %p[%slot]
    }
  }
  return
}

// Each CTA fetches half of the rows, expects all of the bytes, and stays until its peer has released every slot.
// CHECK-LABEL: @multicast
// CHECK:       %p_empty = mbarrier.alloc count(8) cluster
// CHECK:       expect(4096)
// CHECK:       nvgpu.tma_load {{.*}}[8, 64]{{.*}} multicast(3)
// CHECK:       scf.for
// CHECK:       mbarrier.wait %p_empty
// CHECK:       per(warp) remote(0)
// CHECK-NEXT:  per(warp) remote(1)
// CHECK:       nvgpu.cluster_sync relaxed
func.func @multicast(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) cluster(2) {
    %ring = tile.alloc : !tile.shared<2x16x64xf32>
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 1) {
      %free = pipe.acquire %p
      pipe.copy %X[0, 0] to %ring[%free] via %p multicast
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      %slot = pipe.wait %p
      pipe.release %p[%slot]
    }
  }
  return
}
