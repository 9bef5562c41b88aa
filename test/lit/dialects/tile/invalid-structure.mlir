// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @shape_results(%g: memref<?x?xf32>) {
  // expected-error @+1 {{memref<?x?xf32> has 2 extents, but the op names 1}}
  %m = tile.shape %g
  return
}

// -----

func.func @no_axes() {
  // expected-error @+1 {{needs at least one axis}}
  tile.grid () to () step () warps(1) {}
  return
}

// -----

func.func @missing_bound() {
  // expected-error @+1 {{has 2 origins, but 1 bound and 2 steps}}
  tile.grid (%i, %j) to (4) step (1, 1) warps(1) {}
  return
}

// -----

func.func @zero_step() {
  // expected-error @+1 {{steps must be positive, but got 0}}
  tile.grid (%i) to (4) step (0) warps(1) {}
  return
}

// -----

func.func @warps() {
  // expected-error @+1 {{takes 1 to 32 warps, but got 33}}
  tile.grid (%i) to (4) step (1) warps(33) {}
  return
}

// -----

func.func @cluster() {
  // expected-error @+1 {{takes a cluster of 1 to 8 blocks, but got 16}}
  tile.grid (%i) to (4) step (1) warps(1) cluster(16) {}
  return
}

// -----

func.func @nested_grid() {
  tile.grid (%block) to (1) step (1) warps(4) {
    // expected-error @+1 {{cannot stand inside 'tile.grid'}}
    tile.grid (%j) to (4) step (1) warps(1) {}
  }
  return
}

// -----

func.func @role_in_host() {
  // expected-error @+1 {{must stand inside a 'tile.grid'}}
  tile.role warps(0 to 1) {}
  return
}

// -----

func.func @role_warps() {
  tile.grid (%block) to (1) step (1) warps(4) {
    // expected-error @+1 {{warps(2 to 5) must be a non-empty part of the grid's warps(0 to 4)}}
    tile.role warps(2 to 5) {}
  }
  return
}

// -----

func.func @nested_role() {
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.role warps(0 to 2) {
      // expected-error @+1 {{cannot stand inside 'tile.role'}}
      tile.role warps(0 to 1) {}
    }
  }
  return
}

// -----

func.func @registers() {
  tile.grid (%block) to (1) step (1) warps(4) {
    // expected-error @+1 {{registers must be a multiple of 8 from 24 to 256, but got 100}}
    tile.role warps(0 to 4) registers(100) {}
  }
  return
}

// -----

func.func @copy_by_one_thread(%g: memref<?x?xf32>, %s: !tile.shared<8x16xf32>) {
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.per_thread (%tid) {
      // expected-error @+1 {{cannot stand inside 'tile.per_thread'}}
      tile.copy %g[0, 0] to %s
    }
  }
  return
}

// -----

func.func @region_atomic_by_one_thread(%s: !tile.shared<8x16xf32>, %x: f32) {
  tile.grid (%block) to (1) step (1) warps(4) {
    tile.per_thread (%tid) {
      tile.atomic_add %x to %s[0, 0]
      // expected-error @+1 {{cannot stand inside 'tile.per_thread'}}
      tile.atomic_add %x to %s[0]
    }
  }
  return
}

// -----

func.func @barrier_id() {
  tile.grid (%block) to (1) step (1) warps(4) {
    // expected-error @+1 {{id must be 0 to 15, but got 16}}
    tile.sync id(16)
  }
  return
}

// -----

func.func @broken_warpgroup() {
  tile.grid (%block) to (1) step (1) warps(6) {
    // expected-error @+1 {{6 warps cannot be split into warpgroups}}
    tile.sync per(warpgroup)
  }
  return
}

// -----

func.func @reserve_columns(%slot: !tile.shared<1xi32>) {
  // expected-error @+1 {{takes a power of two from 32 to 512 columns, but got 96}}
  tmem.reserve %slot columns(96)
  return
}

// -----

func.func @reserve_slot(%slot: !tile.shared<1xf32>) {
  // expected-error @+1 {{writes an i32 address}}
  tmem.reserve %slot columns(32)
  return
}

// -----

func.func @view_column(%base: i32) {
  // expected-error @+1 {{column must be 0 to 511, but got 512}}
  %v = tmem.view %base column(512) : !tmem.buffer<128x32xi32>
  return
}

// -----

func.func @release_of_a_part(%base: i32) {
  %v = tmem.view %base column(32) : !tmem.buffer<128x32xi32>
  // expected-error @+1 {{takes a 'tmem.view' of 128xNxi32 at column 0}}
  tmem.release %v
  return
}
