!t = tensor<4x65536xf32>
func.func @f(%X: memref<?x?xf32>, %Y: memref<?x?xf32>, %W: memref<?x?xf32>, %O: memref<?xf32>) {
  %r, %c = tile.shape %X
  tile.grid (%i) to (%r) step (4) warps(4) {
    %x = tile.load %X[%i, 0] : !t
    %y = tile.load %Y[%i, 0] : !t
    %w = tile.load %W[%i, 0] : !t
    %d = arith.subf %x, %y : !t
    %p = arith.mulf %d, %w : !t
    %s = tile.reduce add %p dim(1) : tensor<4xf32>
    tile.store %s to %O[%i]
  }
  return
}
