// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-fold-scales | FileCheck %s

// The maximum is scaled once, and the elements in an FMA.
// CHECK-LABEL: @changed(
// CHECK:       math.fma %x, %c, %{{.+}}
func.func @changed(%X: memref<64x64xf32>, %Y: memref<64x64xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0, 0] : tensor<64x64xf32>
    %c = arith.constant dense<5.000000e-01> : tensor<64x64xf32>
    %s = arith.mulf %x, %c fastmath<fast> : tensor<64x64xf32>
    %top = tile.reduce max %s dim(1) : tensor<64xf32>
    %wide = tile.broadcast %top dim(1) : tensor<64x64xf32>
    %y = arith.subf %s, %wide fastmath<fast> : tensor<64x64xf32>
    tile.store %y to %Y[0, 0]
  }
  return
}

// -----

// Nothing is scaled.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.load
// CHECK:       arith.negf
// CHECK:       tile.store
// CHECK-NOT:   math.fma
func.func @left_alone(%X: memref<128xf32>, %Y: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %x = tile.load %X[0] : tensor<128xf32>
    %y = arith.negf %x : tensor<128xf32>
    tile.store %y to %Y[0]
  }
  return
}
