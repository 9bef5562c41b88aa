// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @count() {
  // expected-error @+1 {{count must be 1 to 1048575, but got 0}}
  %g = mbarrier.alloc count(0) : !mbarrier.group<2>
  return
}

// -----

func.func @slot(%g: !mbarrier.group<2>) {
  // expected-error @+1 {{names barrier 2, but !mbarrier.group<2> has barriers 0 to 1}}
  mbarrier.wait %g[2] parity(0)
  return
}

// -----

func.func @remote_on_block_barrier() {
  tile.grid (%i) to (2) step (1) warps(1) cluster(2) {
    %g = mbarrier.alloc count(1) : !mbarrier.group<1>
    // expected-error @+1 {{must be marked 'cluster'}}
    mbarrier.arrive %g[0] remote(1)
  }
  return
}

// -----

func.func @rank() {
  tile.grid (%i) to (2) step (1) warps(1) cluster(2) {
    %g = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
    // expected-error @+1 {{names rank 2, but the grid has cluster(2)}}
    mbarrier.arrive %g[0] remote(2)
  }
  return
}

// -----

func.func @partial_warpgroup(%g: !mbarrier.group<1>) {
  tile.grid (%i) to (1) step (1) warps(6) {
    // expected-error @+1 {{warps(0 to 6) are not whole warpgroups}}
    mbarrier.arrive %g[0] per(warpgroup)
  }
  return
}

// -----

func.func @barrier_id() {
  %id = arith.constant 16 : i32
  // expected-error @+1 {{id must be 0 to 15, but got 16}}
  named_barrier.sync %id threads(64)
  return
}

// -----

func.func @partial_warp() {
  // expected-error @+1 {{a positive multiple of 32, but got 48}}
  named_barrier.arrive 1 threads(48)
  return
}

// -----

func.func @more_threads_than_the_block() {
  tile.grid (%i) to (1) step (1) warps(2) {
    // expected-error @+1 {{waits for 96 threads, but the block has 64}}
    named_barrier.sync 1 threads(96)
  }
  return
}

// -----

func.func @tma_converts(%A: memref<64x64xf32>, %a: !tile.shared<64x64xf16>, %g: !mbarrier.group<1>) {
  // expected-error @+1 {{cannot convert, but copies f32 to f16}}
  nvgpu.tma_load %A to %a signal %g[0]
  return
}

// -----

func.func @tma_run_time_size(%A: memref<?xf32>, %a: !tile.shared<64xf32>, %n: index) {
  // expected-error @+1 {{needs static, positive sizes}}
  nvgpu.tma_store %a to %A[0][%n]
  return
}

// -----

func.func @multicast_alone(%A: memref<64xf32>, %a: !tile.shared<64xf32>, %g: !mbarrier.group<1>) {
  tile.grid (%i) to (1) step (1) warps(1) {
    // expected-error @+1 {{needs a cluster(N) of 2 or more blocks}}
    nvgpu.tma_load %A to %a signal %g[0] multicast(3)
  }
  return
}

// -----

func.func @cluster_sync_in_role() {
  tile.grid (%i) to (2) step (1) warps(2) cluster(2) {
    tile.role warps(0 to 1) {
      // expected-error @+1 {{needs all the warps of the block}}
      nvgpu.cluster_sync
    }
  }
  return
}

// -----

func.func @used_twice(%a: !tile.shared<64x64xf16>, %c: tensor<64x64xf32>) {
  // expected-error @+1 {{has an accumulator in flight that is used twice}}
  %f = nvgpu.wgmma %a, %a, %c : !nvgpu.accumulator<64x64xf32>
  %g = nvgpu.wgmma %a, %a, %f : !nvgpu.accumulator<64x64xf32>
  %x, %y = nvgpu.wgmma_wait pending(0) %f, %g : tensor<64x64xf32>, tensor<64x64xf32>
  return
}

// -----

func.func @used_by_each_iteration(%a: !tile.shared<64x64xf16>, %c: tensor<64x64xf32>, %n: index) {
  // expected-error @+1 {{carry it in iter_args}}
  %f = nvgpu.wgmma_begin %c : !nvgpu.accumulator<64x64xf32>
  scf.for %i = %n to %n step %n {
    %g = nvgpu.wgmma %a, %a, %f : !nvgpu.accumulator<64x64xf32>
  }
  return
}

// -----

func.func @one_use_on_each_path(%a: !tile.shared<64x64xf16>, %c: tensor<64x64xf32>, %more: i1) {
  %f = nvgpu.wgmma %a, %a, %c : !nvgpu.accumulator<64x64xf32>
  %g = scf.if %more -> (!nvgpu.accumulator<64x64xf32>) {
    %next = nvgpu.wgmma %a, %a, %f : !nvgpu.accumulator<64x64xf32>
    scf.yield %next : !nvgpu.accumulator<64x64xf32>
  } else {
    scf.yield %f : !nvgpu.accumulator<64x64xf32>
  }
  %x = nvgpu.wgmma_wait pending(0) %g : tensor<64x64xf32>
  return
}

// -----

func.func @mixed_inputs(%a: !tile.shared<64x64xf16>, %b: !tile.shared<64x64xbf16>, %c: tensor<64x64xf32>) {
  // expected-error @+1 {{cannot multiply f16 by bf16 into f32}}
  %f = nvgpu.wgmma %a, %b, %c : !nvgpu.accumulator<64x64xf32>
  return
}

// -----

// expected-error @+1 {{rows must be a multiple of 64, but got 96x64xf32}}
func.func @rows(%d: !tmem.buffer<96x64xf32>) {
  return
}

// -----

func.func @pair_takes_half_of_b(%a: !tile.shared<128x64xf16>, %d: !tmem.buffer<128x128xf32>, %p: i1) {
  // expected-error @+1 {{of which each block of a pair holds half}}
  tcgen05.mma %a, %a, %d transpose_b accumulate(%p) pair
  return
}

// -----

func.func @packed_accumulator(%a: !tile.shared<128x64xf16>, %d: !tmem.buffer<128x128xf16>, %p: i1) {
  // expected-error @+1 {{keeps an f16 accumulator in an 'unpacked' buffer, but D is in !tmem.buffer<128x128xf16>}}
  tcgen05.mma %a, %a, %d transpose_b accumulate(%p)
  return
}

// -----

func.func @unpacked_a(%a: !tmem.buffer<128x64xf16, unpacked>, %b: !tile.shared<128x64xf16>,
                      %d: !tmem.buffer<128x128xf32>, %p: i1) {
  // expected-error @+1 {{cannot take A from !tmem.buffer<128x64xf16, unpacked>}}
  tcgen05.mma %a, %b, %d transpose_b accumulate(%p)
  return
}

// -----

func.func @copy_to_unpacked(%a: !tile.shared<128x64xf16>, %d: !tmem.buffer<128x64xf16, unpacked>) {
  // expected-error @+1 {{cannot unpack, but copies to !tmem.buffer<128x64xf16, unpacked>}}
  tcgen05.cp %a to %d
  return
}

// -----

func.func @too_few_scales(%a: !tile.shared<128x256xf8E4M3FN>, %d: !tmem.buffer<128x128xf32>,
                          %s: !tmem.buffer<128x4xi8, scales>, %p: i1) {
  // expected-error @+1 {{needs 128x8 scales, one for each 32 values of k, but has 128x4}}
  tcgen05.mma %a, %a, %d transpose_b accumulate(%p) scales(%s, %s)
  return
}

// -----

func.func @scale_bytes(%from: !tile.shared<256xi8>, %s: !tmem.buffer<128x4xi8, scales>) {
  // expected-error @+1 {{copies 256 bytes to 512 scales}}
  tcgen05.cp %from to %s
  return
}
