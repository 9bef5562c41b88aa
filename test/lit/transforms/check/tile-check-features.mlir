// RUN: tile-opt %s --split-input-file --target=sm_80 --tile-check-features --verify-diagnostics | FileCheck %s

func.func @tensor_memory() {
  tile.grid (%m) to (1) step (1) warps(4) {
    // expected-error @+1 {{which sm_80 lacks}}
    %buffer = tmem.alloc : !tmem.buffer<128x32xf32>
  }
  return
}

// -----

// CHECK: tile.alloc
func.func @shared_memory() {
  tile.grid (%m) to (1) step (1) warps(4) {
    %buffer = tile.alloc : !tile.shared<128x32xf32>
  }
  return
}
