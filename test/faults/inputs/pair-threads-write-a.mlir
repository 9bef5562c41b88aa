func.func @f(%A: memref<256x64xbf16>, %B: memref<128x64xbf16>, %C: memref<256x128xf32>) {
  %false = arith.constant false
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  tile.grid (%m) to (256) step (128) warps(8) cluster(2) {
    %a = tile.alloc : !tile.shared<128x64xbf16>
    %b = tile.alloc : !tile.shared<64x64xbf16>
    %acc = tmem.alloc : !tmem.buffer<128x128xf32>
    %full = mbarrier.alloc count(2) cluster : !mbarrier.group<1>
    %done = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
    %even = arith.cmpi eq, %m, %c0 : index
    %n = arith.divui %m, %c2 : index
    tile.role warps(0 to 1) {
      scf.if %even {
        mbarrier.wait %full[0] parity(0)
        tcgen05.mma %a, %b, %acc transpose_b accumulate(%false) pair
        tcgen05.commit %done[0] pair multicast(3)
      }
    }
    tile.role warps(4 to 8) {
      %x = tile.load %A[%m, 0] : tensor<128x64xbf16>
      %y = tile.load %B[%n, 0] : tensor<64x64xbf16>
      tile.store %x to %a
      tile.store %y to %b
      mbarrier.arrive %full[0] remote(0)
      mbarrier.wait %done[0] parity(0)
      %sum = tmem.load %acc : tensor<128x128xf32>
      tile.store %sum to %C[%m, 0]
    }
  }
  return
}
