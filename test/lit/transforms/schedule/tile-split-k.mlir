// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-split-k | FileCheck %s

// Two CTAs share each tile. Eight more merge their accumulators, 16 rows each.
// CHECK-LABEL: @changed(
// CHECK:       %[[SLOTS:.+]] = arith.muli %{{.+}}, %c2
// CHECK-NEXT:  memref.alloc(%[[SLOTS]]) : memref<?x128x128xf32>
// CHECK:       tile.grid (%{{.+}}, %[[STRIP:.+]]) to (4, 8)
// CHECK:       %[[FIRST:.+]] = arith.muli %[[STRIP]], %c16
// CHECK:       %[[PART:.+]] = tile.load %parts[%{{.+}}, %[[FIRST]], 0] : tensor<16x128xf32>
// CHECK-NEXT:  arith.addf %{{.+}}, %[[PART]]
// CHECK:       %[[ROW:.+]] = arith.addi %row, %[[FIRST]]
// CHECK-NEXT:  tile.store %{{.+}} to %C[%[[ROW]], 0][16, 128]
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (4) step (1) warps(4) attributes {tile.split_k = 2 : i64} {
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

// -----

// A grid of unknown size is not split unless it asks.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       arith.muli
// CHECK:       tile.alloc
// CHECK:       scf.for
// CHECK:       tile.copy
// CHECK:       tile.gemm
// CHECK-NOT:   memref.alloc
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
