// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @inner_extent(%a: !tile.shared<64x32xf16>, %b: !tile.shared<32x16xf16>, %c: tensor<64x16xf32>) {
  // expected-error @+1 {{has K = 32 in A but K = 16 in B}}
  %d = tile.gemm %a, %b, %c transpose_b : tensor<64x16xf32>
  return
}

// -----

func.func @rows(%a: !tile.shared<64x32xf16>, %b: !tile.shared<32x16xf16>, %c: tensor<32x16xf32>) {
  // expected-error @+1 {{has M = 64 in A but M = 32 in the accumulator}}
  %d = tile.gemm %a, %b, %c : tensor<32x16xf32>
  return
}

// -----

func.func @columns(%a: !tile.shared<64x32xf16>, %b: !tile.shared<32x16xf16>, %c: tensor<64x8xf32>) {
  // expected-error @+1 {{has N = 16 in B but N = 8 in the accumulator}}
  %d = tile.gemm %a, %b, %c : tensor<64x8xf32>
  return
}

// -----

func.func @two_corners(%a: !tile.shared<64x32xf16>, %b: !tile.shared<32x16xf16>, %c: tensor<64x16xf32>) {
  %d = tile.gemm %a[0, 0], %b, %c : tensor<64x16xf32>
  // expected-error @+1 {{has two corners}}
  %e = tile.gemm %a[0, 0], %b[0, 0], %c : tensor<64x16xf32>
  return
}

// -----

func.func @run_time_size(%a: !tile.shared<64x32xf16>, %b: !tile.shared<32x16xf16>, %c: tensor<64x16xf32>, %k: index) {
  // expected-error @+1 {{needs A to have static, positive sizes, but its region is 64x?}}
  %d = tile.gemm %a[0, 0][64, %k], %b, %c : tensor<64x16xf32>
  return
}

// -----

func.func @whole_ring(%a: !tile.shared<2x64x32xf16>, %b: tensor<32x16xf16>, %c: tensor<64x16xf32>) {
  // expected-error @+1 {{needs A to be a matrix, but its region is 2x64x32}}
  %d = tile.gemm %a, %b, %c : tensor<64x16xf32>
  return
}

// -----

func.func @flat_accumulator(%a: !tile.shared<64x32xf16>, %b: !tile.shared<32x16xf16>, %c: tensor<64xf32>) {
  // expected-error @+1 {{needs the accumulator of rank 2}}
  %d = tile.gemm %a, %b, %c : tensor<64xf32>
  return
}

// -----

func.func @mixed_inputs(%a: tensor<64x32xf16>, %b: tensor<32x16xbf16>, %c: tensor<64x16xf32>) {
  // expected-error @+1 {{cannot multiply f16 by bf16 into f32}}
  %d = tile.gemm %a, %b, %c : tensor<64x16xf32>
  return
}

// -----

func.func @global_operand(%a: memref<64x32xf16>, %b: tensor<32x16xf16>, %c: tensor<64x16xf32>) {
  // expected-error @+1 {{must be a region of a shared buffer}}
  %d = tile.gemm %a, %b, %c : tensor<64x16xf32>
  return
}

// -----

func.func @reduce_axis(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{dim(2) is not an axis of tensor<8x16xf32>}}
  %r = tile.reduce add %t dim(2) : tensor<8xf32>
  return
}

// -----

func.func @argmax_type(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{gives tensor<8xi32>, but its type is tensor<8xf32>}}
  %r = tile.reduce argmax %t dim(1) : tensor<8xf32>
  return
}

// -----

func.func @scan_axis(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{dim(-1) is not an axis}}
  %r = tile.scan add %t dim(-1) : tensor<8x16xf32>
  return
}

// -----

func.func @broadcast_shape(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{gives tensor<8x8x16xf32>}}
  %r = tile.broadcast %t dim(0) : tensor<8x16x4xf32>
  return
}

// -----

func.func @splat_type(%x: f16) {
  // expected-error @+1 {{gives tensor<4xf16>}}
  %r = tile.splat %x : tensor<4xf32>
  return
}

// -----

func.func @float_iota() {
  // expected-error @+1 {{gives integers, but got f32}}
  %r = tile.iota dim(0) : tensor<4xf32>
  return
}

// -----

func.func @float_start(%x: f32) {
  // expected-error @+1 {{must be an index or an integer, but got f32}}
  %r = tile.iota dim(0) from %x : tensor<4xi32>
  return
}

// -----

func.func @slice_rank(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{slices a tensor of rank 2, but has 1 offset}}
  %r = tile.slice %t[0] : tensor<8x4xf32>
  return
}

// -----

func.func @slice_past_the_end(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{takes 4 elements from 13 on axis 1, which has extent 16}}
  %r = tile.slice %t[0, 13] : tensor<8x4xf32>
  return
}

// -----

func.func @concat_types(%t: tensor<8x16xf32>, %u: tensor<8x8xf32>) {
  // expected-error @+1 {{joins tensors that differ only on axis 0}}
  %r = tile.concat %t, %u dim(0) : tensor<16x16xf32>
  return
}

// -----

func.func @reshape_count(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{cannot reshape 128 elements into 100}}
  %r = tile.reshape %t : tensor<100xf32>
  return
}

// -----

func.func @repeated_axis(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{order [0, 0] must list each of 2 axes once}}
  %r = tile.permute %t by [0, 0] : tensor<8x8xf32>
  return
}

// -----

func.func @bitcast_remainder(%t: tensor<6xi8>) {
  // expected-error @+1 {{cannot divide the last axis of tensor<6xi8> into elements of i32}}
  %r = tile.bitcast %t : tensor<1xi32>
  return
}

// -----

func.func @bitcast_bits(%t: tensor<8xi1>) {
  // expected-error @+1 {{casts between integers and floats of 4 to 64 bits}}
  %r = tile.bitcast %t : tensor<1xi8>
  return
}

// -----

func.func @unpack_type(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{unpacks i8 tensors}}
  %r = tile.unpack signed %t : tensor<8x32xi8>
  return
}

// -----

func.func @convert_shape(%t: tensor<8x16xf32>) {
  // expected-error @+1 {{gives tensor<8x16xf32>}}
  %r = tile.convert_layout %t : tensor<16x8xf32>
  return
}

// -----

func.func @unsigned_maximum(%t: tensor<8xui8>) {
  // expected-error @+1 {{reads integers as signed, so it cannot take ui8; use i8 and arith.extui}}
  %m = tile.reduce max %t dim(0) : tensor<ui8>
  return
}
