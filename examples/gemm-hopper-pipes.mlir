// gemm-hopper.mlir with a pipe in place of its mbarriers: the same schedule, with no count, slot or parity to work out.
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

func.func @gemm_hopper_pipes(%A: !matrix {tile.align = 16}, %B: !matrix {tile.align = 16},
                             %C: !matrix {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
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
  // No more clusters than it takes to finish in the same number of rounds.
  %needed = arith.ceildivui %tiles, %room : index
  %rounds = arith.maxui %needed, %c1 : index
  %pairs = arith.ceildivui %tiles, %rounds : index
  tile.grid (%half, %pair) to (256, %pairs) step (128, 1) warps(12) cluster(2) {
    %a = tile.alloc : !tile.shared<4x128x64xbf16>
    %b = tile.alloc : !tile.shared<4x256x64xbf16>
    %staging = tile.alloc : !staging
    %ab = pipe.create : !pipe.ring<4>

    tile.role warps(0 to 1) registers(40) {
      scf.for %tile = %pair to %tiles step %pairs {
        %top, %n = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        scf.for %i = %c0 to %steps step %c1 {
          %k = arith.muli %i, %c64 : index
          %slot = pipe.acquire %ab
          pipe.copy %A[%m, %k] to %a[%slot] via %ab
          pipe.copy %B[%n, %k] to %b[%slot] via %ab multicast
          pipe.commit %ab
        }
      }
    }

    tile.role warps(4 to 12) registers(232) {
      %zero = arith.constant dense<0.0> : !sum
      %blank = arith.constant dense<0.0> : !strip
      %last_m, %last_n, %last:4 = scf.for %tile = %pair to %tiles step %pairs
          iter_args(%old_m = %c0, %old_n = %c0, %p0 = %blank, %p1 = %blank, %p2 = %blank, %p3 = %blank)
          -> (index, index, !strip, !strip, !strip, !strip) {
        %first = pipe.wait %ab
        %begun = nvgpu.wgmma %a[%first], %b[%first], %zero transpose_b : !flight
        %has_old = arith.cmpi ne, %tile, %pair : index

        // A strip of the previous tile, then two steps; after the last strip, all the steps that are left.
        %all, %newest, %spent:4 = scf.for %j = %c0 to %c4 step %c1
            iter_args(%so_far = %begun, %latest = %first, %s0 = %p0, %s1 = %p1, %s2 = %p2, %s3 = %p3)
            -> (!flight, index, !strip, !strip, !strip, !strip) {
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
              iter_args(%acc = %so_far, %previous = %latest) -> (!flight, index) {
            %slot = pipe.wait %ab
            %next = nvgpu.wgmma %a[%slot], %b[%slot], %acc transpose_b : !flight
            nvgpu.wgmma_wait pending(1)
            pipe.release %ab[%previous]
            scf.yield %next, %slot : !flight, index
          }
          scf.yield %more, %reached, %s1, %s2, %s3, %s3 : !flight, index, !strip, !strip, !strip, !strip
        }
        %top, %n = func.call @origin(%tile, %rows, %columns) : (index, index, index) -> (index, index)
        %m = arith.addi %top, %half : index
        %sum = nvgpu.wgmma_wait pending(0) %all : !sum
        pipe.release %ab[%newest]

        %out = arith.truncf %sum : !sum to !result
        %o0 = tile.slice %out[0, 0] : !strip
        %o1 = tile.slice %out[0, 64] : !strip
        %o2 = tile.slice %out[0, 128] : !strip
        %o3 = tile.slice %out[0, 192] : !strip
        scf.yield %m, %n, %o0, %o1, %o2, %o3 : index, index, !strip, !strip, !strip, !strip
      } {tile.independent}
      func.call @store(%last#0, %c0, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      func.call @store(%last#1, %c1, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      func.call @store(%last#2, %c2, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      func.call @store(%last#3, %c3, %staging, %C, %last_m, %last_n) : (!strip, index, !staging, !matrix, index, index) -> ()
      nvgpu.tma_store_wait pending(0) read
    }
  }
  return
}
