// RUN: tile-opt %s --tmem-place --tile-insert-syncs | FileCheck %s --implicit-check-not=tmem.dealloc \
// RUN:   --implicit-check-not=tmem.reserve --implicit-check-not=tmem.release --implicit-check-not=cluster_sync

// 96 packed columns round up to 128; the free in one branch leaves the other to the compiler.
// CHECK-LABEL: func.func @freed_once
// CHECK:         tmem.reserve %{{.+}} columns(128)
// CHECK-NEXT:    tmem.relinquish
// CHECK:         scf.if
// CHECK:         }
// CHECK:         tcgen05.fence before
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tcgen05.fence after
// CHECK-NEXT:    tmem.release
func.func @freed_once(%p: i1) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x192xbf16>
    %t = tmem.load %m : tensor<128x192xbf16>
    scf.if %p {
      tmem.dealloc %m
    }
  }
  return
}

// A larger buffer comes later, and takes the columns of a freed one behind a barrier.
// CHECK-LABEL: func.func @columns_are_reused
// CHECK:         tmem.reserve %{{.+}} columns(512)
// CHECK:         %small = tmem.view %{{.+}} column(384)
// CHECK:         %first = tmem.view %{{.+}} column(0)
// CHECK:         %second = tmem.view %{{.+}} column(0)
// CHECK:         tmem.load %first
// CHECK-NEXT:    tcgen05.fence before
// CHECK-NEXT:    tile.sync
// CHECK-NEXT:    tcgen05.fence after
// CHECK-NEXT:    tmem.store
// CHECK:         tmem.release
func.func @columns_are_reused() {
  tile.grid (%block) to (1) step (1) warps(8) {
    %small = tmem.alloc : !tmem.buffer<128x4xf32>
    %first = tmem.alloc : !tmem.buffer<128x256xf32>
    %t = tmem.load %first[0, 0] : tensor<128x4xf32>
    tmem.dealloc %first
    %second = tmem.alloc : !tmem.buffer<128x384xf32>
    tmem.store %t to %second[0, 0]
    tmem.store %t to %small
  }
  return
}

// CHECK-LABEL: func.func @pair
// CHECK:         nvgpu.cluster_sync
// CHECK:         tmem.reserve %{{.+}} columns(64) pair
// CHECK:         tmem.load %d
// CHECK:         nvgpu.cluster_sync
// CHECK:         tmem.load %next
// CHECK:         nvgpu.cluster_sync
// CHECK:         tmem.release %{{.+}} pair
func.func @pair(%leader: i1) {
  %false = arith.constant false
  tile.grid (%block) to (2) step (1) warps(4) cluster(2) {
    %a = tile.alloc : !tile.shared<128x64xf16>
    %b = tile.alloc : !tile.shared<32x64xf16>
    %done = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
    %d = tmem.alloc : !tmem.buffer<128x64xf32>
    scf.if %leader {
      tcgen05.mma %a, %b, %d transpose_b accumulate(%false) pair
      tcgen05.commit %done[0] pair multicast(3)
    }
    mbarrier.wait %done[0] parity(0)
    %t = tmem.load %d : tensor<128x64xf32>
    tmem.dealloc %d
    %next = tmem.alloc : !tmem.buffer<128x64xf32>
    %u = tmem.load %next : tensor<128x64xf32>
  }
  return
}
