// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-insert-syncs | FileCheck %s

// The load reads what other warps stored.
// CHECK-LABEL: @changed(
// CHECK:       tile.sync
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = [(2, 0, 32)]>
func.func @changed(%X: memref<64xf32>) {
  tile.grid (%m) to (1) step (1) warps(2) attributes {shared_bytes = 256 : i64, tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %s = tile.alloc offset(0) : !tile.shared<64xf32, #tile.shared_layout<slab = 0>>
    %x = tile.load %X[0] : tensor<64xf32, #layout>
    tile.store %x to %s
    %y = tile.load %s[1] : tensor<16xf32, #layout>
    tile.store %y to %X[0]
  }
  return
}

// -----

// There is no grid.
// CHECK-LABEL: @left_alone(
// CHECK:       arith.addi
// CHECK-NOT:   tile.sync
func.func @left_alone(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}

// -----

// Only the iterations that fill pay for the barriers around the fill.
// CHECK-LABEL: @patched(
// CHECK:       scf.for
// CHECK-NOT:   tile.sync
// CHECK:       scf.if
// CHECK-NEXT:  tile.sync
// CHECK-NEXT:  tile.fill
// CHECK-NEXT:  tile.sync
// CHECK-NEXT:  }
// CHECK-NOT:   tile.sync
#layout = #tile.layout<rank = 1, register = [], lane = [(32, 0, 1)], warp = [(4, 0, 32)]>
func.func @patched(%Y: memref<?xf32>, %n: index, %last: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (1) step (1) warps(4) attributes {tile.planned} {
    %s = tile.alloc offset(0) : !tile.shared<128xf32, #tile.shared_layout<slab = 0>>
    %zero = arith.constant 0.0 : f32
    %none = arith.constant dense<0.0> : tensor<128xf32, #layout>
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%before = %none) -> (tensor<128xf32, #layout>) {
      %isLast = arith.cmpi eq, %k, %last : index
      scf.if %isLast {
        tile.fill %s[%k][8] with %zero
      }
      %x = tile.load %s : tensor<128xf32, #layout>
      %next = arith.addf %before, %x : tensor<128xf32, #layout>
      scf.yield %next : tensor<128xf32, #layout>
    }
    tile.store %sum to %Y[0]
  }
  return
}
