// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-schedule-grid | FileCheck %s

// A persistent grid has one CTA for each SM, and a loop over tiles.
// CHECK-LABEL: @changed(
// CHECK:       tile.multiprocessors
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) attributes {tile.hold_stores, tile.mma_warps = false, tile.multicast = 2 : i64, tile.overlap, tile.pair = false, tile.persistent, tile.ping_pong, tile.ping_pong_tiles, tile.planned, tile.raster_width = 2048 : i64, tile.specialize, tile.split_masks, tile.store_warp = false} {
    %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %row = arith.muli %m, %rows : index
    %a = tile.alloc {tile.slots = 6 : i64} : !tile.shared<128x64xf16>
    %b = tile.alloc {tile.slots = 6 : i64} : !tile.shared<128x64xf16>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      tile.copy %A[%row, %k] to %a
      tile.copy %B[0, %k] to %b
      %next = tile.gemm %a, %b, %acc transpose_b : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    tile.store %sum to %C[%row, 0] {tile.staging = 16384 : i64}
  }
  return
}

// -----

// No plan asks for an order.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       arith.muli
// CHECK:       tile.alloc
// CHECK:       scf.for
// CHECK:       tile.copy
// CHECK:       tile.gemm
// CHECK-NOT:   tile.multiprocessors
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

// -----

// Tiles that look up both their rows and their weights are still visited in groups, every other one backwards.
// CHECK-LABEL: @looked_up(
// CHECK:       tile.grid
// CHECK:       arith.andi
// CHECK:       arith.select
// CHECK:       tile.get
func.func @looked_up(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x?x1024xf16> {launch.read_only}, %T: memref<2x?xi32> {launch.read_only}, %C: memref<?x?xf32>, %tiles: index, %N: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  tile.grid (%tile, %n) to (%tiles, %N) step (1, 128) warps(4) attributes {tile.planned, tile.raster_width = 8 : i64} {
    %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %first = tile.get %T[0, %tile] : i32
    %expert = tile.get %T[1, %tile] : i32
    %row = arith.index_cast %first : i32 to index
    %e = arith.index_cast %expert : i32 to index
    %a = tile.alloc {tile.slots = 3 : i64} : !tile.shared<128x64xf16>
    %b = tile.alloc {tile.slots = 3 : i64} : !tile.shared<128x64xf16>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      tile.copy %A[%row, %k] to %a
      tile.copy %B[%e, %n, %k] to %b
      %next = tile.gemm %a, %b, %acc transpose_b : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    tile.store %sum to %C[%row, %n]
  }
  return
}
