// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-to-ptx | FileCheck %s

// Tensors become one thread's scalars.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.load
// CHECK:       ptx.ld[%{{.+}}] space(global) nc
// CHECK-NOT:   tile.load
// CHECK:       ptx.st[%{{.+}}] space(global) values(%{{.+}})
// CHECK-NOT:   tile.load
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @changed(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %x = tile.load %X[0] : tensor<32xf32, #layout>
    %y = arith.negf %x : tensor<32xf32, #layout>
    tile.store %y to %Y[0]
  }
  return
}

// -----

// Host code stays.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   ptx.ld
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
