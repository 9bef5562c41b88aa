// RUN: tile-opt %s --tile-schedule=target=sm_90a --split-input-file --verify-diagnostics | FileCheck %s

func.func @no_stages(%X: memref<64x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  tile.grid (%i) to (1) step (1) warps(4) {
    // expected-error @+1 {{attribute 'tile.stages' must be an integer from 1 to 2147483647, but got 0}}
    scf.for %k = %c0 to %c64 step %c1 {
      tile.print "step"
    } {tile.stages = 0}
  }
  return
}

// -----

func.func @not_a_flag() {
  // expected-error @+1 {{attribute 'tile.persistent' must be true or false, but got "yes"}}
  tile.grid (%i) to (1) step (1) warps(4) attributes {tile.persistent = "yes"} {
    tile.print "point"
  }
  return
}

// -----

func.func @nothing_to_split() {
  // expected-warning @+1 {{this grid is not split}}
  tile.grid (%i) to (1) step (1) warps(4) attributes {tile.split_k = 2} {
    tile.print "point"
  }
  return
}

// -----

// A grid with explicit ops keeps its warps and points, and its loops their one buffer.
// CHECK-LABEL: func.func @explicit
// CHECK:       to (9) step (1) warps(4)
// CHECK:       tile.alloc : !tile.shared<64x64xf16>
// CHECK-NOT:   tile.role
func.func @explicit(%A: memref<64x?xf16> {tile.align = 16}, %C: memref<9x64x64xf32>, %K: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.grid (%i) to (9) step (1) warps(4) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %K step %c64 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
      tile.copy %A[0, %k] to %a
      %next = tile.gemm %a, %a, %acc transpose_b : tensor<64x64xf32>
      named_barrier.sync 3 threads(128)
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %sum to %C[%i]
  }
  return
}

// -----

func.func @barrier_in_turn() {
  tile.grid (%i) to (1) step (1) warps(8) {
    // expected-error @+1 {{must pass its turn on in the same block, before any barrier of its role}}
    named_barrier.take_turn ids(1 to 3)
    tile.sync
    named_barrier.pass_turn ids(1 to 3)
  }
  return
}

// -----

func.func @too_few_ids() {
  tile.grid (%i) to (1) step (1) warps(12) {
    // expected-error @+1 {{needs an id below 16 for each of 3 warpgroups, but got ids(1 to 3)}}
    named_barrier.pass_turn ids(1 to 3) once
  }
  return
}

// -----

func.func @unmet() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  // expected-warning @+3 {{'tile.specialize' has no effect: it needs a chip with TMA}}
  // expected-warning @+2 {{'tile.pair' has no effect}}
  // expected-warning @+1 {{'tile.multicast' has no effect}}
  tile.grid (%i) to (1) step (1) warps(4) attributes {tile.specialize, tile.pair, tile.multicast = 2} {
    // expected-warning @+1 {{'tile.stages' has no effect}}
    scf.for %k = %c0 to %c64 step %c1 {
      tile.print "step"
    } {tile.stages = 3}
  }
  return
}
