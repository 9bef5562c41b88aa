// Every barrier and fence of the output is named by a check.
// RUN: tile-opt %s --tile-place-shared=target=sm_90a --tile-insert-syncs \
// RUN:   | FileCheck %s --implicit-check-not=tile.sync --implicit-check-not=fence

!row = tensor<64xf32>

// CHECK-LABEL: func.func @three_kinds
// CHECK:         tile.copy
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tile.fill
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tile.load
// CHECK-NEXT:    tile.load
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tile.store
func.func @three_kinds(%in: memref<64xf32>, %x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<64xf32>
    tile.copy %in to %s
    tile.fill %s[10][6] with %x
    %a = tile.load %s : !row
    %b = tile.load %s : !row
    tile.store %b to %s
  }
  return
}

// CHECK-LABEL: func.func @disjoint_regions_and_atomics
// CHECK:         tile.fill
// CHECK:         tile.fill
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tile.atomic_add
// CHECK-NEXT:    tile.atomic_add
func.func @disjoint_regions_and_atomics(%g: memref<?xf32>, %i: index, %x: f32) {
  %c64 = arith.constant 64 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.fill %g[%i][64] with %x
    %next = arith.addi %i, %c64 : index
    tile.fill %g[%next][64] with %x
    tile.atomic_add %x to %g
    tile.atomic_add %x to %g
  }
  return
}

// CHECK-LABEL: func.func @reused_bytes
// CHECK:         tile.alloc offset(0)
// CHECK:         tile.alloc offset(0)
// CHECK:         tile.sync
// CHECK-NEXT:    tile.load
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tile.fill
func.func @reused_bytes(%in: memref<64xf32>, %x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %q = tile.alloc : !tile.shared<64xf32>
    %other = tile.alloc : !tile.shared<64xf32>
    tile.copy %in to %q
    %t = tile.load %q : !row
    tile.fill %other with %x
  }
  return
}

// A conflict with earlier code is settled before the loop, and rows that move on need nothing inside it.
// CHECK-LABEL: func.func @before_the_loop
// CHECK:         tile.sync
// CHECK-NEXT:    scf.for
func.func @before_the_loop(%in: memref<64xf32>, %out: memref<?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<64xf32>
    tile.copy %in to %s
    scf.for %k = %c0 to %n step %c64 {
      tile.copy %s to %out[%k]
    }
  }
  return
}

// CHECK-LABEL: func.func @overlapping_steps
// CHECK:         scf.for
// CHECK-NEXT:      tile.sync
// CHECK:         scf.for
// CHECK:         {tile.independent}
func.func @overlapping_steps(%a: memref<?xf32>, %b: memref<?xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c63 = arith.constant 63 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    scf.for %k = %c0 to %n step %c63 {
      tile.fill %a[%k][64] with %x
    }
    scf.for %k = %c0 to %n step %c63 {
      %anywhere = arith.muli %k, %k : index
      tile.fill %b[%anywhere][64] with %x
    } {tile.independent}
  }
  return
}

// CHECK-LABEL: func.func @double_buffer
// CHECK:         scf.for
// CHECK:           tile.sync
// CHECK-NEXT:      tile.copy
// CHECK-NEXT:      tile.copy
func.func @double_buffer(%in: memref<?x64xf32>, %out: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %ring = tile.alloc : !tile.shared<2x64xf32>
    scf.for %i = %c0 to %n step %c1 {
      %next = arith.addi %i, %c1 : index
      %ahead = arith.remui %next, %c2 : index
      %slot = arith.remui %i, %c2 : index
      tile.copy %in[%next] to %ring[%ahead]
      tile.copy %ring[%slot] to %out[%i]
    }
  }
  return
}

// The conflict is with the iteration three back, not the last one.
// CHECK-LABEL: func.func @ring_comes_round
// CHECK:         scf.for
// CHECK:           tile.sync
func.func @ring_comes_round(%n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %ring = tile.alloc : !tile.shared<3x64xf32>
    scf.for %i = %c0 to %n step %c1 {
      %slot = arith.remui %i, %c3 : index
      tile.fill %ring[%slot] with %x
    }
  }
  return
}

// CHECK-LABEL: func.func @barriers_that_may_not_run
// CHECK:         scf.if
// CHECK-NEXT:      tile.sync
// CHECK:         scf.for
// CHECK-NEXT:      tile.sync
// CHECK-NEXT:    }
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tile.fill
// CHECK-NEXT:    named_barrier.sync
// CHECK-NEXT:    tile.fill
func.func @barriers_that_may_not_run(%g: memref<64xf32>, %n: index, %p: i1, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.fill %g with %x
    scf.if %p {
      tile.sync
    }
    scf.for %i = %c0 to %n step %c1 {
      tile.sync
    }
    tile.fill %g with %x
    named_barrier.sync 1 threads(128)
    tile.fill %g with %x
  }
  return
}

// Each thread waits only for its own copies, and fences its own writes.
// CHECK-LABEL: func.func @cp_async_into_wgmma
// CHECK:         nvgpu.cp_async_wait
// CHECK-NEXT:    nvgpu.fence_proxy shared
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    nvgpu.wgmma
// CHECK-NEXT:    nvgpu.wgmma_wait
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tile.fill
func.func @cp_async_into_wgmma(%in: memref<64x64xf16>, %x: f16) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %s = tile.alloc : !tile.shared<64x64xf16>
    nvgpu.cp_async %in to %s
    nvgpu.cp_async_commit
    nvgpu.cp_async_wait pending(0)
    %f = nvgpu.wgmma %s, %s, %zero : !nvgpu.accumulator<64x64xf32>
    %d = nvgpu.wgmma_wait pending(0) %f : tensor<64x64xf32>
    tile.fill %s with %x
  }
  return
}

// CHECK-LABEL: func.func @global_write_then_tma
// CHECK:         tile.fill
// CHECK-NEXT:    nvgpu.fence_proxy global
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    mbarrier.arrive
// CHECK-NEXT:    nvgpu.tma_load
// CHECK-NEXT:    mbarrier.wait
// CHECK-NEXT:    tile.load
func.func @global_write_then_tma(%g: memref<64xf32>, %x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<64xf32>
    %full = mbarrier.alloc count(1) : !mbarrier.group<1>
    tile.fill %g with %x
    mbarrier.arrive %full[0] expect(256)
    nvgpu.tma_load %g to %s signal %full[0]
    mbarrier.wait %full[0] parity(0)
    %t = tile.load %s : !row
  }
  return
}

// CHECK-LABEL: func.func @threads
// CHECK:         tile.set
// CHECK-NEXT:    tile.get
// CHECK:         scf.if
// CHECK:         }
// CHECK:         tile.sync
// CHECK-NEXT:    tile.get
func.func @threads(%x: f32) {
  %c32 = arith.constant 32 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<128xf32>
    tile.per_thread (%tid) {
      tile.set %x to %s[%tid]
      %own = tile.get %s[%tid] : f32
      %few = arith.cmpi ult, %tid, %c32 : index
      scf.if %few {
        tile.set %own to %s[%tid]
      }
      %lane = arith.remui %tid, %c32 : index
      %other = tile.get %s[%lane] : f32
    }
  }
  return
}
