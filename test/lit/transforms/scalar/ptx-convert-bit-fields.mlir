// RUN: tile-opt %s --split-input-file --target=sm_90a --ptx-convert-bit-fields | FileCheck %s

// Two bytes become a word of floats by a permutation, a mask and a subtraction from each.
// CHECK-LABEL: @changed(
// CHECK:       %[[BYTES:.+]] = ptx.prmt
// CHECK:       %[[PAIR:.+]] = ptx.lop3 a(%[[BYTES]])
// CHECK-NEXT:  ptx.unpack word(%[[PAIR]]) : f16, f16
// CHECK-COUNT-2: arith.subf
// CHECK:       ptx.lop3
// CHECK-NOT:   {{arith.sitofp|ptx.lop3}}
func.func @changed(%X: memref<128xi8> {launch.read_only}, %Y: memref<128xf16>) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %X_address = launch.address %X align(4) : i64
  %Y_address = launch.address %Y align(8) : i64
  launch.kernel @changed_kernel(%X_address, %Y_address) blocks(%c1)
  return
}
func.func @changed_kernel(%X_address: i64, %Y_address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %block = ptx.special register(ctaid.x) : i32
  %c0_i32 = arith.constant 0 : i32
  %0 = arith.minui %block, %c0_i32 : i32
  %1 = arith.index_castui %0 : i32 to index
  %2 = ptx.special register(tid.x) : i32
  %c2_i32 = arith.constant 2 : i32
  %3 = arith.shli %2, %c2_i32 : i32
  %4 = arith.index_cast %3 : i32 to index
  %5 = arith.index_cast %4 : index to i64
  %6 = arith.addi %X_address, %5 : i64
  %7 = ptx.ld[%6] space(global) nc : i32
  %8:4 = ptx.unpack word(%7) : i8, i8, i8, i8
  %9 = arith.sitofp %8#0 : i8 to f16
  %10 = arith.sitofp %8#1 : i8 to f16
  %11 = arith.sitofp %8#2 : i8 to f16
  %12 = arith.sitofp %8#3 : i8 to f16
  %13 = ptx.pack parts(%9, %10) : i32
  %14 = ptx.pack parts(%11, %12) : i32
  %c2 = arith.constant 2 : index
  %15 = arith.muli %4, %c2 : index
  %16 = arith.index_cast %15 : index to i64
  %17 = arith.addi %Y_address, %16 : i64
  ptx.st[%17] space(global) values(%13, %14)
  return
}

// -----

// A word does not fit a mantissa.
// CHECK-LABEL: @left_alone(
// CHECK:       launch.address
// CHECK:       launch.kernel
// CHECK:       ptx.special
// CHECK:       arith.minui
// CHECK:       arith.index_castui
// CHECK:       arith.index_cast
func.func @left_alone(%X: memref<32xi32> {launch.read_only}, %Y: memref<32xf32>) attributes {launch.host} {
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
  %4 = arith.muli %3, %c4 : index
  %5 = arith.index_cast %4 : index to i64
  %6 = arith.addi %X_address, %5 : i64
  %7 = ptx.ld[%6] space(global) nc : i32
  %8 = arith.sitofp %7 : i32 to f32
  %9 = arith.addi %Y_address, %5 : i64
  ptx.st[%9] space(global) values(%8)
  return
}

// -----

// Two floats that a program masks out of one word take one instruction.
// CHECK-LABEL: @pair_kernel(
// CHECK-NOT:   arith.andi
// CHECK:       %[[PAIR:.+]] = ptx.lop3
// CHECK-NEXT:  ptx.unpack word(%[[PAIR]])
func.func @pair_kernel(%word: i32, %address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %mask = arith.constant 983055 : i32
  %base = arith.constant 1124090624 : i32
  %fields = arith.andi %word, %mask : i32
  %pair = arith.ori %fields, %base : i32
  %low, %high = ptx.unpack word(%pair) : bf16, bf16
  %sum = arith.addf %low, %high : bf16
  %both = ptx.pack parts(%sum, %low) : i32
  ptx.st[%address] space(global) values(%both)
  return
}
