// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-to-threads | FileCheck %s

// The kernel is one thread's program, and keeps its loop.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.load
// CHECK:       launch.kernel @changed_kernel(%X_address, %n) blocks(%c1)
// CHECK-NOT:   tile.load
// CHECK:       llvm.fmul %v, %v
// CHECK-NOT:   tile.load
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
// CHECK-NOT:   launch.kernel
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
