// RUN: tile-opt %s --split-input-file --target=sm_80 --tile-expand-pipelines | FileCheck %s

// With no producer, the loop issues its own copies some iterations ahead.
// CHECK-LABEL: @changed(
// CHECK:       pipe.create
// CHECK:       scf.for %k =
// CHECK:         %[[TWO:.+]] = arith.constant 2 : index
// CHECK-NEXT:    %[[DISTANCE:.+]] = arith.muli %[[TWO]], %c64
// CHECK-NEXT:    %[[AHEAD:.+]] = arith.addi %k, %[[DISTANCE]]
// CHECK:         arith.cmpi slt, %[[AHEAD]], %c1024
// CHECK:         %[[COLUMN:.+]] = arith.minsi %[[AHEAD]], %c960
// CHECK-NEXT:    pipe.copy %A[%row, %[[COLUMN]]] to %a[%{{.+}}] via %{{.+}} threads
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) attributes {tile.hold_stores = false, tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned, tile.split_masks, tile.store_warp = false} {
    %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %row = arith.muli %m, %rows : index
    %a = tile.alloc {tile.slots = 3 : i64} : !tile.shared<128x64xf16>
    %b = tile.alloc {tile.slots = 3 : i64} : !tile.shared<128x64xf16>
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

// -----

// There is no loop to run ahead in.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   pipe.create
func.func @left_alone(%X: memref<128xf32> {launch.read_only}, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.hold_stores = false, tile.mma_warps = false, tile.overlap, tile.pair = false, tile.ping_pong = false, tile.ping_pong_tiles = false, tile.planned, tile.split_masks = false, tile.store_warp = false} {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
