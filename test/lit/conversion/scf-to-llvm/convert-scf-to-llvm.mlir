// RUN: tile-opt %s --split-input-file --target=sm_90a --convert-scf-to-llvm | FileCheck %s

// The loop becomes blocks and branches.
// CHECK-LABEL: @changed(
// CHECK-NOT:   scf.for
// CHECK:       llvm.cond_br %{{.+}}, ^bb2, ^bb3(%v
// CHECK-NOT:   scf.for
func.func @changed(%X: memref<32xf32>, %n: index) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %X_address = launch.address %X align(4) : i64
  launch.kernel @changed_kernel(%X_address, %n) blocks(%c1)
  return
}
func.func @changed_kernel(%X_address: i64, %n: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %0 = llvm.mlir.constant(1 : i64) : i64
  %1 = ptx.special register(tid.x) : i32
  %2 = llvm.mlir.constant(4 : i32) : i32
  %3 = llvm.mul %1, %2 : i32
  %4 = llvm.zext %3 : i32 to i64
  %5 = llvm.add %X_address, %4 : i64
  %6 = ptx.ld[%5] space(global) : f32
  %y = scf.for %i = %0 to %n step %0 iter_args(%v = %6) -> (f32)  : i64 {
    %7 = llvm.fmul %v, %v : f32
    scf.yield %7 : f32
  }
  ptx.bar_warp
  ptx.st[%5] space(global) values(%y)
  return
}

// -----

// Host code stays.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   llvm.cond_br
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
