func.func @f(%A: memref<8xf32>) {
  %one = arith.constant 1.0 : f32
  tile.grid (%i) to (8) step (1) warps(1) cluster(2) {
    tile.set %one to %A[%i]
  }
  return
}
