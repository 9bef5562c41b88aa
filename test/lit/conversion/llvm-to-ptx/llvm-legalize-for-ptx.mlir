// RUN: tile-opt %s --split-input-file --target=sm_80 --llvm-legalize-for-ptx | FileCheck %s

// Ampere has no addition of bf16, but a fused multiply-add.
// CHECK-LABEL: @changed(
// CHECK:       %[[ONE:.+]] = llvm.mlir.constant(1.0{{.*}} : bf16)
// CHECK:       llvm.intr.fma(%[[X:.+]], %[[ONE]], %[[X]])
// CHECK-NOT:   llvm.fadd
func.func @changed(%X: memref<32xbf16> {launch.read_only}, %Y: memref<32xbf16>) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %X_address = launch.address %X align(2) : i64
  %Y_address = launch.address %Y align(2) : i64
  launch.kernel @changed_kernel(%X_address, %Y_address) blocks(%c1)
  return
}
func.func @changed_kernel(%X_address: i64, %Y_address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %block = ptx.special register(ctaid.x) : i32
  %0 = llvm.mlir.constant(0 : i32) : i32
  %1 = llvm.intr.umin(%block, %0) : (i32, i32) -> i32
  %2 = llvm.zext %1 : i32 to i64
  %3 = ptx.special register(tid.x) : i32
  %4 = llvm.sext %3 : i32 to i64
  %5 = llvm.mlir.constant(2 : i64) : i64
  %6 = llvm.mlir.constant(2 : i32) : i32
  %7 = llvm.mul %3, %6 : i32
  %8 = llvm.zext %7 : i32 to i64
  %9 = llvm.add %X_address, %8 : i64
  %10 = ptx.ld[%9] space(global) nc : bf16
  %11 = llvm.fadd %10, %10 : bf16
  %12 = llvm.add %Y_address, %8 : i64
  ptx.st[%12] space(global) values(%11)
  return
}

// -----

// It has one of f32.
// CHECK-LABEL: @left_alone(
// CHECK:       launch.address
// CHECK:       launch.kernel
// CHECK:       ptx.special
// CHECK:       llvm.intr.umin
// CHECK:       llvm.zext
// CHECK:       llvm.sext
// CHECK-NOT:   llvm.fpext
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %X_address = launch.address %X align(4) : i64
  %Y_address = launch.address %Y align(4) : i64
  launch.kernel @left_alone_kernel(%X_address, %Y_address) blocks(%c1)
  return
}
func.func @left_alone_kernel(%X_address: i64, %Y_address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %block = ptx.special register(ctaid.x) : i32
  %0 = llvm.mlir.constant(0 : i32) : i32
  %1 = llvm.intr.umin(%block, %0) : (i32, i32) -> i32
  %2 = llvm.zext %1 : i32 to i64
  %3 = ptx.special register(tid.x) : i32
  %4 = llvm.sext %3 : i32 to i64
  %5 = llvm.mlir.constant(4 : i64) : i64
  %6 = llvm.mlir.constant(4 : i32) : i32
  %7 = llvm.mul %3, %6 : i32
  %8 = llvm.zext %7 : i32 to i64
  %9 = llvm.add %X_address, %8 : i64
  %10 = ptx.ld[%9] space(global) nc : f32
  %11 = llvm.fadd %10, %10 : f32
  %12 = llvm.add %Y_address, %8 : i64
  ptx.st[%12] space(global) values(%11)
  return
}
