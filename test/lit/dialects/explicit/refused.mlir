// Valid ops that the hardware cannot serve.
// RUN: tile-opt %s --target=sm_90a --split-input-file --verify-diagnostics

func.func @unaligned_column(%A: memref<64x128xf16>, %k: index) {
  tile.grid (%i) to (1) step (1) warps(1) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    %g = mbarrier.alloc count(1) : !mbarrier.group<1>
    // expected-error @+1 {{the offset of the global region on axis 1 is not provably a multiple of 8}}
    nvgpu.tma_load %A[0, %k] to %a signal %g[0]
  }
  return
}

// -----

func.func @unaligned_rows(%A: memref<?x?xf16>) {
  tile.grid (%i) to (1) step (1) warps(1) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    %g = mbarrier.alloc count(1) : !mbarrier.group<1>
    // expected-error @+1 {{is known to have only 2; see tile.align}}
    nvgpu.tma_load %A[0, 0] to %a signal %g[0]
  }
  return
}

// -----

func.func @negative_store(%A: memref<64x64xf16>, %row: index) {
  tile.grid (%i) to (1) step (1) warps(1) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    // expected-error @+1 {{the offset on axis 0 may be negative}}
    nvgpu.tma_store %a to %A[%row, 0]
  }
  return
}

// -----

func.func @ragged_tail(%A: memref<63xf32>) {
  tile.grid (%i) to (1) step (1) warps(1) {
    %a = tile.alloc : !tile.shared<64xf32>
    // expected-error @+1 {{to be a multiple of 16 bytes long}}
    nvgpu.tma_store %a to %A[0]
  }
  return
}

// -----

func.func @end_of_k() {
  tile.grid (%i) to (1) step (1) warps(4) {
    %a = tile.alloc : !tile.shared<64x24xf16>
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    // expected-error @+1 {{needs K to be a multiple of 16 for f16, but it is 24}}
    %f = nvgpu.wgmma %a, %a, %zero transpose_b : !nvgpu.accumulator<64x64xf32>
    %d = nvgpu.wgmma_wait pending(0) %f : tensor<64x64xf32>
  }
  return
}

// -----

func.func @straddling_role() {
  tile.grid (%i) to (1) step (1) warps(5) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    tile.role warps(1 to 5) {
      %zero = arith.constant dense<0.0> : tensor<64x64xf32>
      // expected-error @+1 {{the role starts at warp 1}}
      %f = nvgpu.wgmma %a, %a, %zero : !nvgpu.accumulator<64x64xf32>
      %d = nvgpu.wgmma_wait pending(0) %f : tensor<64x64xf32>
    }
  }
  return
}

// -----

func.func @read_too_early() {
  tile.grid (%i) to (1) step (1) warps(4) {
    %a = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %f = nvgpu.wgmma %a, %a, %zero : !nvgpu.accumulator<64x64xf32>
    // expected-error @+1 {{gives the result of an MMA that pending(1) leaves running}}
    %d = nvgpu.wgmma_wait pending(1) %f : tensor<64x64xf32>
  }
  return
}

// -----

func.func @registers_reloaded(%A: memref<?x64x64xf16>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %b = tile.alloc : !tile.shared<64x64xf16>
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %f = nvgpu.wgmma_begin %zero : !nvgpu.accumulator<64x64xf32>
    %g = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %f) -> (!nvgpu.accumulator<64x64xf32>) {
      %a = tile.load %A[%i] : tensor<64x64xf16>
      // expected-error @+1 {{may still be reading A from registers when the next iteration replaces it}}
      %next = nvgpu.wgmma %a, %b, %acc : !nvgpu.accumulator<64x64xf32>
      nvgpu.wgmma_wait pending(1)
      scf.yield %next : !nvgpu.accumulator<64x64xf32>
    }
    %d = nvgpu.wgmma_wait pending(0) %g : tensor<64x64xf32>
  }
  return
}

// -----

func.func @wrong_chip(%p: i1) {
  tile.grid (%i) to (1) step (1) warps(4) {
    %a = tile.alloc : !tile.shared<128x64xf16>
    // expected-error @+1 {{'tmem.alloc' op needs tcgen05, which sm_90a lacks; compile for sm_100f, sm_100a, sm_103a or sm_110a}}
    %d = tmem.alloc : !tmem.buffer<128x64xf32>
    tcgen05.mma %a, %a[0, 0][64, 64], %d accumulate(%p)
  }
  return
}
