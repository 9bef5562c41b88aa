// RUN: tile-opt %s --split-input-file --target=sm_90a --reconcile-unrealized-casts | FileCheck %s

// Casts there and back cancel.
// CHECK-LABEL: @changed(
// CHECK-NOT:   unrealized_conversion_cast
func.func @changed(%a: i32) -> i32 {
  %b = builtin.unrealized_conversion_cast %a : i32 to f32
  %c = builtin.unrealized_conversion_cast %b : f32 to i32
  return %c : i32
}

// -----

// One with no partner stays.
// CHECK-LABEL: @left_alone(
// CHECK:       builtin.unrealized_conversion_cast
func.func @left_alone(%a: i32) -> f32 {
  %b = builtin.unrealized_conversion_cast %a : i32 to f32
  return %b : f32
}
