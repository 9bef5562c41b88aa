// RUN: tile-opt %s --tmem-check-lifetimes --tmem-place --split-input-file --verify-diagnostics

func.func @use_after_free() {
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    tmem.dealloc %m
    // expected-error @+1 {{uses a buffer after it was freed}}
    %t = tmem.load %m : tensor<128x32xf32>
  }
  return
}

// -----

func.func @second_free() {
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    tmem.dealloc %m
    // expected-error @+1 {{frees a buffer a second time}}
    tmem.dealloc %m
  }
  return
}

// -----

func.func @freed_in_one_branch(%p: i1) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    scf.if %p {
      tmem.dealloc %m
    }
    // expected-error @+1 {{uses a buffer after it was freed}}
    %t = tmem.load %m : tensor<128x32xf32>
  }
  return
}

// -----

func.func @freed_in_both_branches(%p: i1, %q: i1) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    scf.if %p {
      tmem.dealloc %m
    } else {
      %t = tmem.load %m : tensor<128x32xf32>
      tmem.dealloc %m
    }
    scf.if %q {
      // expected-error @+1 {{frees a buffer a second time}}
      tmem.dealloc %m
    }
  }
  return
}

// -----

func.func @conditions_may_exclude_each_other(%p: i1, %q: i1) {
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    scf.if %p {
      tmem.dealloc %m
    }
    scf.if %q {
      // expected-warning @+1 {{frees a buffer a second time on some paths}}
      tmem.dealloc %m
    }
  }
  return
}

// -----

func.func @freed_in_every_iteration() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    scf.for %i = %c0 to %c4 step %c1 {
      // expected-error @+1 {{uses a buffer after it was freed}}
      %t = tmem.load %m : tensor<128x32xf32>
      tmem.dealloc %m
    }
  }
  return
}

// -----

func.func @loop_may_run_once(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    scf.for %i = %c0 to %n step %c1 {
      // expected-warning @+1 {{frees a buffer a second time on some paths}}
      tmem.dealloc %m
    }
  }
  return
}

// -----

func.func @fresh_in_every_iteration() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    scf.for %i = %c0 to %c4 step %c1 {
      %m = tmem.alloc : !tmem.buffer<128x32xf32>
      %t = tmem.load %m : tensor<128x32xf32>
      tmem.dealloc %m
    }
  }
  return
}

// -----

func.func @freed_by_two_roles() {
  tile.grid (%block) to (1) step (1) warps(4) {
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    tile.role warps(0 to 1) {
      tmem.dealloc %m
    }
    tile.role warps(1 to 2) {
      // expected-error @+1 {{frees a buffer a second time}}
      tmem.dealloc %m
    }
  }
  return
}

// -----

func.func @too_many_columns() {
  tile.grid (%block) to (1) step (1) warps(4) {
    %wide = tmem.alloc : !tmem.buffer<128x496xf32>
    // expected-error @+1 {{528 columns are live here, but a block has 512}}
    %m = tmem.alloc : !tmem.buffer<128x32xf32>
    tmem.dealloc %wide
    %t = tmem.load %m : tensor<128x32xf32>
  }
  return
}
