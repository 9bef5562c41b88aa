// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-to-llvm | FileCheck %s

// The kernel is basic blocks of llvm and ptx ops.
// CHECK-LABEL: @changed(
// CHECK-NOT:   scf.for
// CHECK:       llvm.func
// CHECK-NOT:   scf.for
// CHECK:       llvm.cond_br %{{.+}}, ^bb2, ^bb3(%v
// CHECK-NOT:   scf.for
func.func @changed(%X: memref<32xf32>, %n: index) {
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (1) step (1) warps(1) {
    %x = tile.load %X[0] : tensor<32xf32>
    %y = scf.for %i = %c1 to %n step %c1 iter_args(%v = %x) -> (tensor<32xf32>) {
      %w = arith.mulf %v, %v : tensor<32xf32>
      scf.yield %w : tensor<32xf32>
    }
    tile.store %y to %X[0]
  }
  return
}

// -----

// Host code stays.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   llvm.func
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
