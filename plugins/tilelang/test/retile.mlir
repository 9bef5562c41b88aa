// RUN: tile-opt %s %{tilelang} --tilelang-retile=sms=8 --canonicalize | FileCheck %s

// CHECK-LABEL: @many_small_tiles
// CHECK:       to (8) step (1) warps(4)
// CHECK:       tile.copy %A[{{.*}}][64, 64]
// CHECK:       tile.copy %B[%k, 0] to
// CHECK:       tile.store {{.*}}[64, 128]
func.func @many_small_tiles(%A: memref<512x256xf16>, %B: memref<256x128xf16>, %C: memref<512x128xf32>) {
  tile.grid (%m) to (32) step (1) warps(4) {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %c256 = arith.constant 256 : index
    %row = arith.muli %m, %c16 : index
    %zero = arith.constant dense<0.0> : tensor<16x128xf32>
    %sum = scf.for %k = %c0 to %c256 step %c64 iter_args(%acc = %zero) -> (tensor<16x128xf32>) {
      %a = tile.alloc : !tile.shared<16x64xf16>
      %b = tile.alloc : !tile.shared<64x128xf16>
      tile.copy %A[%row, %k] to %a
      tile.copy %B[%k, 0] to %b
      %next = tile.gemm %a, %b, %acc : tensor<16x128xf32>
      scf.yield %next : tensor<16x128xf32>
    }
    tile.store %sum to %C[%row, 0]
  }
  return
}

// Each block's loop has another length.
// CHECK-LABEL: @triangular
// CHECK:       to (32) step (1)
func.func @triangular(%A: memref<512x256xf16>, %B: memref<256x128xf16>, %C: memref<512x128xf32>) {
  tile.grid (%m) to (32) step (1) warps(4) {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %row = arith.muli %m, %c16 : index
    %zero = arith.constant dense<0.0> : tensor<16x128xf32>
    %sum = scf.for %k = %c0 to %row step %c64 iter_args(%acc = %zero) -> (tensor<16x128xf32>) {
      %a = tile.alloc : !tile.shared<16x64xf16>
      %b = tile.alloc : !tile.shared<64x128xf16>
      tile.copy %A[%row, %k] to %a
      tile.copy %B[%k, 0] to %b
      %next = tile.gemm %a, %b, %acc : tensor<16x128xf32>
      scf.yield %next : tensor<16x128xf32>
    }
    tile.store %sum to %C[%row, 0]
  }
  return
}

// Each block adds to a counter, so their number shows.
// CHECK-LABEL: @counted
// CHECK:       to (1) step (1)
// CHECK:       tensor<128x128xf32>
func.func @counted(%A: memref<128x256xf16>, %C: memref<128x128xf32>, %Count: memref<1xi32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %c256 = arith.constant 256 : index
    %one = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %sum = scf.for %k = %c0 to %c256 step %c64 iter_args(%acc = %zero) -> (tensor<128x128xf32>) {
      %a = tile.load %A[0, %k] : tensor<128x64xf16>
      %b = tile.load %A[%k, 0] : tensor<64x128xf16>
      %next = tile.gemm %a, %b, %acc : tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    tile.store %sum to %C[0, 0]
    tile.atomic_add %one to %Count[0]
  }
  return
}
