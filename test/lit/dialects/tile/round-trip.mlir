// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | FileCheck %s

func.func @every_op(%A: memref<?x?xf16>, %W: memref<?xf32>, %n: index, %x: f32) {
  // CHECK: tile.shape %{{.+}}
  %M, %N = tile.shape %A
  // CHECK: tile.multiprocessors : index
  %blocks = tile.multiprocessors : index
  // CHECK: tile.grid (%{{.+}}, %{{.+}}) to (%{{.+}}, 64) step (32, %{{.+}}) warps(8) cluster(2) attributes {pinned}
  tile.grid (%i, %j) to (%M, 64) step (32, %n) warps(8) cluster(2) {
    // CHECK: %[[S:.+]] = tile.alloc offset(1024) : !tile.shared<2x32x32xf16>
    %s = tile.alloc offset(1024) : !tile.shared<2x32x32xf16>
    // CHECK: tile.copy %{{.+}}[%{{.+}}, -3][32, %{{.+}}] to %[[S]][1]
    tile.copy %A[%i, -3][32, %n] to %s[1]
    // CHECK: tile.transpose %[[S]][1] to %[[S]][0]
    tile.transpose %s[1] to %s[0]
    // CHECK: tile.fill %{{.+}} with %
    tile.fill %W with %x
    // CHECK: tile.splat %{{.+}} : tensor<32x32xf32>
    %c = tile.splat %x : tensor<32x32xf32>
    // CHECK: tile.iota dim(0) from %{{.+}} : tensor<32xi32>
    %rows = tile.iota dim(0) from %i : tensor<32xi32>
    // CHECK: %[[A:.+]] = tile.gather %{{.+}}[0, %{{.+}}] rows(%{{.+}}) : tensor<32x32xf16>
    %a = tile.gather %A[0, %j] rows(%rows) : tensor<32x32xf16>
    // CHECK: %[[D:.+]] = tile.gemm %[[A]], %[[S]][0], %{{.+}} transpose_b precision(fast) : tensor<32x32xf32>
    %d = tile.gemm %a, %s[0], %c transpose_b precision(fast) : tensor<32x32xf32>
    // CHECK: tile.reduce argmax %[[D]] dim(1) : tensor<32xi32>
    %best = tile.reduce argmax %d dim(1) : tensor<32xi32>
    // CHECK: tile.scan add %[[D]] dim(0)
    %sums = tile.scan add %d dim(0) : tensor<32x32xf32>
    // CHECK: tile.slice %[[D]][%{{.+}}, 16] : tensor<1x16xf32>
    %part = tile.slice %d[%n, 16] : tensor<1x16xf32>
    // CHECK: tile.concat %{{.+}}, %{{.+}} dim(0) : tensor<2x16xf32>
    %twice = tile.concat %part, %part dim(0) : tensor<2x16xf32>
    // CHECK: tile.permute %{{.+}} by [1, 0] : tensor<16x2xf32>
    %turned = tile.permute %twice by [1, 0] : tensor<16x2xf32>
    // CHECK: tile.reshape
    %flat = tile.reshape %turned : tensor<32xf32>
    // CHECK: tile.bitcast
    %bytes = tile.bitcast %flat : tensor<128xi8>
    // CHECK: tile.unpack unsigned
    %nibbles = tile.unpack unsigned %bytes : tensor<256xi8>
    // CHECK: tile.print "best:", %{{.+}}, %
    tile.print "best:", %n, %best
    // CHECK: tile.print "done"{{$}}
    tile.print "done"
    // CHECK-NEXT: tile.broadcast %{{.+}} dim(0)
    %wide = tile.broadcast %flat dim(0) : tensor<4x32xf32>
    // CHECK: tile.role warps(0 to 8) registers(232) {
    tile.role warps(0 to 8) registers(232) {
      // CHECK: tile.sync per(warpgroup) id(2)
      tile.sync per(warpgroup) id(2)
      // CHECK: tile.per_thread (%[[T:.+]]) {
      tile.per_thread (%tid) {
        // CHECK: %[[E:.+]] = tile.get %{{.+}}[%[[T]]] : f32
        %e = tile.get %W[%tid] : f32
        // CHECK: tile.set %[[E]] to %{{.+}}[%[[T]]]
        tile.set %e to %W[%tid]
        // CHECK: tile.atomic_add %[[E]] to %{{.+}}[0]
        tile.atomic_add %e to %W[0]
      }
    }
  } {pinned}
  return
}
