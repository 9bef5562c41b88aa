func.func @f(%X: memref<4xi32>, %O: memref<4xi32>) {
  tile.grid (%b) to (1) step (1) warps(1) {
    %x = tile.load %X : tensor<4xi32>
    %z = arith.constant dense<0> : tensor<4xi32>
    %keep = arith.cmpi sge, %x, %z : tensor<4xi32>
    %count = tile.scan add %keep dim(0) : tensor<4xi1>
    %wide = arith.extui %count : tensor<4xi1> to tensor<4xi32>
    tile.store %wide to %O
  }
  return
}
