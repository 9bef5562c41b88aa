// RUN: tile-opt %s --split-input-file --target=sm_90a --launch-outline-grids | FileCheck %s

// The grid becomes a kernel and its launch.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.grid
// CHECK:       launch.kernel @changed_kernel(%X_address, %Y_address) blocks(%c1)
// CHECK-NOT:   tile.grid
func.func @changed(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %0 = launch.address %X align(4) : i64
    %1 = ptx.special register(tid.x) : i32
    %2 = arith.index_cast %1 : i32 to index
    %c4 = arith.constant 4 : index
    %3 = arith.muli %2, %c4 : index
    %4 = arith.index_cast %3 : index to i64
    %5 = arith.addi %0, %4 : i64
    %6 = ptx.ld[%5] space(global) nc : f32
    %7 = arith.negf %6 : f32
    %8 = launch.address %Y align(4) : i64
    %9 = arith.addi %8, %4 : i64
    ptx.st[%9] space(global) values(%7)
  }
  return
}

// -----

// There is no grid.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   launch.kernel
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
