// RUN: tile-opt %s %{warp} --pass-pipeline='tile-to-llvm{target=sm_90a lower=false}' | FileCheck %s
// RUN: tile-run %s %{warp} --pass-pipeline='tile-to-llvm{target=sm_90a}' --target=sm_90a --check
// RUN: tile-run %s %{warp} --target=sm_80 --check

// CHECK:      tile.store
// CHECK:      tile.sync
// CHECK-NEXT: warp.histogram
// CHECK-NEXT: tile.sync
// CHECK-NEXT: tile.load
func.func @histogram(%Counts: memref<2x16xi32>) {
  tile.grid (%m) to (2) step (1) warps(4) {
    %bins = tile.alloc : !tile.shared<16xi32>
    %zero = arith.constant dense<0> : tensor<16xi32>
    %three = arith.constant dense<3> : tensor<64xi32>
    // Fewer keys than threads, repeated ones, and some on each side of the bins.
    %position = tile.iota dim(0) : tensor<64xi32>
    %third = arith.divsi %position, %three : tensor<64xi32>
    %keys = arith.subi %third, %three : tensor<64xi32>
    tile.store %zero to %bins
    warp.histogram %keys into %bins
    %counts = tile.load %bins : tensor<16xi32>
    tile.store %counts to %Counts[%m, 0]
  }
  return
}
