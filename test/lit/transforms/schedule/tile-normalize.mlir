// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-normalize | FileCheck %s

// Operands that are loaded straight from global memory become copies, which can run ahead.
// CHECK-LABEL: @changed(
// CHECK-NOT:   tile.load
// CHECK:       tile.copy %A[%row, %k] to %x
// CHECK-NOT:   tile.load
func.func @changed(%A: memref<?x1024xf16> {launch.read_only}, %B: memref<?x1024xf16> {launch.read_only}, %C: memref<?x128xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %rows = arith.constant 128 : index
  tile.grid (%m) to (%n) step (1) warps(4) {
    %zero = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %row = arith.muli %m, %rows : index
    %b = tile.alloc : !tile.shared<128x64xf16>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      %x = tile.load %A[%row, %k] : tensor<128x64xf16>
      tile.copy %B[0, %k] to %b
      %next = tile.gemm %x, %b, %acc transpose_b : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    tile.store %sum to %C[%row, 0]
  }
  return
}

// -----

// This loop is in normal form.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       arith.muli
// CHECK:       tile.alloc
// CHECK:       scf.for
// CHECK:       tile.copy
// CHECK:       tile.gemm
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

// -----

// The rows of a gather stay in registers, where a producer can load them for itself.
// CHECK-LABEL: @gathered(
// CHECK:       %[[ROWS:.+]] = tile.load %Rows[
// CHECK:       tile.copy_rows {{.*}} rows(%[[ROWS]])
func.func @gathered(%A: memref<1024x64xf16> {tile.align = 16}, %Rows: memref<1024xi32> {tile.align = 16}, %C: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  tile.grid (%m) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %c1024 step %c64 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
      %rows = tile.load %Rows[%k] : tensor<64xi32>
      %a = tile.alloc : !tile.shared<64x64xf16>
      tile.copy_rows %A[0, 0] rows(%rows) to %a
      %next = tile.gemm %a, %a, %acc : tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %sum to %C[0, 0]
  }
  return
}

// -----

// A float runs ahead like a vector. An integer stays, since it may steer the producer too.
// CHECK-LABEL: @scaled(
// CHECK:       tile.get %Rows[
// CHECK:       %[[SCALE:.+]] = tile.alloc : !tile.shared<1xf32>
// CHECK-NEXT:  tile.copy %Scales[{{.*}} to %[[SCALE]]
// CHECK-NEXT:  tile.get %[[SCALE]][0]
func.func @scaled(%A: memref<1024x64xf16> {tile.align = 16}, %Rows: memref<16xi32>, %Scales: memref<2x16xf32>, %C: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  tile.grid (%m) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
      %number = tile.get %Rows[%k] : i32
      %row = arith.index_cast %number : i32 to index
      %a = tile.load %A[%row, 0] : tensor<64x64xf16>
      %scale = tile.get %Scales[1, %k] : f32
      %part = tile.gemm %a, %a, %zero : tensor<64x64xf32>
      %scales = tile.splat %scale : tensor<64x64xf32>
      %next = math.fma %part, %scales, %acc : tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %sum to %C[0, 0]
  }
  return
}

// -----

// A float that decides whether a tile is loaded stays too, or the tile could not run ahead.
// CHECK-LABEL: @steered(
// CHECK:       tile.get %Weights[
// CHECK:       tile.copy %Scales[
// CHECK:       scf.if
func.func @steered(%A: memref<1024x64xf16> {tile.align = 16}, %Weights: memref<16xf32>, %Scales: memref<16xf32>, %C: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %least = arith.constant 0.5 : f32
  tile.grid (%m) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
      %weight = tile.get %Weights[%k] : f32
      %scale = tile.get %Scales[%k] : f32
      %matters = arith.cmpf ogt, %weight, %least : f32
      %next = scf.if %matters -> (tensor<64x64xf32>) {
        %a = tile.load %A[%k, 0] : tensor<64x64xf16>
        %part = tile.gemm %a, %a, %zero : tensor<64x64xf32>
        %scales = tile.splat %scale : tensor<64x64xf32>
        %added = math.fma %part, %scales, %acc : tensor<64x64xf32>
        scf.yield %added : tensor<64x64xf32>
      } else {
        scf.yield %acc : tensor<64x64xf32>
      }
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %sum to %C[0, 0]
  }
  return
}
