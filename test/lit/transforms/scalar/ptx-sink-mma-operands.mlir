// RUN: tile-opt %s --split-input-file --target=sm_80 --ptx-sink-mma-operands | FileCheck %s

// Each ldmatrix moves down to the first MMA that reads it.
// CHECK-LABEL: @changed(
// CHECK:       ptx.ldmatrix
// CHECK:       ptx.ldmatrix
// CHECK:       ptx.mma
// CHECK:       ptx.ldmatrix
// CHECK:       ptx.mma
func.func @changed(%C: memref<32x8xf32>) {
  tile.grid (%m) to (1) step (1) warps(1) attributes {shared_bytes = 1024 : i64, synchronized, tile.mma_warps = false, tile.pair = false, tile.planned} {
    %0 = ptx.special register(tid.x) : i32
    %c15_i32 = arith.constant 15 : i32
    %1 = arith.andi %0, %c15_i32 : i32
    %c5_i32 = arith.constant 5 : i32
    %2 = arith.shli %1, %c5_i32 : i32
    %3 = ptx.dynamic_shared : i32
    %c2_i32 = arith.constant 2 : i32
    %4 = arith.shrui %0, %c2_i32 : i32
    %c1_i32 = arith.constant 1 : i32
    %5 = arith.andi %4, %c1_i32 : i32
    %c4_i32 = arith.constant 4 : i32
    %6 = arith.shrui %0, %c4_i32 : i32
    %7 = arith.xori %5, %6 : i32
    %8 = arith.shli %7, %c4_i32 : i32
    %9 = arith.addi %2, %3 : i32
    %10 = arith.addi %9, %8 : i32
    %11:4 = ptx.ldmatrix[%10] : i32, i32, i32, i32
    %12:4 = ptx.ldmatrix[%10 + 512] : i32, i32, i32, i32
    %c7_i32 = arith.constant 7 : i32
    %13 = arith.andi %0, %c7_i32 : i32
    %14 = arith.shli %13, %c5_i32 : i32
    %c3_i32 = arith.constant 3 : i32
    %15 = arith.shrui %0, %c3_i32 : i32
    %16 = arith.andi %15, %c1_i32 : i32
    %17 = arith.xori %5, %16 : i32
    %18 = arith.shli %17, %c4_i32 : i32
    %19 = arith.addi %14, %3 : i32
    %20 = arith.addi %19, %18 : i32
    %21:2 = ptx.ldmatrix[%20] : i32, i32
    %cst = arith.constant 0.000000e+00 : f32
    %22:4 = ptx.mma k(16) aType(f16) bType(f16) dType(f32) a(%11#0, %11#1, %11#2, %11#3) b(%21#0, %21#1) c(%cst, %cst, %cst, %cst) : f32, f32, f32, f32
    %23:4 = ptx.mma k(16) aType(f16) bType(f16) dType(f32) a(%12#0, %12#1, %12#2, %12#3) b(%21#0, %21#1) c(%cst, %cst, %cst, %cst) : f32, f32, f32, f32
    %24 = launch.address %C align(8) : i64
    %25 = arith.index_cast %4 : i32 to index
    %c32 = arith.constant 32 : index
    %26 = arith.muli %25, %c32 : index
    %27 = arith.andi %0, %c3_i32 : i32
    %28 = arith.shli %27, %c1_i32 : i32
    %29 = arith.index_cast %28 : i32 to index
    %c4 = arith.constant 4 : index
    %30 = arith.muli %29, %c4 : index
    %31 = arith.addi %26, %30 : index
    %32 = arith.index_cast %31 : index to i64
    %33 = arith.addi %24, %32 : i64
    ptx.st[%33] space(global) values(%22#0, %22#1)
    ptx.st[%33 + 256] space(global) values(%22#2, %22#3)
    ptx.st[%33 + 512] space(global) values(%23#0, %23#1)
    ptx.st[%33 + 768] space(global) values(%23#2, %23#3)
  }
  return
}

// -----

// There is no MMA.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       launch.address
// CHECK:       ptx.special
// CHECK:       arith.index_cast
// CHECK:       arith.muli
// CHECK:       arith.addi
// CHECK-NOT:   ptx.ldmatrix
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
