// RUN: tile-opt %s --tile-infer-layouts --tile-expand-exchanges --split-input-file --verify-diagnostics | FileCheck %s

// A product's result feeds the next product's A from the registers that it is already in.
// CHECK-LABEL: func.func @chained_products
// CHECK-NOT:     tile.alloc
// CHECK:         return
func.func @chained_products(%X: memref<64x64xf16>, %Y: memref<64x64xf32>) {
  tile.grid (%i) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %a = tile.load %X : tensor<64x64xf16>
    %b = tile.load %Y : tensor<64x64xf32>
    %w = arith.truncf %b : tensor<64x64xf32> to tensor<64x64xf16>
    %s = nvgpu.mma_sync %a, %w, %zero : tensor<64x64xf32>
    %p = arith.truncf %s : tensor<64x64xf32> to tensor<64x64xf16>
    %o = nvgpu.mma_sync %p, %w, %zero : tensor<64x64xf32>
    tile.store %o to %Y
  }
  return
}

// -----

// A row's maximum is carried round a loop and broadcast back with no exchange.
// CHECK-LABEL: func.func @carried_rows
// CHECK-NOT:     tile.alloc
// CHECK-NOT:     tile.convert_layout
// CHECK:         return
func.func @carried_rows(%X: memref<32x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c48 = arith.constant 48 : index
  tile.grid (%i) to (1) step (1) warps(4) {
    %low = arith.constant dense<0.0> : tensor<32xf32>
    %last = scf.for %k = %c0 to %n step %c48 iter_args(%peak = %low) -> (tensor<32xf32>) {
      %x = tile.load %X[0, %k] : tensor<32x48xf32>
      %own = tile.reduce max %x dim(1) : tensor<32xf32>
      %next = arith.maxnumf %peak, %own : tensor<32xf32>
      %wide = tile.broadcast %next dim(1) : tensor<32x48xf32>
      %y = arith.subf %x, %wide : tensor<32x48xf32>
      tile.store %y to %X[0, %k]
      scf.yield %next : tensor<32xf32>
    }
  }
  return
}

// -----

// A tensor that is needed both ways round is converted, once, before the loop.
// CHECK-LABEL: func.func @conversion_before_loop
// CHECK:         %[[SCRATCH:.+]] = tile.alloc
// CHECK:         tile.store %{{.+}} to %[[SCRATCH]]
// CHECK:         tile.load %[[SCRATCH]]
// CHECK:         scf.for
// CHECK-NOT:       tile.alloc
// CHECK:         return
func.func @conversion_before_loop(%X: memref<64x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (1) step (1) warps(4) {
    %x = tile.load %X : tensor<64x64xf32>
    %t = tile.permute %x by [1, 0] : tensor<64x64xf32>
    scf.for %k = %c0 to %n step %c1 {
      // expected-remark @+1 {{converting the layout of tensor<64x64xf32> goes through shared memory}}
      %sum = arith.addf %x, %t : tensor<64x64xf32>
      tile.atomic_add %sum to %X
    }
  }
  return
}

// -----

// CHECK-LABEL: func.func @long_row
// CHECK:         %[[PART:.+]] = tile.partial_reduce add %{{.+}} dim(0) : tensor<4xf32
// CHECK:         tile.store %[[PART]] to
// CHECK:         %[[ALL:.+]] = tile.load
// CHECK:         tile.reduce add %[[ALL]] dim(0)
func.func @long_row(%X: memref<1536xf32>, %Y: memref<1xf32>) {
  tile.grid (%i) to (1) step (1) warps(4) {
    %x = tile.load %X : tensor<1536xf32>
    %sum = tile.reduce add %x dim(0) : tensor<f32>
    tile.store %sum to %Y
  }
  return
}

// -----

// The widest swizzle that divides a row, unless the layout is pinned.
// CHECK-LABEL: func.func @shared_layouts
// CHECK:         64x64xf16, #tile.shared_layout<slab = 128>
// CHECK:         64x48xf16, #tile.shared_layout<slab = 32>
// CHECK:         64x229xf16, #tile.shared_layout<slab = 0>
// CHECK:         64x64xf16, #tile.shared_layout<slab = 16>
func.func @shared_layouts() {
  tile.grid (%i) to (1) step (1) warps(4) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    %b = tile.alloc : !tile.shared<64x48xf16>
    %c = tile.alloc : !tile.shared<64x229xf16>
    %d = tile.alloc : !tile.shared<64x64xf16, #tile.shared_layout<slab = 16>>
  }
  return
}

// -----

#one_warp = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @pinned_for_other_warps(%X: memref<32xf32>) {
  tile.grid (%i) to (1) step (1) warps(4) {
    // expected-error @+1 {{tensor<32xf32> has a layout for 1 warp, but 4 run this op}}
    %x = tile.load %X : tensor<32xf32, #one_warp>
  }
  return
}

// -----

#one_warp = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = []>
func.func @pinned_too_small(%X: memref<48xf32>) {
  tile.grid (%i) to (1) step (1) warps(1) {
    // expected-error @+1 {{tensor<48xf32> has a layout that covers only 32}}
    %x = tile.load %X : tensor<48xf32, #one_warp>
  }
  return
}

// -----

// expected-error @+1 {{axis 0 has a digit of stride 2 where stride 1 comes next}}
#gap = #tile.layout<rank = 1, register = [], lane = [(32, 0, 2)], warp = []>

// -----

func.func @too_many_registers(%X: memref<512x512xf32>) {
  tile.grid (%i) to (1) step (1) warps(1) {
    // expected-error @+1 {{gives each thread of 1 warp 8192 elements, above the limit of 2048}}
    %x = tile.load %X : tensor<512x512xf32>
  }
  return
}
