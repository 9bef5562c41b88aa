// RUN: tile-opt %s --split-input-file --target=sm_100a --tile-plan-schedule --tile-schedule-grid --tile-partition --tile-select-copies --tile-select-mmas --tile-keep-accumulators --tile-split-mma-warps --tile-split-rows | FileCheck %s

// Each warpgroup has a tile of 128 rows.
// CHECK-LABEL: @changed(
// CHECK:       tile.role warps(0 to 4)
// CHECK:       tmem.load {{.*}} : tensor<128x128xf32>
// CHECK:       tile.role warps(4 to 8)
// CHECK:       tmem.load {{.*}} : tensor<128x128xf32>
func.func @changed(%Q: memref<?x128xbf16> {launch.read_only}, %K: memref<?x128xbf16> {launch.read_only}, %O: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  tile.grid (%m) to (%n) step (256) warps(8) attributes {tile.pair = false} {
    %q = tile.alloc : !tile.shared<256x128xbf16>
    %k = tile.alloc : !tile.shared<128x128xbf16>
    %zero = arith.constant dense<0.0> : tensor<256x128xf32>
    %lowest = arith.constant dense<0xFF800000> : tensor<256xf32>
    tile.copy %Q[%m, 0] to %q
    %out:2 = scf.for %j = %c0 to %n step %c128 iter_args(%acc = %zero, %max = %lowest) -> (tensor<256x128xf32>, tensor<256xf32>) {
      tile.copy %K[%j, 0] to %k
      %s = tile.gemm %q, %k, %zero transpose_b : tensor<256x128xf32>
      %top = tile.reduce max %s dim(1) : tensor<256xf32>
      %new = arith.maxnumf %max, %top : tensor<256xf32>
      %shift = tile.broadcast %new dim(1) : tensor<256x128xf32>
      %centred = arith.subf %s, %shift : tensor<256x128xf32>
      %p = math.exp2 %centred fastmath<afn> : tensor<256x128xf32>
      %drop = arith.subf %max, %new : tensor<256xf32>
      %decay = math.exp2 %drop fastmath<afn> : tensor<256xf32>
      %decays = tile.broadcast %decay dim(1) : tensor<256x128xf32>
      %kept = arith.mulf %acc, %decays fastmath<reassoc> : tensor<256x128xf32>
      %half = arith.truncf %p : tensor<256x128xf32> to tensor<256x128xbf16>
      %next = tile.gemm %half, %k, %kept : tensor<256x128xf32>
      scf.yield %next, %new : tensor<256x128xf32>, tensor<256xf32>
    }
    tile.store %out#0 to %O[%m, 0]
  }
  return
}

// -----

// The grid asks for no turns.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.role warps(0 to 8)
func.func @left_alone(%Q: memref<?x128xbf16> {launch.read_only}, %K: memref<?x128xbf16> {launch.read_only}, %O: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  tile.grid (%m) to (%n) step (256) warps(8) attributes {tile.pair = false, tile.ping_pong = false} {
    %q = tile.alloc : !tile.shared<256x128xbf16>
    %k = tile.alloc : !tile.shared<128x128xbf16>
    %zero = arith.constant dense<0.0> : tensor<256x128xf32>
    %lowest = arith.constant dense<0xFF800000> : tensor<256xf32>
    tile.copy %Q[%m, 0] to %q
    %out:2 = scf.for %j = %c0 to %n step %c128 iter_args(%acc = %zero, %max = %lowest) -> (tensor<256x128xf32>, tensor<256xf32>) {
      tile.copy %K[%j, 0] to %k
      %s = tile.gemm %q, %k, %zero transpose_b : tensor<256x128xf32>
      %top = tile.reduce max %s dim(1) : tensor<256xf32>
      %new = arith.maxnumf %max, %top : tensor<256xf32>
      %shift = tile.broadcast %new dim(1) : tensor<256x128xf32>
      %centred = arith.subf %s, %shift : tensor<256x128xf32>
      %p = math.exp2 %centred fastmath<afn> : tensor<256x128xf32>
      %drop = arith.subf %max, %new : tensor<256xf32>
      %decay = math.exp2 %drop fastmath<afn> : tensor<256xf32>
      %decays = tile.broadcast %decay dim(1) : tensor<256x128xf32>
      %kept = arith.mulf %acc, %decays fastmath<reassoc> : tensor<256x128xf32>
      %half = arith.truncf %p : tensor<256x128xf32> to tensor<256x128xbf16>
      %next = tile.gemm %half, %k, %kept : tensor<256x128xf32>
      scf.yield %next, %new : tensor<256x128xf32>, tensor<256xf32>
    }
    tile.store %out#0 to %O[%m, 0]
  }
  return
}
