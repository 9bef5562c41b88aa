// RUN: tile-opt %s --strip-debuginfo --mlir-print-debuginfo | FileCheck %s --implicit-check-not=strip-debuginfo.mlir

// CHECK-LABEL: func.func @located(%x: i32 loc(unknown))
// CHECK-NEXT:    arith.addi %x, %x : i32 loc(unknown)
func.func @located(%x: i32) -> i32 {
  %sum = arith.addi %x, %x : i32 loc("named")
  return %sum : i32
}

// CHECK: func.func private @nowhere() loc(unknown)
func.func private @nowhere() loc(unknown)
