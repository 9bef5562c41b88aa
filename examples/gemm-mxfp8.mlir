// C = A * B^T on Blackwell for K > 0, in MXFP8: each 32 values of k in a row share a scale, 2^(byte - 127).
// The scales come in the order that tensor cores read: for each 128 rows and 128 values of k, a block of 512
// bytes, with the scale of row i and span j at byte 16*(i%32) + 4*(i/32) + j.
!matrix = memref<?x?xf8E4M3FN>
!scales = memref<?x?x512xi8>

func.func @gemm_mxfp8(%A: !matrix {tile.align = 16}, %A_scales: !scales,
                      %B: !matrix {tile.align = 16}, %B_scales: !scales,
                      %C: memref<?x?xbf16> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c128 = arith.constant 128 : index
  %M, %N = tile.shape %C
  %rows, %K = tile.shape %A
  %steps = arith.ceildivui %K, %c128 : index
  tile.grid (%m, %n) to (%M, %N) step (128, 128) warps(8) {
    %a = tile.alloc : !tile.shared<4x128x128xf8E4M3FN>
    %b = tile.alloc : !tile.shared<4x128x128xf8E4M3FN>
    %a_blocks = tile.alloc : !tile.shared<4x512xi8>
    %b_blocks = tile.alloc : !tile.shared<4x512xi8>
    %acc = tmem.alloc : !tmem.buffer<128x128xf32>
    // Each slot of the ring has its own scales, so a copy never overwrites those of a running product.
    %a_scales = tmem.alloc : !tmem.buffer<4x128x4xi8, scales>
    %b_scales = tmem.alloc : !tmem.buffer<4x128x4xi8, scales>
    %full = mbarrier.alloc count(1) : !mbarrier.group<4>
    %empty = mbarrier.alloc count(1) : !mbarrier.group<4>
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>

    tile.role warps(0 to 1) {
      %a_row = arith.divui %m, %c128 : index
      %b_row = arith.divui %n, %c128 : index
      scf.for %i = %c0 to %steps step %c1 {
        %slot = arith.remui %i, %c4 : index
        %lap = arith.divui %i, %c4 : index
        %other = arith.addi %lap, %c1 : index
        %k = arith.muli %i, %c128 : index
        mbarrier.wait %empty[%slot] parity(%other)
        mbarrier.arrive %full[%slot] expect(33792)
        nvgpu.tma_load %A[%m, %k] to %a[%slot] signal %full[%slot]
        nvgpu.tma_load %B[%n, %k] to %b[%slot] signal %full[%slot]
        nvgpu.tma_load %A_scales[%a_row, %i] to %a_blocks[%slot] signal %full[%slot]
        nvgpu.tma_load %B_scales[%b_row, %i] to %b_blocks[%slot] signal %full[%slot]
      }
    }
    tile.role warps(1 to 2) {
      scf.for %i = %c0 to %steps step %c1 {
        %slot = arith.remui %i, %c4 : index
        %lap = arith.divui %i, %c4 : index
        %later = arith.cmpi ne, %i, %c0 : index
        mbarrier.wait %full[%slot] parity(%lap)
        tcgen05.cp %a_blocks[%slot] to %a_scales[%slot]
        tcgen05.cp %b_blocks[%slot] to %b_scales[%slot]
        tcgen05.mma %a[%slot], %b[%slot], %acc transpose_b accumulate(%later)
            scales(%a_scales[%slot], %b_scales[%slot])
        tcgen05.commit %empty[%slot]
      }
      tcgen05.commit %done[0]
    }
    tile.role warps(4 to 8) {
      mbarrier.wait %done[0] parity(0)
      %sum = tmem.load %acc : tensor<128x128xf32>
      %out = arith.truncf %sum : tensor<128x128xf32> to tensor<128x128xbf16>
      tile.store %out to %C[%m, %n]
    }
  }
  return
}
