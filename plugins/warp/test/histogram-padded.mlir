// RUN: tile-run %s %{warp} --target=sm_80 --check

// The layout pads these keys. The padding would fall into the last bins.
func.func @padded(%Counts: memref<32xi32>) {
  tile.grid (%m) to (1) step (1) warps(4) {
    %bins = tile.alloc : !tile.shared<32xi32>
    %zero = arith.constant dense<0> : tensor<32xi32>
    %seven = arith.constant dense<7> : tensor<131xi32>
    %position = tile.iota dim(0) : tensor<131xi32>
    %keys = arith.divsi %position, %seven : tensor<131xi32>
    tile.store %zero to %bins
    warp.histogram %keys into %bins
    %counts = tile.load %bins : tensor<32xi32>
    tile.store %counts to %Counts[0]
  }
  return
}
