// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-infer-layouts | FileCheck %s

// Every tensor gets a layout.
// CHECK-LABEL: @changed(
// CHECK:       tile.load %X[0] : tensor<128xf32, #{{.+}}>
func.func @changed(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// There is no tensor.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   #tile.
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
