// RUN: tile-opt %s --split-input-file --target=sm_100a --tile-plan-schedule --tile-schedule-grid --tile-partition --tile-select-copies --tile-steal-work | FileCheck %s

// Later tiles have longer loops.
// CHECK-LABEL: @changed(
// CHECK:       scf.while
// CHECK:       nvgpu.cancelled_block
// CHECK:       pipe.try_cancel %[[REPLY:[a-z_0-9]+]][%{{.+}}] via %[[PIPE:.+]]
// CHECK-NEXT:  pipe.commit %[[PIPE]]
// CHECK-NEXT:  %[[SLOT:.+]] = pipe.wait %[[PIPE]]
// CHECK-NEXT:  nvgpu.cancelled_block %[[REPLY]][%[[SLOT]]]
// CHECK-NOT:   mbarrier
func.func @changed(%Q: memref<?x128xbf16> {launch.read_only}, %K: memref<?x128xbf16> {launch.read_only}, %O: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  tile.grid (%m) to (%n) step (128) warps(4) attributes {tile.pair = false} {
    %q = tile.alloc : !tile.shared<128x128xbf16>
    %k = tile.alloc : !tile.shared<128x128xbf16>
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %lowest = arith.constant dense<0xFF800000> : tensor<128xf32>
    tile.copy %Q[%m, 0] to %q
    %out:2 = scf.for %j = %c0 to %m step %c128 iter_args(%acc = %zero, %max = %lowest) -> (tensor<128x128xf32>, tensor<128xf32>) {
      tile.copy %K[%j, 0] to %k
      %s = tile.gemm %q, %k, %zero transpose_b : tensor<128x128xf32>
      %top = tile.reduce max %s dim(1) : tensor<128xf32>
      %new = arith.maxnumf %max, %top : tensor<128xf32>
      %shift = tile.broadcast %new dim(1) : tensor<128x128xf32>
      %centred = arith.subf %s, %shift : tensor<128x128xf32>
      %p = math.exp2 %centred fastmath<afn> : tensor<128x128xf32>
      %drop = arith.subf %max, %new : tensor<128xf32>
      %decay = math.exp2 %drop fastmath<afn> : tensor<128xf32>
      %decays = tile.broadcast %decay dim(1) : tensor<128x128xf32>
      %kept = arith.mulf %acc, %decays fastmath<reassoc> : tensor<128x128xf32>
      %half = arith.truncf %p : tensor<128x128xf32> to tensor<128x128xbf16>
      %next = tile.gemm %half, %k, %kept : tensor<128x128xf32>
      scf.yield %next, %new : tensor<128x128xf32>, tensor<128xf32>
    }
    tile.store %out#0 to %O[%m, 0]
  }
  return
}

// -----

// All tiles take as long.
// CHECK-LABEL: @left_alone(
// CHECK-NOT:   try_cancel
func.func @left_alone(%Q: memref<?x128xbf16> {launch.read_only}, %K: memref<?x128xbf16> {launch.read_only}, %O: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  tile.grid (%m) to (%n) step (128) warps(4) attributes {tile.pair = false} {
    %q = tile.alloc : !tile.shared<128x128xbf16>
    %k = tile.alloc : !tile.shared<128x128xbf16>
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %lowest = arith.constant dense<0xFF800000> : tensor<128xf32>
    tile.copy %Q[%m, 0] to %q
    %out:2 = scf.for %j = %c0 to %n step %c128 iter_args(%acc = %zero, %max = %lowest) -> (tensor<128x128xf32>, tensor<128xf32>) {
      tile.copy %K[%j, 0] to %k
      %s = tile.gemm %q, %k, %zero transpose_b : tensor<128x128xf32>
      %top = tile.reduce max %s dim(1) : tensor<128xf32>
      %new = arith.maxnumf %max, %top : tensor<128xf32>
      %shift = tile.broadcast %new dim(1) : tensor<128x128xf32>
      %centred = arith.subf %s, %shift : tensor<128x128xf32>
      %p = math.exp2 %centred fastmath<afn> : tensor<128x128xf32>
      %drop = arith.subf %max, %new : tensor<128xf32>
      %decay = math.exp2 %drop fastmath<afn> : tensor<128xf32>
      %decays = tile.broadcast %decay dim(1) : tensor<128x128xf32>
      %kept = arith.mulf %acc, %decays fastmath<reassoc> : tensor<128x128xf32>
      %half = arith.truncf %p : tensor<128x128xf32> to tensor<128x128xbf16>
      %next = tile.gemm %half, %k, %kept : tensor<128x128xf32>
      scf.yield %next, %new : tensor<128x128xf32>, tensor<128xf32>
    }
    tile.store %out#0 to %O[%m, 0]
  }
  return
}
