func.func @f() {
  %z = arith.constant -0.0 : f32
  %e = arith.constant 1.0e-7 : f32
  tile.grid (%i) to (1) step (1) warps(1) {
    tile.print "x", %z, %e
    tile.print "a\00b", %e
  }
  return
}
