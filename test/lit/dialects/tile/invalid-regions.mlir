// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @dynamic_shared() {
  // expected-error @+1 {{static, positive extents, but got ?x4xf32}}
  %s = tile.alloc : !tile.shared<?x4xf32>
  return
}

// -----

func.func @bit_buffer() {
  // expected-error @+1 {{integers or floats of 8 to 64 bits, but got i1}}
  %s = tile.alloc : !tile.shared<4xi1>
  return
}

// -----

func.func @huge_buffer() {
  // expected-error @+1 {{65536x65536xi8 does not fit in shared memory}}
  %s = tile.alloc : !tile.shared<65536x65536xi8>
  return
}

// -----

func.func @negative_offset() {
  // expected-error @+1 {{offset must not be negative, but got -8}}
  %s = tile.alloc offset(-8) : !tile.shared<4xi8>
  return
}

// -----

func.func @too_many_offsets(%s: !tile.shared<8x16xf32>, %g: memref<?x?xf32>) {
  // expected-error @+1 {{has 3 offsets, but memref<?x?xf32> has rank 2}}
  tile.copy %g[0, 0, 0] to %s
  return
}

// -----

func.func @too_few_sizes(%s: !tile.shared<8x16xf32>, %g: memref<?x?xf32>) {
  // expected-error @+1 {{has 2 offsets but 1 size}}
  tile.copy %g[0, 0][8] to %s
  return
}

// -----

func.func @narrow_offset(%s: !tile.shared<8x16xf32>, %g: memref<?x?xf32>, %i: i32) {
  // expected-error @+1 {{takes index values and integer literals, but got i32}}
  tile.copy %g[%i, 0] to %s
  return
}

// -----

func.func @missing_offset(%s: !tile.shared<8x16xf32>, %g: memref<?x?xf32>) {
  // expected-error @+1 {{expected a value or an integer}}
  tile.copy %g[0, ] to %s
  return
}

// -----

func.func @tensor_as_region(%s: !tile.shared<8x16xf32>, %t: tensor<8x16xf32>) {
  // expected-error @+1 {{must be a region of a global or shared or TMEM buffer, but got tensor<8x16xf32>}}
  tile.copy %t to %s
  return
}

// -----

func.func @offsets_on_tensor(%s: !tile.shared<8x16xf32>, %t: tensor<8x16xf32>) {
  // expected-error @+1 {{has offsets, but tensor<8x16xf32> is not a buffer}}
  tile.atomic_add %t[0] to %s
  return
}

// -----

func.func @two_corners(%s: !tile.shared<8x16xf32>, %g: memref<?x?xf32>) {
  // expected-error @+1 {{has a corner on both sides}}
  tile.copy %g[0, 0] to %s[0, 0]
  return
}

// -----

func.func @static_mismatch(%s: !tile.shared<8x16xf32>, %g: memref<?x?xf32>) {
  // expected-error @+1 {{cannot pair a source of 8x15 elements with a destination of 8x16}}
  tile.copy %g[0, 0][8, 15] to %s
  return
}

// -----

func.func @no_broadcast(%s: !tile.shared<8x16xf32>, %g: memref<?x?xf32>) {
  // expected-error @+1 {{cannot pair a source of 16 elements with a destination of 8x16}}
  tile.copy %g[0, 0][1, 16] to %s
  return
}

// -----

func.func @flat_corner(%s: !tile.shared<8x16xf32>, %g: memref<?xf32>) {
  // expected-error @+1 {{cannot lay 8x16 elements on a corner of memref<?xf32>}}
  tile.copy %g[0] to %s
  return
}

// -----

func.func @fill_past_the_end(%s: !tile.shared<8xi32>, %x: i32) {
  tile.fill %s[6][2] with %x
  // expected-error @+1 {{axis 0 has extent 8, but the region has offset 6 and size 6}}
  tile.fill %s[6][6] with %x
  return
}

// -----

func.func @corner_past_the_end(%s: !tile.shared<8x16xf32>, %g: memref<4x4xf32>) {
  tile.copy %g to %s[4, 12]
  // expected-error @+1 {{axis 1 has extent 16, but the region has offset 13 and size 4}}
  tile.copy %g to %s[4, 13]
  return
}

// -----

func.func @too_long_anywhere(%s: !tile.shared<8x16xf32>, %i: index, %x: f32) {
  // expected-error @+1 {{axis 0 has extent 8, but the region has size 9}}
  tile.fill %s[%i, 0][9, 16] with %x
  return
}

// -----

func.func @before_the_start(%s: !tile.shared<8x16xf32>, %x: f32) {
  // expected-error @+1 {{the region has offset -1 and size 1}}
  tile.fill %s[-1] with %x
  return
}

// -----

func.func @copy_to_integers(%s: !tile.shared<8x16xf32>, %g: memref<8x16xi32>) {
  // expected-error @+1 {{converts only between float types, but got f32 and i32}}
  tile.copy %s to %g
  return
}

// -----

func.func @copy_of_bits(%a: memref<8xi1>, %b: memref<8xi1>) {
  // expected-error @+1 {{moves integers or floats of 8 to 64 bits, but got i1}}
  tile.copy %a to %b
  return
}

// -----

func.func @fill_type(%s: !tile.shared<8x16xf32>, %x: f16) {
  // expected-error @+1 {{has f16 elements, but !tile.shared<8x16xf32> holds f32}}
  tile.fill %s with %x
  return
}

// -----

func.func @unswapped(%s: !tile.shared<8x16xf32>, %g: memref<8x16xf32>) {
  // expected-error @+1 {{turns 8x16 elements into 16x8, but the destination has 8x16}}
  tile.transpose %s to %g
  return
}

// -----

func.func @all_axes_reversed(%a: memref<2x4x8xf32>, %b: memref<8x4x2xf32>) {
  // expected-error @+1 {{turns 2x4x8 elements into 2x8x4, but the destination has 8x4x2}}
  tile.transpose %a to %b
  return
}

// -----

func.func @transposed_row(%a: memref<1x8xf32>, %b: memref<1x8xf32>) {
  // expected-error @+1 {{turns 1x8 elements into 8x1, but the destination has 1x8}}
  tile.transpose %a to %b
  return
}

// -----

func.func @transposed_vector(%a: memref<8xf32>, %b: memref<8xf32>) {
  // expected-error @+1 {{needs a buffer with at least 2 axes}}
  tile.transpose %a to %b
  return
}

// -----

func.func @load_shape(%s: !tile.shared<8x16xf32>) {
  // expected-error @+1 {{cannot pair a region of 8x16 elements with a tensor of 16x8}}
  %t = tile.load %s : tensor<16x8xf32>
  return
}

// -----

func.func @dynamic_tensor(%g: memref<?x?xf32>) {
  // expected-error @+1 {{must be a tensor with static, positive extents}}
  %t = tile.load %g : tensor<?x8xf32>
  return
}

// -----

func.func @store_type(%t: tensor<8x16xf32>, %g: memref<?x?xf16>) {
  // expected-error @+1 {{has f32 elements, but memref<?x?xf16> holds f16}}
  tile.store %t to %g[0, 0]
  return
}

// -----

func.func @atomic_on_tmem(%t: tensor<128x8xf32>, %m: !tmem.buffer<128x8xf32>) {
  // expected-error @+1 {{must be a region of a global or shared buffer}}
  tile.atomic_add %t to %m
  return
}

// -----

func.func @get_of_a_row(%s: !tile.shared<8x16xf32>) {
  // expected-error @+1 {{needs one index for each axis}}
  %x = tile.get %s[0] : f32
  return
}

// -----

func.func @gather_without_corner(%g: memref<?x?xf32>, %r: tensor<8xi32>) {
  // expected-error @+1 {{needs one offset for each axis}}
  %t = tile.gather %g rows(%r) : tensor<8x4xf32>
  return
}

// -----

func.func @copy_rows_by_a_matrix(%g: memref<?x?x?x?xf32>, %s: !tile.shared<8x4xf32>, %r: tensor<8x2xi32>) {
  // expected-error @+1 {{needs one integer for each of 8 rows, or 8x3 of them, but got tensor<8x2xi32>}}
  tile.copy_rows %g[0, 0, 0, 0] rows(%r) to %s
  return
}

// -----

func.func @gather_rows(%g: memref<?x?xf32>, %r: tensor<4xi32>) {
  // expected-error @+1 {{needs one integer for each of 8 rows, but got tensor<4xi32>}}
  %t = tile.gather %g[0, 0] rows(%r) : tensor<8x4xf32>
  return
}

// -----

func.func @gather_rank(%g: memref<?x?xf32>, %r: tensor<8xi32>) {
  // expected-error @+1 {{gives a tensor of rank 2}}
  %t = tile.gather %g[0, 0] rows(%r) : tensor<8xf32>
  return
}
