func.func @f(%A: memref<128x64xbf16>, %B: memref<128x64xbf16>, %C: memref<128x128xf32>) {
  %false = arith.constant false
  tile.grid (%m) to (128) step (128) warps(8) {
    %a = tile.alloc : !tile.shared<128x64xbf16>
    %b = tile.alloc : !tile.shared<128x64xbf16>
    %at = tmem.alloc : !tmem.buffer<128x64xbf16>
    %acc = tmem.alloc : !tmem.buffer<128x128xf32>
    %copied = mbarrier.alloc count(1) : !mbarrier.group<1>
    %over = mbarrier.alloc count(1) : !mbarrier.group<1>
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    tile.copy %A to %a
    tile.copy %B to %b
    tile.role warps(1 to 2) {
      tcgen05.cp %a to %at
      mbarrier.arrive %copied[0]
      tcgen05.commit %over[0]
      mbarrier.wait %over[0] parity(0)
    }
    tile.role warps(2 to 3) {
      mbarrier.wait %copied[0] parity(0)
      tcgen05.mma %at, %b, %acc transpose_b accumulate(%false)
      tcgen05.commit %done[0]
    }
    tile.role warps(4 to 8) {
      mbarrier.wait %done[0] parity(0)
      %sum = tmem.load %acc : tensor<128x128xf32>
      tile.store %sum to %C[%m, 0]
    }
  }
  return
}
