// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-partition | FileCheck %s

// The copies go to a producer warp, through a pipe.
// CHECK-LABEL: @changed(
// CHECK:       tile.role warps(0 to 4)
// CHECK:       pipe.acquire %{{.+}}
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  %c0_0 = arith.constant 0 : index
  %0 = arith.maxsi %n, %c0_0 : index
  %c1 = arith.constant 1 : index
  %1 = arith.ceildivui %0, %c1 : index
  %c2147483648 = arith.constant 2147483648 : index
  %2 = arith.minui %1, %c2147483648 : index
  %c2 = arith.constant 2 : index
  %3 = arith.ceildivui %2, %c2 : index
  %c1_0 = arith.constant 1 : index
  %4 = arith.muli %c1_0, %3 : index
  %c2147483648_0 = arith.constant 2147483648 : index
  %5 = arith.minsi %4, %c2147483648_0 : index
  %c536870912 = arith.constant 536870912 : index
  %6 = arith.cmpi sle, %5, %c536870912 : index
  cf.assert %6, "the grid has more than 536870912 tiles"
  %7 = tile.multiprocessors : index
  %c2_0 = arith.constant 2 : index
  %8 = arith.divui %7, %c2_0 : index
  %c1_1 = arith.constant 1 : index
  %9 = arith.maxsi %8, %c1_1 : index
  %10 = arith.ceildivui %5, %9 : index
  %c1_2 = arith.constant 1 : index
  %11 = arith.maxsi %10, %c1_2 : index
  %12 = arith.ceildivui %5, %11 : index
  %c1_3 = arith.constant 1 : index
  %13 = arith.maxsi %3, %c1_3 : index
  %c1024_0 = arith.constant 1024 : index
  %14 = arith.index_castui %13 : index to i32
  %15 = arith.index_castui %c1024_0 : index to i32
  %c1_4 = arith.constant 1 : index
  %16 = arith.subi %13, %c1_4 : index
  %c1_5 = arith.constant 1 : index
  %17 = arith.maxsi %2, %c1_5 : index
  %c1_6 = arith.constant 1 : index
  %18 = arith.subi %17, %c1_6 : index
  %19 = arith.index_castui %12 : index to i32
  %20 = arith.index_castui %5 : index to i32
  tile.grid (%arg0, %arg1) to (2, %12) step (1, 1) warps(4) cluster(2) attributes {tile.hold_stores, tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong, tile.ping_pong_tiles, tile.planned, tile.specialize, tile.split_masks, tile.store_warp = false} {
    %21 = arith.index_castui %arg1 : index to i32
    scf.for %arg2 = %21 to %20 step %19  : i32 {
      %22 = arith.index_castui %arg2 : i32 to index
      %23 = arith.minui %22, %16 : index
      %c2_1 = arith.constant 2 : index
      %24 = arith.muli %23, %c2_1 : index
      %25 = arith.addi %24, %arg0 : index
      %26 = arith.minsi %25, %18 : index
      %c1_7 = arith.constant 1 : index
      %27 = arith.muli %26, %c1_7 : index
      %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
      %row = arith.muli %27, %rows : index
      %a = tile.alloc {tile.slots = 6 : i64} : !tile.shared<128x64xf16>
      %b = tile.alloc {tile.slots = 6 : i64} : !tile.shared<128x64xf16>
      %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
        tile.copy %A[%row, %k] to %a
        tile.copy %B[0, %k] to %b
        %next = tile.gemm %a, %b, %acc transpose_b : tensor<128x128xf32>
        scf.yield %next : tensor<128x128xf32>
      }
      %28 = arith.cmpi sle, %25, %18 : index
      scf.if %28 {
        tile.store %sum to %C[%row, 0] {tile.staging = 16384 : i64}
      }
    } {tile.independent}
  }
  return
}

// -----

// No plan asks for a producer.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       arith.muli
// CHECK:       tile.alloc
// CHECK:       scf.for
// CHECK:       tile.copy
// CHECK:       tile.gemm
// CHECK-NOT:   tile.role
func.func @left_alone(%A: memref<?x1024xf16>, %B: memref<?x1024xf16>, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) {
    %row = arith.muli %m, %rows : index
    %a = tile.alloc : !tile.shared<128x64xf16>
    %b = tile.alloc : !tile.shared<128x64xf16>
    %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      tile.copy %A[%row, %k] to %a
      tile.copy %B[0, %k] to %b
      %next = tile.gemm %a, %b, %acc transpose_b : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    tile.store %sum to %C[%row, 0]
  }
  return
}
