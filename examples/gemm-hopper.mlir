// C = A * B^T on Hopper, scheduled by hand. Clusters of two blocks walk over 256x256 tiles of C. Each block
// takes 128 rows, loads half of B and multicasts it to both. One warp loads; two warpgroups multiply, and
// store each tile from registers, a strip at a time, while the products of the next one run.
!matrix = memref<?x?xbf16>
!sum = tensor<128x256xf32>
!flight = !nvgpu.accumulator<128x256xf32>
!result = tensor<128x256xbf16>
!strip = tensor<128x64xbf16>
!staging = !tile.shared<2x128x64xbf16>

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

// The slot of step number %count in a ring of four, and how often the ring has been gone round.
func.func private @position(%count: i32) -> (index, i32) {
  %c4 = arith.constant 4 : i32
  %slot = arith.remui %count, %c4 : i32
  %wide = arith.index_cast %slot : i32 to index
  %lap = arith.divui %count, %c4 : i32
  return %wide, %lap : index, i32
}

// Both loaders write to a slot, so each warp frees it in both blocks.
func.func private @release(%empty: !mbarrier.group<4>, %count: i32) {
  %slot, %lap = func.call @position(%count) : (i32) -> (index, i32)
  mbarrier.arrive %empty[%slot] per(warp) remote(0)
  mbarrier.arrive %empty[%slot] per(warp) remote(1)
  return
}

// Sends strip %j of a tile off by TMA. The two staging buffers take turns, so one store is always under way.
func.func private @store(%strip: !strip, %j: index, %staging: !staging, %C: !matrix, %m: index, %n: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %buffer = arith.remui %j, %c2 : index
  %at = arith.muli %j, %c64 : index
  %left = arith.addi %n, %at : index
  // A TMA store must provably not start before its tensor.
  %row = arith.maxsi %m, %c0 : index
  %column = arith.maxsi %left, %c0 : index
  nvgpu.tma_store_wait pending(1) read
  tile.store %strip to %staging[%buffer]
  nvgpu.tma_store %staging[%buffer] to %C[%row, %column]
  nvgpu.tma_store_commit
  return
}

func.func @gemm_hopper(%A: !matrix {tile.align = 16}, %B: !matrix {tile.align = 16},
                       %C: !matrix {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %none = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %M, %N = tile.shape %C
  %unused, %K = tile.shape %A
  %whole = arith.ceildivui %K, %c64 : index
  %steps = arith.maxui %whole, %c1 : index
  %rows = arith.ceildivui %M, %c256 : index
  %columns = arith.ceildivui %N, %c256 : index
  %tiles = arith.muli %rows, %columns : index
  %sms = tile.multiprocessors : index
  %room = arith.ceildivui %sms, %c2 : index
  // No more clusters than it takes to finish in the same number of rounds.
  %needed = arith.ceildivui %tiles, %room : index
  %rounds = arith.maxui %needed, %c1 : index
  %pairs = arith.ceildivui %tiles, %rounds : index
  tile.grid (%half, %pair) to (256, %pairs) step (128, 1) warps(12) cluster(2) {
    %a = tile.alloc : !tile.shared<4x128x64xbf16>
    %b = tile.alloc : !tile.shared<4x256x64xbf16>
    %staging = tile.alloc : !staging
    %full = mbarrier.alloc count(1) cluster : !mbarrier.group<4>
    %empty = mbarrier.alloc count(16) cluster : !mbarrier.group<4>

    tile.role warps(0 to 1) registers(40) {
      %loaded = scf.for %tile = %pair to %tiles step %pairs iter_args(%start = %none) -> (i32) {
        %top, %n = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        %mine = arith.addi %n, %half : index
        %end = scf.for %i = %c0 to %steps step %c1 iter_args(%count = %start) -> (i32) {
          %slot, %lap = func.call @position(%count) : (i32) -> (index, i32)
          %other = arith.addi %lap, %one : i32
          %k = arith.muli %i, %c64 : index
          mbarrier.wait %empty[%slot] parity(%other)
          mbarrier.arrive %full[%slot] expect(49152)
          nvgpu.tma_load %A[%m, %k] to %a[%slot] signal %full[%slot]
          nvgpu.tma_load %B[%mine, %k] to %b[%slot, %half, 0][1, 128, 64] signal %full[%slot] multicast(3)
          %next = arith.addi %count, %one : i32
          scf.yield %next : i32
        }
        scf.yield %end : i32
      }
    }

    tile.role warps(4 to 12) registers(232) {
      %zero = arith.constant dense<0.0> : !sum
      %blank = arith.constant dense<0.0> : !strip
      %used, %last_m, %last_n, %last:4 = scf.for %tile = %pair to %tiles step %pairs
          iter_args(%start = %none, %old_m = %c0, %old_n = %c0, %p0 = %blank, %p1 = %blank, %p2 = %blank, %p3 = %blank)
          -> (i32, index, index, !strip, !strip, !strip, !strip) {
        %first, %first_lap = func.call @position(%start) : (i32) -> (index, i32)
        mbarrier.wait %full[%first] parity(%first_lap)
        %begun = nvgpu.wgmma %a[%first], %b[%first], %zero transpose_b : !flight
        %has_old = arith.cmpi ne, %tile, %pair : index

        // A strip of the previous tile, then two steps; after the last strip, all the steps that are left.
        %all, %newest, %spent:4 = scf.for %j = %c0 to %c4 step %c1
            iter_args(%so_far = %begun, %latest = %start, %s0 = %p0, %s1 = %p1, %s2 = %p2, %s3 = %p3)
            -> (!flight, i32, !strip, !strip, !strip, !strip) {
          scf.if %has_old {
            func.call @store(%s0, %j, %staging, %C, %old_m, %old_n) : (!strip, index, !staging, !matrix, index, index) -> ()
          }
          %twice = arith.muli %j, %c2 : index
          %from = arith.addi %twice, %c1 : index
          %after = arith.addi %twice, %c3 : index
          %soon = arith.minui %after, %steps : index
          %final = arith.cmpi eq, %j, %c3 : index
          %to = arith.select %final, %steps, %soon : index
          // Each step starts its product before it waits for the previous one and frees that one's slot.
          %more, %reached = scf.for %i = %from to %to step %c1
              iter_args(%acc = %so_far, %previous = %latest) -> (!flight, i32) {
            %count = arith.addi %previous, %one : i32
            %slot, %lap = func.call @position(%count) : (i32) -> (index, i32)
            mbarrier.wait %full[%slot] parity(%lap)
            %next = nvgpu.wgmma %a[%slot], %b[%slot], %acc transpose_b : !flight
            nvgpu.wgmma_wait pending(1)
            func.call @release(%empty, %previous) : (!mbarrier.group<4>, i32) -> ()
            scf.yield %next, %count : !flight, i32
          }
          scf.yield %more, %reached, %s1, %s2, %s3, %s3 : !flight, i32, !strip, !strip, !strip, !strip
        }
        %top, %n = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        %sum = nvgpu.wgmma_wait pending(0) %all : !sum
        func.call @release(%empty, %newest) : (!mbarrier.group<4>, i32) -> ()

        %out = arith.truncf %sum : !sum to !result
        %o0 = tile.slice %out[0, 0] : !strip
        %o1 = tile.slice %out[0, 64] : !strip
        %o2 = tile.slice %out[0, 128] : !strip
        %o3 = tile.slice %out[0, 192] : !strip
        %end = arith.addi %newest, %one : i32
        scf.yield %end, %m, %n, %o0, %o1, %o2, %o3 : i32, index, index, !strip, !strip, !strip, !strip
      } {tile.independent}
      func.call @store(%last#0, %c0, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      func.call @store(%last#1, %c1, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      func.call @store(%last#2, %c2, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      func.call @store(%last#3, %c3, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      nvgpu.tma_store_wait pending(0) read
    }
    // No block may leave while its peer still signals it. No data passes here, so nothing need be published.
    nvgpu.cluster_sync relaxed
  }
  return
}
