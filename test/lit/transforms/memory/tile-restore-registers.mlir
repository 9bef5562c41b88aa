// RUN: tile-opt %s --split-input-file --target=sm_90a --tile-restore-registers | FileCheck %s

// Work follows the roles, so they hand their registers back.
// CHECK-LABEL: @changed(
// CHECK:       tile.sync
func.func @changed(%X: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(12) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    %z = arith.constant dense<2.000000e+00> : tensor<384xf32>
    tile.role warps(0 to 4) registers(232) {
      %x = arith.constant dense<1.000000e+00> : tensor<128xf32>
      tile.store %x to %X[0]
    }
    tile.role warps(4 to 8) registers(40) {
    }
    tile.store %z to %X[0]
  }
  return
}

// -----

// No role changed its registers.
// CHECK-LABEL: @left_alone(
// CHECK:       tile.grid
// CHECK:       tile.role
// CHECK:       tile.store
// CHECK-NOT:   tile.sync
func.func @left_alone(%X: memref<128xf32>) {
  tile.grid (%m) to (1) step (1) warps(8) attributes {tile.mma_warps = false, tile.pair = false, tile.ping_pong = false, tile.planned} {
    tile.role warps(0 to 4) {
      %x = arith.constant dense<1.000000e+00> : tensor<128xf32>
      tile.store %x to %X[0]
    }
  }
  return
}
