// gemm-pairs.mlir with pipes in place of its mbarriers: one for the operands, and one for the two accumulators.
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

func.func @gemm_pairs_pipes(%A: memref<?x?xbf16> {tile.align = 16},
                            %B: memref<?x?xbf16> {tile.align = 16},
                            %C: memref<?x?xbf16> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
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
    %ab = pipe.create pair : !pipe.ring<6>
    %sums = pipe.create pair : !pipe.ring<2>
    %even = arith.cmpi eq, %half, %c0 : index

    tile.role warps(0 to 1) {
      scf.for %tile = %pair to %tiles step %pairs {
        %top, %left = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        %n = arith.addi %left, %half : index
        scf.for %i = %c0 to %steps step %c1 {
          %k = arith.muli %i, %c64 : index
          %slot = pipe.acquire %ab
          pipe.copy %A[%m, %k] to %a[%slot] via %ab
          pipe.copy %B[%n, %k] to %b[%slot] via %ab
          pipe.commit %ab
        }
      }
    }

    tile.role warps(1 to 2) {
      scf.if %even {
        scf.for %tile = %pair to %tiles step %pairs {
          %side = pipe.acquire %sums
          scf.for %i = %c0 to %steps step %c1 {
            %later = arith.cmpi ne, %i, %c0 : index
            %slot = pipe.wait %ab
            tcgen05.mma %a[%slot], %b[%slot], %acc[%side] transpose_b accumulate(%later) pair
            pipe.release %ab[%slot] after(mma)
          }
          pipe.commit %sums after(mma)
        }
      }
    }

    tile.role warps(4 to 8) {
      scf.for %tile = %pair to %tiles step %pairs {
        %top, %left = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        %side = pipe.wait %sums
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
        pipe.release %sums[%side]
      } {tile.independent}
      nvgpu.tma_store_wait pending(0) read
    }
  }
  return
}
