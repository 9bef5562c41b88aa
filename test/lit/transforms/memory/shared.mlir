// RUN: tile-opt %s --tile-place-shared=target=sm_90a --split-input-file --verify-diagnostics | FileCheck %s

// What one iteration leaves in %kept, the next reads; %scratch is fresh in each.
// CHECK-LABEL: func.func @loops
// CHECK:         shared_bytes = 2048
// CHECK:         %kept = tile.alloc offset(0)
// CHECK:         %scratch = tile.alloc offset(1024)
// CHECK:         %later = tile.alloc offset(1024)
func.func @loops(%g: memref<256xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %kept = tile.alloc : !tile.shared<256xf32>
    scf.for %i = %c0 to %n step %c1 {
      tile.atomic_add %g to %kept
      %scratch = tile.alloc : !tile.shared<256xf32>
      tile.copy %g to %scratch
      %later = tile.alloc : !tile.shared<256xf32>
      tile.copy %g to %later
    }
  }
  return
}

// -----

// CHECK-LABEL: func.func @until_the_wait
// CHECK:         %sent = tile.alloc offset(0)
// CHECK:         %during = tile.alloc offset(1024)
// CHECK:         %after = tile.alloc offset(0)
func.func @until_the_wait(%g: memref<256xf32>, %x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %sent = tile.alloc : !tile.shared<256xf32>
    %during = tile.alloc : !tile.shared<256xf32>
    %after = tile.alloc : !tile.shared<256xf32>
    nvgpu.tma_store %sent to %g
    nvgpu.tma_store_commit
    nvgpu.tma_store_wait pending(1)
    tile.fill %during with %x
    nvgpu.tma_store_wait pending(0)
    tile.fill %after with %x
  }
  return
}

// -----

// CHECK-LABEL: func.func @roles_run_side_by_side
// CHECK:         %first = tile.alloc offset(0)
// CHECK:         %second = tile.alloc offset(0)
// CHECK:         %beside = tile.alloc offset(1024)
func.func @roles_run_side_by_side(%x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.role warps(0 to 2) {
      %first = tile.alloc : !tile.shared<256xf32>
      tile.fill %first with %x
      %second = tile.alloc : !tile.shared<256xf32>
      tile.fill %second with %x
    }
    tile.role warps(2 to 4) {
      %beside = tile.alloc : !tile.shared<256xf32>
      tile.fill %beside with %x
    }
  }
  return
}

// -----

// CHECK-LABEL: func.func @swizzled_tile_keeps_its_alignment
// CHECK:         %small = tile.alloc offset(8192)
// CHECK:         %tile = tile.alloc offset(0)
func.func @swizzled_tile_keeps_its_alignment() {
  tile.grid (%block) to (1) step (1) warps(4) {
    %small = tile.alloc : !tile.shared<64xbf16>
    %tile = tile.alloc : !tile.shared<64x64xbf16>
    tile.copy %small to %tile[0]
  }
  return
}

// -----

func.func @too_large() {
  // expected-error @+1 {{it needs 262144 bytes, but sm_90a has 232448 for a block}}
  tile.grid (%block) to (1) step (1) warps(4) {
    // expected-note @+1 {{!tile.shared<256x128xf32> takes 131072 bytes}}
    %a = tile.alloc : !tile.shared<256x128xf32>
    // expected-note @+1 {{takes 131072 bytes}}
    %b = tile.alloc : !tile.shared<256x128xf32>
    tile.copy %a to %b
  }
  return
}
