// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-roles-to-scf | FileCheck %s

// Each role becomes a branch on the warp's number.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.role
// CHECK:       scf.if %{{.+}}
// CHECK-NOT:   tile.role
func.func @changed(%X: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(8) attributes {shared_bytes = 0 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    tile.role warps(0 to 4) {
      %cst = arith.constant 1.000000e+00 : f32
      %0 = launch.address %X align(4) : i64
      %1 = ptx.special register(tid.x) : i32
      %2 = arith.index_cast %1 : i32 to index
      %c4 = arith.constant 4 : index
      %3 = arith.muli %2, %c4 : index
      %4 = arith.index_cast %3 : index to i64
      %5 = arith.addi %0, %4 : i64
      ptx.st[%5] space(global) values(%cst)
    }
  }
  return
}

// -----

// There is no role.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       launch.address
// CHECK:       ptx.special
// CHECK:       arith.index_cast
// CHECK:       arith.muli
// CHECK:       arith.addi
// CHECK-NOT:   scf.if
func.func @left_alone(%X: memref<32xf32> {launch.read_only}, %Y: memref<32xf32>) {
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
