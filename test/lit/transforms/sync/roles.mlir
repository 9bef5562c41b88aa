// Every barrier of the output is named by a check.
// RUN: tile-opt %s --tile-place-shared --tile-insert-syncs --tile-assign-barrier-ids --target=sm_90a \
// RUN:   | FileCheck %s --implicit-check-not=tile.sync --implicit-check-not=cluster_sync

// The loader's barrier is one warp's, and so is each of the consumer's.
// CHECK-LABEL: func.func @ring_with_roles_in_the_loop
// CHECK:         tile.sync id(0)
// CHECK-NEXT:    scf.for
// CHECK:           mbarrier.wait
// CHECK-NEXT:      tile.sync{{$}}
// CHECK-NEXT:      mbarrier.arrive
// CHECK:           tile.copy
// CHECK-NEXT:      nvgpu.fence_proxy shared
// CHECK-NEXT:      tile.sync per(warp){{$}}
// CHECK-NEXT:      mbarrier.arrive
func.func @ring_with_roles_in_the_loop(%in: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  tile.grid (%block) to (1) step (1) warps(5) {
    %ring = tile.alloc : !tile.shared<2x64xf32>
    %full = mbarrier.alloc count(1) : !mbarrier.group<2>
    %empty = mbarrier.alloc count(4) : !mbarrier.group<2>
    scf.for %i = %c0 to %n step %c1 {
      %slot = arith.remui %i, %c2 : index
      %lap = arith.divui %i, %c2 : index
      %other = arith.addi %lap, %c1 : index
      tile.role warps(4 to 5) {
        mbarrier.wait %empty[%slot] parity(%other)
        mbarrier.arrive %full[%slot] expect(256)
        nvgpu.tma_load %in[%i] to %ring[%slot] signal %full[%slot]
      }
      tile.role warps(0 to 4) {
        mbarrier.wait %full[%slot] parity(%lap)
        tile.copy %ring[%slot] to %out[%i]
        mbarrier.arrive %empty[%slot] per(warp)
      }
    }
  }
  return
}

// Nothing holds the writer back, so the next iteration needs the block's barrier.
// CHECK-LABEL: func.func @one_way_handover_in_a_loop
// CHECK:         scf.for
// CHECK-NEXT:      tile.sync id(0)
// CHECK-NEXT:      tile.role
func.func @one_way_handover_in_a_loop(%out: memref<?x64xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<64xf32>
    scf.for %i = %c0 to %n step %c1 {
      tile.role warps(0 to 2) {
        tile.fill %s with %x
        named_barrier.arrive 1 threads(128)
      }
      tile.role warps(2 to 4) {
        named_barrier.sync 1 threads(128)
        tile.copy %s to %out[%i]
      }
    }
  }
  return
}

// CHECK-LABEL: func.func @around_a_group
// CHECK:         tile.fill
// CHECK-NEXT:    tile.sync id(1)
// CHECK-NEXT:    tile.role
// CHECK:           tile.sync id(3)
// CHECK:         tile.role
// CHECK:           tile.sync per(warpgroup) id(4)
// CHECK-NEXT:      mbarrier.arrive
// CHECK:         }
// CHECK-NEXT:    tile.sync id(1)
// CHECK-NEXT:    tile.copy
func.func @around_a_group(%out: memref<2x64xf32>, %p: i1, %x: f32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  tile.grid (%block) to (1) step (1) warps(20) {
    %s = tile.alloc : !tile.shared<2x64xf32>
    %done = mbarrier.alloc count(2) : !mbarrier.group<1>
    tile.fill %s with %x
    tile.role warps(8 to 20) {
      tile.fill %s[0] with %x
      tile.fill %s[0] with %x
      %id = arith.select %p, %c0, %c2 : index
      named_barrier.sync %id threads(384)
    }
    tile.role warps(0 to 8) {
      tile.fill %s[1] with %x
      mbarrier.arrive %done[0] per(warpgroup)
    }
    tile.copy %s to %out
  }
  return
}

// CHECK-LABEL: func.func @no_free_id
// CHECK:         shared_bytes = 264
// CHECK-NEXT:    %[[OWN:.+]] = mbarrier.alloc count(128) {offset = 256
// CHECK-NEXT:    tile.sync id(0)
// CHECK:         mbarrier.sync %[[OWN]][0]
func.func @no_free_id(%out: memref<64xf32>, %id: i32, %x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<64xf32>
    named_barrier.sync %id threads(128)
    tile.fill %s with %x
    tile.copy %s to %out
  }
  return
}

// CHECK-LABEL: func.func @fresh_barriers_in_a_loop
// CHECK:         mbarrier.arrive
// CHECK-NEXT:    tile.sync id(0)
// CHECK-NEXT:    mbarrier.wait
// CHECK-NEXT:    tile.sync id(0)
// CHECK-NEXT:    mbarrier.invalidate
func.func @fresh_barriers_in_a_loop(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    scf.for %i = %c0 to %n step %c1 {
      %g = mbarrier.alloc count(1) : !mbarrier.group<1>
      mbarrier.arrive %g[0]
      mbarrier.wait %g[0] parity(0)
    }
  }
  return
}

// CHECK-LABEL: func.func @cluster
// CHECK:         mbarrier.alloc
// CHECK-NEXT:    mbarrier.alloc
// CHECK-NEXT:    nvgpu.cluster_sync relaxed
// CHECK:         mbarrier.wait
// CHECK-NEXT:    nvgpu.cluster_sync{{$}}
// CHECK-NEXT:    }
func.func @cluster() {
  tile.grid (%block) to (2) step (1) warps(4) cluster(2) {
    %a = mbarrier.alloc count(1) cluster : !mbarrier.group<2>
    %b = mbarrier.alloc count(1) cluster : !mbarrier.group<2>
    mbarrier.arrive %a[%block] remote(0)
    mbarrier.arrive %b[0] remote(%block)
    mbarrier.wait %b[0] parity(0)
  }
  return
}
