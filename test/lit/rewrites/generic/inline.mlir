// RUN: tile-opt %s --split-input-file --target=sm_90a --inline | FileCheck %s

// The callee takes the place of its call.
// CHECK-LABEL: @changed(
// CHECK-NOT:   @twice
func.func @changed(%a: i32) -> i32 {
  %b = call @twice(%a) : (i32) -> i32
  return %b : i32
}
func.func private @twice(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}

// -----

// A recursive call stays.
// CHECK-LABEL: @left_alone(

func.func @left_alone() {
  call @left_alone() : () -> ()
  return
}
