// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<16x32xf16>, %s: tensor<16x3xf32>, %c: tensor<16x16xf32>) {
  // expected-error @+1 {{needs a matrix of scales whose extents divide 16x32, with K last, but has 16x3}}
  %d = tile.gemm %a, %a, %c transpose_b scale_a(%s) : tensor<16x16xf32>
  return
}

// -----

func.func @f(%a: tensor<16x32xf16>, %s: tensor<16x4xf32>, %c: tensor<16x16xf32>) {
  // expected-error @+1 {{has 64 interleaved scales for 16 rows, which are not whole blocks of 128x4}}
  %d = tile.gemm %a, %a, %c transpose_b scale_b(%s) interleaved : tensor<16x16xf32>
  return
}

// -----

func.func @f(%a: tensor<16x16xi8>, %c: tensor<16x16xf32>) {
  // expected-error @+1 {{needs the K of a packed operand contiguous}}
  %d = tile.gemm %a, %a, %c packed_a packed_b : tensor<16x16xf32>
  return
}

// -----

func.func @f(%a: tensor<16x16xf16>, %b: tensor<32x16xf16>, %e: tensor<16x4xi8>, %c: tensor<16x16xf32>) {
  // expected-error @+1 {{needs metadata of 16x2xi16, four bits for each four values of k, but has 16x4xi8}}
  %d = tile.gemm %a, %b, %c sparse(%e) : tensor<16x16xf32>
  return
}

// -----

func.func @f(%a: tensor<16x16xf16>, %e: tensor<16x2xi16>, %c: tensor<16x16xf32>) {
  // expected-error @+1 {{has K = 32 in A but K = 16 in B}}
  %d = tile.gemm %a, %a, %c sparse(%e) : tensor<16x16xf32>
  return
}

// -----

func.func @batches_differ(%a: tensor<2x16x16xf16>, %c: tensor<3x16x16xf32>) {
  // expected-error @+1 {{has a batch of 3, so A needs three literal extents that start with it}}
  %d = tile.gemm %a, %a, %c : tensor<3x16x16xf32>
  return
}

// -----

// The generic form needs no sizes for the optional operands at an op's end.
func.func @short_sizes(%a: tensor<16x16xf16>, %c: tensor<16x16xf32>) {
  %d = "tile.gemm"(%a, %a, %c) <{operandSegmentSizes = array<i32: 1, 1, 1>}> : (tensor<16x16xf16>, tensor<16x16xf16>, tensor<16x16xf32>) -> tensor<16x16xf32>
  %e = "nvgpu.mma_sync"(%a, %a, %d) : (tensor<16x16xf16>, tensor<16x16xf16>, tensor<16x16xf32>) -> tensor<16x16xf32>
  return
}
