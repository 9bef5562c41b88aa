// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-open-budgets --tile-try-layout --verify-diagnostics | FileCheck %s

func.func @too_large(%X: memref<512x128xf32>) {
  // expected-error @+1 {{shared memory}}
  tile.grid (%m) to (1) step (1) warps(4) {
    // expected-note @+1 {{}}
    %buffer = tile.alloc : !tile.shared<512x128xf32>
    tile.copy %X[0, 0] to %buffer
    tile.copy %buffer to %X[0, 0]
  }
  return
}

// -----

// The layouts and offsets that were tried are not kept.
// CHECK: tile.alloc : !tile.shared<64x128xf32>
func.func @fits(%X: memref<64x128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %buffer = tile.alloc : !tile.shared<64x128xf32>
    tile.copy %X[0, 0] to %buffer
    tile.copy %buffer to %X[0, 0]
  }
  return
}
