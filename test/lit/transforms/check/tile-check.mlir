// RUN: tile-opt %s --tile-check --tile-rematerialize --split-input-file --verify-diagnostics

func.func @load_in_host(%g: memref<?x?xf32>) {
  // expected-error @+1 {{must stand inside a 'tile.grid'}}
  %t = tile.load %g[0, 0] : tensor<8x8xf32>
  return
}

// -----

func.func @host_loop_carries_tensor(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %z = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{cannot take tensor<4xf32> outside a 'tile.grid'}}
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %z) -> tensor<4xf32> {
    tile.grid (%block) to (1) step (1) warps(4) {
      tile.print "t", %t
    }
    scf.yield %t : tensor<4xf32>
  }
  return
}

// -----

func.func @workspace_in_grid() {
  tile.grid (%block) to (1) step (1) warps(4) {
    // expected-error @+1 {{belongs in the host part}}
    %w = memref.alloc() : memref<4xf32>
  }
  return
}

// -----

func.func @chosen_buffer(%p: i1) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    %u = tile.alloc : !tile.shared<3x32xf32>
    // expected-error @+1 {{cannot choose or carry a buffer}}
    %either = arith.select %p, %s, %u : !tile.shared<3x32xf32>
  }
  return
}

// -----

func.func @tensor_per_thread() {
  tile.grid (%block) to (1) step (1) warps(4) {
    %z = arith.constant dense<0.0> : tensor<4xf32>
    tile.per_thread (%tid) {
      // expected-error @+1 {{'tile.per_thread' holds scalar code only}}
      %t = arith.addf %z, %z : tensor<4xf32>
    }
  }
  return
}

// -----

func.func @divergent_barrier() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.per_thread (%tid) {
      tile.sync
      %few = arith.cmpi ult, %tid, %c4 : index
      scf.if %few {
        // expected-error @+1 {{only some may reach it}}
        tile.sync
      }
    }
  }
  return
}

// -----

func.func @loaded_tensor_enters_role(%g: memref<?x?xf32>) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %t = tile.load %g[0, 0] : tensor<8x8xf32>
    %u = arith.addf %t, %t : tensor<8x8xf32>
    tile.role warps(0 to 2) {
      // expected-error @+1 {{a tensor from outside cannot enter a 'tile.role'}}
      tile.store %u to %g[8, 0]
    }
  }
  return
}

// -----

func.func @constant_offset(%x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    tile.fill %s[%c1, 0][1, %c4] with %x
    // expected-error @+1 {{axis 0 has extent 3, but the region has offset 4 and size 1}}
    tile.fill %s[%c4] with %x
  }
  return
}

// -----

func.func @last_iteration_overruns(%x: f32, %p: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    scf.for %i = %c0 to %c4 step %c1 {
      scf.if %p {
        tile.fill %s[%i] with %x
      }
      // expected-error @+1 {{the region has offset 3 and size 1}}
      tile.fill %s[%i] with %x
    }
  }
  return
}

// -----

func.func @last_thread_overruns(%x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    tile.per_thread (%tid) {
      // expected-error @+1 {{axis 1 has extent 32, but the region has offset 127}}
      tile.set %x to %s[0, %tid]
    }
  }
  return
}

// -----

func.func @barrier_slot() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %g = mbarrier.alloc count(1) : !mbarrier.group<4>
    // expected-error @+1 {{names barrier 4, but !mbarrier.group<4> has barriers 0 to 3}}
    mbarrier.arrive %g[%c4]
  }
  return
}

// -----

func.func @registers_disagree() {
  tile.grid (%block) to (1) step (1) warps(12) {
    tile.role warps(0 to 1) registers(40) {}
    // expected-error @+1 {{all roles of warpgroup 0 must agree}}
    tile.role warps(1 to 2) registers(56) {}
  }
  return
}

// -----

func.func @registers_of_part_of_a_warpgroup() {
  tile.grid (%block) to (1) step (1) warps(9) {
    // expected-error @+1 {{the grid's 9 warps end inside it}}
    tile.role warps(8 to 9) registers(40) {}
  }
  return
}

// -----

func.func @registers_beyond_the_pool() {
  tile.grid (%block) to (1) step (1) warps(12) {
    tile.role warps(0 to 4) registers(24) {}
    tile.role warps(4 to 12) registers(240) {}
  }
  tile.grid (%block) to (1) step (1) warps(12) {
    tile.role warps(0 to 4) registers(40) {}
    // expected-error @+1 {{ask for 40 + 240 + 240 a thread, but start with 168 each}}
    tile.role warps(4 to 12) registers(240) {}
  }
  return
}

// -----

func.func @roles_without_barriers(%x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    tile.role warps(0 to 1) {
      tile.fill %s[0] with %x
    }
    tile.role warps(1 to 2) {
      tile.fill %s[1] with %x
      // expected-error @+1 {{reads !tile.shared<3x32xf32>, which another role writes, and no barrier orders the two}}
      %t = tile.load %s[0] : tensor<32xf32>
    }
  }
  return
}

// -----

func.func @barrier_on_the_wrong_side(%x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    %g = mbarrier.alloc count(1) : !mbarrier.group<1>
    tile.role warps(0 to 1) {
      mbarrier.arrive %g[0]
      tile.fill %s with %x
    }
    tile.role warps(1 to 2) {
      mbarrier.wait %g[0] parity(0)
      // expected-error @+1 {{no barrier orders the two}}
      %t = tile.load %s[0] : tensor<32xf32>
    }
  }
  return
}

// -----

func.func @other_named_barrier(%x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    tile.role warps(0 to 1) {
      tile.fill %s with %x
      named_barrier.arrive 1 threads(64)
    }
    tile.role warps(1 to 2) {
      named_barrier.sync 2 threads(64)
      // expected-error @+1 {{no barrier orders the two}}
      tile.fill %s with %x
    }
  }
  return
}

// -----

func.func @ordered_through_a_third_role(%x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<3x32xf32>
    tile.role warps(0 to 1) {
      tile.fill %s with %x
      named_barrier.arrive 1 threads(64)
    }
    tile.role warps(1 to 2) {
      named_barrier.sync 1 threads(64)
      named_barrier.arrive 2 threads(64)
    }
    tile.role warps(2 to 3) {
      named_barrier.sync 2 threads(64)
      tile.fill %s with %x
    }
  }
  return
}

// -----

func.func @same_global_tile(%g: memref<?xf32>, %x: f32, %i: index, %j: index) {
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.role warps(0 to 1) {
      tile.fill %g[%i][8] with %x
    }
    tile.role warps(1 to 2) {
      tile.fill %g[%j][8] with %x
      // expected-error @+1 {{writes memref<?xf32>, which another role writes}}
      tile.fill %g[%i][4] with %x
    }
  }
  return
}

// -----

// expected-error @+1 {{must be a power of two, but got 24}}
func.func @alignment(%g: memref<?xf32> {tile.align = 24}) {
  return
}

// -----

// expected-error @+1 {{applies to a memref, but got f32}}
func.func @alignment_of_scalar(%x: f32 {tile.align = 16}) {
  return
}

// -----

// expected-error @+1 {{has a stride of 24 bytes}}
func.func @impossible_alignment(%g: memref<?x6xf32> {tile.align = 16}) {
  return
}

// -----

// expected-warning @+1 {{attribute 'tile.aligned' is ignored: it is unknown; did you mean 'tile.align'?}}
func.func @stray_hints(%g: memref<?xf32> {tile.aligned = 16}, %n: index) {
  // expected-warning @+1 {{attribute 'tile.stages' is ignored: it belongs on 'scf.for'}}
  tile.grid (%block) to (1) step (1) warps(4) {
    // expected-warning @+1 {{attribute 'tile.stage' is ignored: it is unknown; did you mean 'tile.stages'?}}
    scf.for %i = %block to %n step %n {
    } {tile.stage = 2}
  } {tile.stages = 2}
  return
}
