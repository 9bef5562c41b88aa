// RUN: tile-opt %s --pipe-to-mbarrier=target=sm_90a --split-input-file --verify-diagnostics

func.func @no_consumer(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    // expected-error @+1 {{has no consumer}}
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 4) {
      %free = pipe.acquire %p
      pipe.commit %p
    }
  }
  return
}

// -----

func.func @never_released(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 4) {
      %free = pipe.acquire %p
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      scf.for %k = %c0 to %n step %c1 {
        // expected-error @+1 {{takes a slot that is never released}}
        %slot = pipe.wait %p
      }
    }
  }
  return
}

// -----

func.func @holds_every_slot(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 4) {
      %free = pipe.acquire %p
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      %a = pipe.wait %p
      %b = pipe.wait %p
      // expected-error @+1 {{would wait for ever}}
      %c = pipe.wait %p
    }
  }
  return
}

// -----

func.func @nothing_to_release(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 4) {
      %free = pipe.acquire %p
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      // expected-error @+1 {{no path to it holds one}}
      pipe.release %p[0]
    }
  }
  return
}

// -----

func.func @not_acquired(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 4) {
      // expected-error @+1 {{needs a 'pipe.acquire' before it}}
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      %slot = pipe.wait %p
      pipe.release %p[%slot]
    }
  }
  return
}

// -----

func.func @bytes_unknown(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %ring = tile.alloc : !tile.shared<2x16x64xf32>
    %p = pipe.create : !pipe.ring<2>
    tile.role warps(0 to 4) {
      %free = pipe.acquire %p
      scf.for %k = %c0 to %n step %c1 {
        // expected-error @+1 {{needs its 'pipe.commit' in the same block}}
        pipe.copy %X[%k, 0] to %ring[%free] via %p
      }
      pipe.commit %p
    }
    tile.role warps(4 to 8) {
      %slot = pipe.wait %p
      pipe.release %p[%slot]
    }
  }
  return
}

// -----

func.func @no_such_slot(%X: memref<?x64xf32> {tile.align = 16}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%i) to (2) step (1) warps(8) {
    %p = pipe.create : !pipe.ring<2>
    // expected-error @+1 {{has slots 0 to 1}}
    pipe.release %p[2]
  }
  return
}
