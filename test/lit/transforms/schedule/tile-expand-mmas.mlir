// RUN: tile-opt %s --tile-expand-mmas=target=sm_90a | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: tile-opt %s --tile-expand-mmas=target=sm_100a | FileCheck %s --check-prefixes=CHECK,BLACKWELL

// CHECK-LABEL: func.func @nvfp4
// CHECK:         %[[BYTES:.+]] = tile.load %A
// HOPPER:        %[[A:.+]] = arith.mulf {{.*}} : tensor<128x64xbf16>
// HOPPER:        %[[B:.+]] = arith.mulf {{.*}} : tensor<128x64xbf16>
// HOPPER:        tile.gemm %[[A]], %[[B]], %{{.+}} transpose_b : tensor<128x128xf32>
// BLACKWELL:     tile.gemm %[[BYTES]], %[[BYTES]], %{{.+}} transpose_b packed_a packed_b scale_a(
func.func @nvfp4(%A: memref<128x32xi8>, %S: memref<128x4xf8E4M3FN>, %C: memref<128x128xf32>) {
  tile.grid (%i) to (1) step (1) warps(8) {
    %bytes = tile.load %A : tensor<128x32xi8>
    %a = tile.bitcast %bytes : tensor<128x64xf4E2M1FN>
    %b = tile.permute %a by [1, 0] : tensor<64x128xf4E2M1FN>
    %s = tile.load %S : tensor<128x4xf8E4M3FN>
    %c = tile.load %C : tensor<128x128xf32>
    %d = tile.gemm %a, %b, %c scale_a(%s) scale_b(%s) : tensor<128x128xf32>
    tile.store %d to %C
  }
  return
}

// CHECK-LABEL:   func.func @batch
// CHECK-COUNT-2: tile.gemm {{.*}} : tensor<16x16xf32>
// CHECK:         tile.concat {{.*}} dim(0) : tensor<2x16x16xf32>
func.func @batch(%A: memref<2x16x16xf16>, %C: memref<2x16x16xf32>) {
  tile.grid (%i) to (1) step (1) warps(1) {
    %a = tile.load %A : tensor<2x16x16xf16>
    %c = tile.load %C : tensor<2x16x16xf32>
    %d = tile.gemm %a, %a, %c : tensor<2x16x16xf32>
    tile.store %d to %C
  }
  return
}

// CHECK-LABEL: func.func @plain
// CHECK:         arith.constant
// CHECK-NEXT:    tile.gemm
// CHECK-NEXT:    tile.store
func.func @plain(%C: memref<64x64xf32>) {
  tile.grid (%i) to (1) step (1) warps(4) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %c = tile.gemm %a, %a, %zero : tensor<64x64xf32>
    tile.store %c to %C
  }
  return
}
