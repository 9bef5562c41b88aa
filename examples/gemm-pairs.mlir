// C = A * B^T on Blackwell, scheduled by hand. Pairs of blocks walk over 256x256 tiles of C. Each block loads
// its 128 rows of A and half of B, and the even one issues the products for both. Two accumulators fill
// TMEM, so that one tile is stored while the next is multiplied.
!sum = tensor<128x64xf32>
!strip = tensor<128x64xbf16>

// The origin of a 256x256 tile. Tiles run down bands of 8 rows, so that those in flight share operands in L2.
func.func private @origin(%tile: index, %rows: index, %columns: index) -> (index, index) {
  %c8 = arith.constant 8 : index
  %c256 = arith.constant 256 : index
  %per_band = arith.muli %columns, %c8 : index
  %band = arith.divui %tile, %per_band : index
  %within = arith.remui %tile, %per_band : index
  %top = arith.muli %band, %c8 : index
  %left = arith.subi %rows, %top : index
  %height = arith.minui %left, %c8 : index
  %down = arith.remui %within, %height : index
  %row = arith.addi %top, %down : index
  %column = arith.divui %within, %height : index
  %m = arith.muli %row, %c256 : index
  %n = arith.muli %column, %c256 : index
  return %m, %n : index, index
}

func.func @gemm_pairs(%A: memref<?x?xbf16> {tile.align = 16},
                      %B: memref<?x?xbf16> {tile.align = 16},
                      %C: memref<?x?xbf16> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %M, %N = tile.shape %C
  %unused, %K = tile.shape %A
  %whole = arith.ceildivui %K, %c64 : index
  %steps = arith.maxui %whole, %c1 : index
  %rows = arith.ceildivui %M, %c256 : index
  %columns = arith.ceildivui %N, %c256 : index
  %tiles = arith.muli %rows, %columns : index
  %sms = tile.multiprocessors : index
  %room = arith.ceildivui %sms, %c2 : index
  %pairs = arith.minui %room, %tiles : index
  tile.grid (%half, %pair) to (256, %pairs) step (128, 1) warps(8) cluster(2) {
    %a = tile.alloc : !tile.shared<6x128x64xbf16>
    %b = tile.alloc : !tile.shared<6x128x64xbf16>
    %staging = tile.alloc : !tile.shared<2x128x64xbf16>
    %acc = tmem.alloc : !tmem.buffer<2x128x256xf32>
    // The issuer waits on %full and %drained, so both blocks signal those in the even block.
    %full = mbarrier.alloc count(1) cluster : !mbarrier.group<6>
    %empty = mbarrier.alloc count(1) cluster : !mbarrier.group<6>
    %summed = mbarrier.alloc count(1) cluster : !mbarrier.group<2>
    %drained = mbarrier.alloc count(8) cluster : !mbarrier.group<2>
    %even = arith.cmpi eq, %half, %c0 : index

    tile.role warps(0 to 1) {
      scf.for %tile = %pair to %tiles step %pairs {
        %round = arith.divui %tile, %pairs : index
        %top, %left = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        %n = arith.addi %left, %half : index
        %start = arith.muli %round, %steps : index
        scf.for %i = %c0 to %steps step %c1 {
          %count = arith.addi %start, %i : index
          %slot = arith.remui %count, %c6 : index
          %lap = arith.divui %count, %c6 : index
          %other = arith.addi %lap, %c1 : index
          %k = arith.muli %i, %c64 : index
          mbarrier.wait %empty[%slot] parity(%other)
          scf.if %even {
            mbarrier.arrive %full[%slot] expect(65536)
          }
          nvgpu.tma_load %A[%m, %k] to %a[%slot] signal %full[%slot] pair
          nvgpu.tma_load %B[%n, %k] to %b[%slot] signal %full[%slot] pair
        }
      }
    }

    tile.role warps(1 to 2) {
      scf.if %even {
        scf.for %tile = %pair to %tiles step %pairs {
          %round = arith.divui %tile, %pairs : index
          %side = arith.remui %round, %c2 : index
          %uses = arith.divui %round, %c2 : index
          %other = arith.addi %uses, %c1 : index
          %start = arith.muli %round, %steps : index
          mbarrier.wait %drained[%side] parity(%other)
          scf.for %i = %c0 to %steps step %c1 {
            %count = arith.addi %start, %i : index
            %slot = arith.remui %count, %c6 : index
            %lap = arith.divui %count, %c6 : index
            %later = arith.cmpi ne, %i, %c0 : index
            mbarrier.wait %full[%slot] parity(%lap)
            tcgen05.mma %a[%slot], %b[%slot], %acc[%side] transpose_b accumulate(%later) pair
            tcgen05.commit %empty[%slot] pair multicast(3)
          }
          tcgen05.commit %summed[%side] pair multicast(3)
        }
      }
    }

    tile.role warps(4 to 8) {
      scf.for %tile = %pair to %tiles step %pairs {
        %round = arith.divui %tile, %pairs : index
        %top, %left = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        %side = arith.remui %round, %c2 : index
        %uses = arith.divui %round, %c2 : index
        mbarrier.wait %summed[%side] parity(%uses)
        scf.for %j = %c0 to %c4 step %c1 {
          %at = arith.muli %j, %c64 : index
          %n = arith.addi %left, %at : index
          %buffer = arith.remui %j, %c2 : index
          %sum = tmem.load %acc[%side, 0, %at] : !sum
          %strip = arith.truncf %sum : !sum to !strip
          nvgpu.tma_store_wait pending(1) read
          tile.store %strip to %staging[%buffer]
          nvgpu.tma_store %staging[%buffer] to %C[%m, %n]
          nvgpu.tma_store_commit
        }
        mbarrier.arrive %drained[%side] per(warp) remote(0)
      } {tile.independent}
      nvgpu.tma_store_wait pending(0) read
    }
  }
  return
}
