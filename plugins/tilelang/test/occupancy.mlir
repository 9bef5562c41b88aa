// RUN: tile-opt %s %{tilelang} --tilelang-choose-occupancy | FileCheck %s

// CHECK-LABEL: @large_accumulators
// CHECK:       warps(8) {
// CHECK-NOT:   tile.stages
func.func @large_accumulators(%X: memref<512x128xf16>, %Y: memref<512x128xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.grid (%m) to (4) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %q = tile.load %X[%m, 0] : tensor<128x128xf16>
    %sum = scf.for %n = %c0 to %c512 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      %k = tile.alloc : !tile.shared<128x128xf16>
      tile.copy %X[%n, 0] to %k
      %scores = tile.gemm %q, %k, %zero : tensor<128x128xf32>
      %p = arith.truncf %scores : tensor<128x128xf32> to tensor<128x128xf16>
      %next = tile.gemm %p, %k, %acc : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    tile.store %sum to %Y[%m, 0]
  }
  return
}

// CHECK-LABEL: @small_accumulators
// CHECK:       warps(4) attributes {tile.persistent = false}
// CHECK:       {tile.stages = 2 : i64}
func.func @small_accumulators(%X: memref<512x128xf16>, %Y: memref<512x128xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.grid (%m) to (4) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<32x128xf32>
    %q = tile.load %X[%m, 0] : tensor<32x128xf16>
    %sum = scf.for %n = %c0 to %c512 step %c64 iter_args(%acc = %zero) -> (tensor<32x128xf32>) {
      %k = tile.alloc : !tile.shared<128x128xf16>
      tile.copy %X[%n, 0] to %k
      %scores = tile.gemm %q, %k, %zero : tensor<32x128xf32>
      %p = arith.truncf %scores : tensor<32x128xf32> to tensor<32x128xf16>
      %next = tile.gemm %p, %k, %acc : tensor<32x128xf32>
      scf.yield %next : tensor<32x128xf32>
    }
    tile.store %sum to %Y[%m, 0]
  }
  return
}
