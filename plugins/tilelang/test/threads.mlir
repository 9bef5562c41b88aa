// RUN: tile-opt %s %{tilelang} --tilelang-to-tile --split-input-file --verify-diagnostics | FileCheck %s

// Branches that wait for each other become roles around their loop, and warps arrive in place of their threads.
// CHECK-LABEL: func.func @roles
// CHECK:         mbarrier.alloc count(2)
// CHECK:         tile.role warps(0 to 1)
// CHECK:           scf.for
// CHECK-NOT:         mbarrier.arrive
// CHECK:             mbarrier.wait
// CHECK:         tile.role warps(1 to 3)
// CHECK:           scf.for
// CHECK-NOT:         mbarrier.wait
// CHECK:             mbarrier.arrive {{.*}} per(warp)
func.func @roles() {
  %0 = tilelang.constant(0) : i32
  %1 = tilelang.constant(1) : i32
  %32 = tilelang.constant(32) : i32
  tilelang.for thread_binding %0, %1 attributes {thread = "blockIdx.x"} {
  ^body(%block: i32):
    %thread = tilelang.call "tl.launch_thread_idx"(%0) : i32
    tilelang.block attributes {tl.launch_threads = [96, 1, 1]} {
      %barriers = tilelang.buffer "shared.barrier" [%1] {arrivals = [64]} : !tilelang.buffer<ui64>
      %barrier = tilelang.load %barriers[%0] : ui64
      tilelang.for serial %0, %32 {
      ^body(%k: i32):
        %first = tilelang.expr lt(%thread, %32) : i1
        tilelang.if %first {
          %wait = tilelang.call "tl.mbarrier_wait_parity"(%barrier, %k) : none
          tilelang.evaluate %wait
        } else {
          %arrive = tilelang.call "tirx.ptx_arrive_barrier"(%barrier) : none
          tilelang.evaluate %arrive
        }
      }
    }
  }
  return
}

// -----

func.func @partial_sum(%X: memref<64xi32>) {
  %0 = tilelang.constant(0) : i32
  %1 = tilelang.constant(1) : i32
  %64 = tilelang.constant(64) : i32
  %x = tilelang.buffer "global" [%64] of %X : !tilelang.buffer<i32>
  tilelang.for thread_binding %0, %1 attributes {thread = "blockIdx.x"} {
  ^body(%block: i32):
    %last = tilelang.buffer "local.var" [%1] {name = "last"} : !tilelang.buffer<i32>
    tilelang.for parallel %0, %64 {
    ^body(%i: i32):
      tilelang.store %i to %last[%0]
    }
    %seen = tilelang.load %last[%0] : i32
    // expected-error @+1 {{'last' cannot be read here: a parallel loop has set it}}
    tilelang.store %seen to %x[%0]
  }
  return
}

// -----

func.func @unknown_call() {
  %call = tilelang.call "tl.tvm_mfma"() : none
  // expected-error @+1 {{T.tvm_mfma has no counterpart in tile-opt}}
  tilelang.evaluate %call
  return
}
