// RUN: tile-opt %s --split-input-file --target=sm_90a --scalars-to-llvm | FileCheck %s

// A kernel's math and arith become llvm and ptx.
// CHECK-LABEL: @changed(
// CHECK-NOT:   math.absf
// CHECK:       llvm.intr.fabs(%{{.+}})
// CHECK-NOT:   math.absf
func.func @changed(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %X_address = launch.address %X align(4) : i64
  %Y_address = launch.address %Y align(4) : i64
  launch.kernel @changed_kernel(%X_address, %Y_address) blocks(%c1)
  return
}
func.func @changed_kernel(%X_address: i64, %Y_address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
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
  %7 = ptx.ld[%6] space(global) nc : f32
  %8 = math.absf %7 : f32
  %9 = arith.addi %Y_address, %5 : i64
  ptx.st[%9] space(global) values(%8)
  return
}

// -----

// Host arithmetic stays.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   llvm.intr.fabs
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
