// RUN: tile-opt %s --split-input-file --ptx-hoist-mma-addresses | FileCheck %s

// CHECK-LABEL: @changed(
// CHECK:       arith.addi
// CHECK:       scf.for
// CHECK-NEXT:  ptx.tcgen05_mma
func.func @changed(%d: i32, %a: i64, %b: i64, %shape: i32, %more: i1, %n: i32) {
  scf.for %i = %d to %n step %shape : i32 {
    %next = arith.addi %a, %b : i64
    ptx.tcgen05_mma d(%d) a(%a) b(%next) descriptor(%shape) accumulate(%more) kind(f16)
  }
  return
}

// -----

// CHECK-LABEL: @left_alone(
// CHECK:       scf.for
// CHECK-NEXT:  arith.addi
func.func @left_alone(%d: i32, %a: i64, %b: i64, %shape: i32, %n: i32) {
  scf.for %i = %d to %n step %shape : i32 {
    %next = arith.addi %a, %b : i64
    ptx.st[%next] space(global) values(%i)
  }
  return
}
