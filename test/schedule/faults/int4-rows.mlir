// Each thread has 32 aligned bytes of packed weights to read.
func.func @int4_rows(%W: memref<?x512xi8>, %y: memref<?x8xf32>) {
  %N, %K = tile.shape %W
  tile.grid (%n) to (%N) step (8) warps(4) {
    %b = tile.load %W[%n, 0] : tensor<8x512xi8>
    %q = tile.unpack unsigned %b : tensor<8x1024xi8>
    %f = arith.sitofp %q : tensor<8x1024xi8> to tensor<8x1024xf32>
    %g = tile.reshape %f : tensor<8x8x128xf32>
    %s = tile.reduce add %g dim(2) : tensor<8x8xf32>
    tile.store %s to %y[%n, 0]
  }
  return
}
