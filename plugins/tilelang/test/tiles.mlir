// RUN: tile-opt %s %{tilelang} --tilelang-import | FileCheck %s
// RUN: tile-opt %s %{tilelang} --tilelang-to-tile | tile-run - --target=sm_90a --check

// A fragment becomes the value that its loop carries. A bound on a counter becomes a size, and `j // 2` a broadcast.
// CHECK-LABEL: func.func @accumulate
// CHECK:         tile.grid (%[[B:.+]]) to (2) step (1) warps(1)
// CHECK:           %[[SUM:.+]] = scf.for {{.*}} -> (tensor<4x16xf32>)
// CHECK:             tile.copy %X[%{{.+}}, %{{.+}}][4, 8] to %staged
// CHECK:             %[[PART:.+]] = tile.load %staged : tensor<4x8xf32>
// CHECK:             tile.broadcast %[[PART]] dim(2) : tensor<4x8x2xf32>
// CHECK:           tile.store %[[SUM]] to %Y[%{{.+}}, 0][4, %c13]
// CHECK-NOT:     tilelang
func.func @accumulate(%X: memref<8x24xf32>, %Y: memref<8x16xf32>) {
  %0 = tilelang.constant(0) : i32
  %2 = tilelang.constant(2) : i32
  %3 = tilelang.constant(3) : i32
  %4 = tilelang.constant(4) : i32
  %8 = tilelang.constant(8) : i32
  %13 = tilelang.constant(13) : i32
  %16 = tilelang.constant(16) : i32
  %24 = tilelang.constant(24) : i32
  %x = tilelang.buffer "global" [%8, %24] of %X : !tilelang.buffer<f32>
  %y = tilelang.buffer "global" [%8, %16] of %Y : !tilelang.buffer<f32>
  tilelang.for thread_binding %0, %2 attributes {thread = "blockIdx.x"} {
  ^body(%block: i32):
    tilelang.block attributes {tl.launch_threads = [32, 1, 1]} {
      %staged = tilelang.buffer "shared.dyn" [%4, %8] {name = "staged"} : !tilelang.buffer<f32>
      %sum = tilelang.buffer "local.fragment" [%4, %16] : !tilelang.buffer<f32>
      %top = tilelang.expr mul(%block, %4) : i32
      tilelang.for serial %0, %3 {
      ^body(%k: i32):
        %left = tilelang.expr mul(%k, %8) : i32
        %corner = tilelang.load %x[%top, %left] : f32
        %from = tilelang.call "tl.region"(%corner, %0, %4, %8) : none
        %start = tilelang.load %staged[%0, %0] : f32
        %to = tilelang.call "tl.region"(%start, %0, %4, %8) : none
        %copy = tilelang.call "tl.tileop.copy"(%from, %to) : none
        tilelang.evaluate %copy
        tilelang.for parallel %0, %4 {
        ^body(%i: i32):
          tilelang.for parallel %0, %16 {
          ^body(%j: i32):
            %half = tilelang.expr floordiv(%j, %2) : i32
            %term = tilelang.load %staged[%i, %half] : f32
            %old = tilelang.load %sum[%i, %j] : f32
            %new = tilelang.expr add(%old, %term) : f32
            tilelang.store %new to %sum[%i, %j]
          }
        }
      }
      tilelang.for parallel %0, %4 {
      ^body(%i: i32):
        tilelang.for parallel %0, %16 {
        ^body(%j: i32):
          %wanted = tilelang.expr lt(%j, %13) : i1
          tilelang.if %wanted {
            %row = tilelang.expr add(%top, %i) : i32
            %total = tilelang.load %sum[%i, %j] : f32
            tilelang.store %total to %y[%row, %j]
          }
        }
      }
    }
  }
  return
}
