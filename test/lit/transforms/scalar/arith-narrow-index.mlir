// RUN: tile-opt %s --split-input-file --target=sm_90a --arith-narrow-index | FileCheck %s

// A counter with constant bounds fits 32 bits.
// CHECK-LABEL: @changed(
// CHECK:        : i32 {
func.func @changed(%X: memref<32xf32>, %n: index) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %X_address = launch.address %X align(4) : i64
  launch.kernel @changed_kernel(%X_address) blocks(%c1)
  return
}
func.func @changed_kernel(%X_address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %block = ptx.special register(ctaid.x) : i32
  %c0_i32 = arith.constant 0 : i32
  %0 = arith.minui %block, %c0_i32 : i32
  %1 = arith.index_castui %0 : i32 to index
  %2 = ptx.special register(tid.x) : i32
  %3 = arith.index_cast %2 : i32 to index
  %c4 = arith.constant 4 : index
  %4 = arith.muli %3, %c4 : index
  %5 = arith.index_cast %4 : index to i64
  %6 = arith.addi %X_address, %5 : i64
  %7 = ptx.ld[%6] space(global) : f32
  %y = scf.for %i = %c1 to %c9 step %c1 iter_args(%v = %7) -> (f32) {
    %8 = arith.mulf %v, %v : f32
    scf.yield %8 : f32
  }
  ptx.bar_warp
  ptx.st[%6] space(global) values(%y)
  return
}

// -----

// Host arithmetic keeps its width.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:    : i32 {
func.func @left_alone(%a: index) -> index {
  %b = arith.addi %a, %a : index
  return %b : index
}
