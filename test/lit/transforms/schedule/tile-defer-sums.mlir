// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-defer-sums | FileCheck %s

// The loop carries partial sums, and lanes meet once, after it.
// CHECK-LABEL: @changed(
// CHECK:       tile.reshape %p
func.func @changed(%Q: memref<128x64xf16> {launch.read_only}, %K: memref<?x64xf16> {launch.read_only}, %O: memref<128x64xf32>, %L: memref<128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.grid (%m) to (1) step (1) warps(8) {
    %zero = arith.constant dense<0.000000e+00> : tensor<128x64xf32>
    %none = arith.constant dense<0.000000e+00> : tensor<128xf32>
    %q = tile.alloc : !tile.shared<128x64xf16>
    %k = tile.alloc : !tile.shared<64x64xf16>
    %v = tile.alloc : !tile.shared<64x64xf16>
    tile.copy %Q[0, 0] to %q
    %out:2 = scf.for %j = %c0 to %n step %c64 iter_args(%acc = %zero, %total = %none) -> (tensor<128x64xf32>, tensor<128xf32>) {
      tile.copy %K[%j, 0] to %k
      tile.copy %K[%j, 0] to %v
      %s = tile.gemm %q, %k, %zero transpose_b : tensor<128x64xf32>
      %p = math.exp2 %s : tensor<128x64xf32>
      %rows = tile.reduce add %p dim(1) : tensor<128xf32>
      %more = arith.addf %total, %rows fastmath<reassoc> : tensor<128xf32>
      %h = arith.truncf %p : tensor<128x64xf32> to tensor<128x64xf16>
      %next = tile.gemm %h, %v, %acc : tensor<128x64xf32>
      scf.yield %next, %more : tensor<128x64xf32>, tensor<128xf32>
    }
    tile.store %out#0 to %O[0, 0]
    tile.store %out#1 to %L[0]
  }
  return
}

// -----

// There is no row sum.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       arith.muli
// CHECK:       tile.alloc
// CHECK:       scf.for
// CHECK:       tile.copy
// CHECK:       tile.gemm
// CHECK-NOT:   tile.reshape
func.func @left_alone(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) {
    %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %row = arith.muli %m, %rows : index
    %a = tile.alloc : !tile.shared<128x64xf16>
    %b = tile.alloc : !tile.shared<128x64xf16>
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
