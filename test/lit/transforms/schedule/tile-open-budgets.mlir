// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-open-budgets | FileCheck %s

// Each grid gets a budget.
// CHECK-LABEL: @changed(
// CHECK:       tile.grid (%m) to (1) step (1) warps(4) attributes {tile.budget = {kernel = 0
func.func @changed(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// There is no grid.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   tile.budget
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
