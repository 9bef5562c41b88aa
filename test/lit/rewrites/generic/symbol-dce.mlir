// RUN: tile-opt %s --split-input-file --target=sm_90a --symbol-dce | FileCheck %s

// Nothing calls the private function.
// CHECK-LABEL: @changed(
// CHECK-NOT:   @unused
func.func @changed(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
func.func private @unused() {
  return
}

// -----

// A public one may be called from outside.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
