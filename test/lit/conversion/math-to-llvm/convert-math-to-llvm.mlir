// RUN: tile-opt %s --split-input-file --target=sm_90a --convert-math-to-llvm | FileCheck %s

// The exponential needs no library.
// CHECK-LABEL: @changed(
// CHECK-NOT:   math.exp2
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
  %c4_i32 = arith.constant 4 : i32
  %4 = arith.muli %2, %c4_i32 : i32
  %5 = arith.index_castui %4 : i32 to index
  %6 = arith.index_cast %5 : index to i64
  %7 = arith.addi %X_address, %6 : i64
  %8 = ptx.ld[%7] space(global) nc : f32
  %9 = math.exp2 %8 : f32
  %10 = arith.addi %Y_address, %6 : i64
  ptx.st[%10] space(global) values(%9)
  return
}

// -----

// There is no math.
// CHECK-LABEL: @left_alone(
// CHECK:       launch.address
// CHECK:       launch.kernel
// CHECK:       ptx.special
// CHECK:       arith.minui
// CHECK:       arith.index_castui
// CHECK:       arith.index_cast
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %X_address = launch.address %X align(4) : i64
  %Y_address = launch.address %Y align(4) : i64
  launch.kernel @left_alone_kernel(%X_address, %Y_address) blocks(%c1)
  return
}
func.func @left_alone_kernel(%X_address: i64, %Y_address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %block = ptx.special register(ctaid.x) : i32
  %c0_i32 = arith.constant 0 : i32
  %0 = arith.minui %block, %c0_i32 : i32
  %1 = arith.index_castui %0 : i32 to index
  %2 = ptx.special register(tid.x) : i32
  %3 = arith.index_cast %2 : i32 to index
  %c4 = arith.constant 4 : index
  %c4_i32 = arith.constant 4 : i32
  %4 = arith.muli %2, %c4_i32 : i32
  %5 = arith.index_castui %4 : i32 to index
  %6 = arith.index_cast %5 : index to i64
  %7 = arith.addi %X_address, %6 : i64
  %8 = ptx.ld[%7] space(global) nc : f32
  %9 = arith.negf %8 : f32
  %10 = arith.addi %Y_address, %6 : i64
  ptx.st[%10] space(global) values(%9)
  return
}
