// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-infer-layouts --tile-select-dot-products | FileCheck %s

// Bytes less a zero point are exact in the vector's type, so they are worked out in that.
// CHECK-LABEL: @changed(
// CHECK:       %[[CODES:.+]] = arith.uitofp {{.*}} to tensor<8x512xf16
// CHECK:       %[[NARROW:.+]] = arith.subf %[[CODES]], {{.*}} : tensor<8x512xf16
// CHECK:       %[[WIDE:.+]] = arith.extf %[[NARROW]]
// CHECK:       arith.mulf %[[WIDE]], {{.*}}tile.dot_product
func.func @changed(%W: memref<8x512xi8>, %X: memref<512xf16>, %Y: memref<8xf32>) {
  tile.grid (%i) to (1) step (1) warps(4) {
    %bytes = tile.load %W : tensor<8x512xi8>
    %codes = arith.uitofp %bytes : tensor<8x512xi8> to tensor<8x512xf32>
    %zero = arith.constant dense<128.0> : tensor<8x512xf32>
    %w = arith.subf %codes, %zero : tensor<8x512xf32>
    %half = tile.load %X : tensor<512xf16>
    %x = arith.extf %half : tensor<512xf16> to tensor<512xf32>
    %xs = tile.broadcast %x dim(0) : tensor<8x512xf32>
    %products = arith.mulf %w, %xs fastmath<contract> : tensor<8x512xf32>
    %sums = tile.reduce add %products dim(1) : tensor<8xf32>
    tile.store %sums to %Y
  }
  return
}

// -----

// Squares share no factor, so half of each MMA would be wasted.
// CHECK-LABEL: @left_alone(
// CHECK-NOT:   tile.dot_product
func.func @left_alone(%X: memref<8x512xf16>, %Y: memref<8xf32>) {
  tile.grid (%i) to (1) step (1) warps(4) {
    %half = tile.load %X : tensor<8x512xf16>
    %x = arith.extf %half : tensor<8x512xf16> to tensor<8x512xf32>
    %squares = arith.mulf %x, %x fastmath<contract> : tensor<8x512xf32>
    %sums = tile.reduce add %squares dim(1) : tensor<8xf32>
    tile.store %sums to %Y
  }
  return
}
