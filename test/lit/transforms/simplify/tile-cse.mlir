// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-cse | FileCheck %s

// The second exponential is the first.
// CHECK-LABEL: @changed(
// CHECK:       arith.addf %a, %a
func.func @changed(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %a = math.exp2 %x : tensor<128xf32>
    %b = math.exp2 %x : tensor<128xf32>
    %y = arith.addf %a, %b : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// Nothing repeats.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   arith.addf %a, %a
func.func @left_alone(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
