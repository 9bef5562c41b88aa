// RUN: tile-opt %s --tile-expand-grid-syncs | FileCheck %s

// CHECK:      %[[COUNTER:.+]] = memref.alloc() : memref<1xi64>
// CHECK-NEXT: launch.clear %[[COUNTER]]
// CHECK:      tile.grid {{.*}} attributes {cooperative}
// CHECK:        tile.atomic add %{{.+}} to %[[COUNTER]][0] order(release)
// CHECK:        scf.while
// CHECK-NEXT:     tile.atomic_load %[[COUNTER]][0] order(acquire)
func.func @barrier(%n: index) {
  tile.grid (%i) to (%n) step (1) warps(4) {
    tile.grid_sync
  }
  return
}

// CHECK-LABEL: @no_barrier
// CHECK-NOT:   cooperative
func.func @no_barrier(%n: index) {
  tile.grid (%i) to (%n) step (1) warps(4) {
  }
  return
}
