// RUN: tile-opt %s --launch-mark-read-only --launch-outline-grids --split-input-file --verify-diagnostics | FileCheck %s

// One address serves both uses, and a row-major stride is the extent that is passed anyway.
// CHECK-LABEL: func.func @hoists_queries
// CHECK-SAME:    attributes {launch.host}
// CHECK-DAG:     %[[P:.+]] = launch.address %A align(16)
// CHECK-DAG:     %[[N:.+]] = launch.extent %A[1]
// CHECK-DAG:     %[[MAP:.+]] = launch.tensor_map %A axes [0, 1] box [8, 32] swizzle(128)
// CHECK:         launch.kernel @hoists_queries_kernel(%[[P]], %[[N]], %[[MAP]]) blocks(%c6) shared_bytes(1024)
// CHECK:       func.func @hoists_queries_kernel(%{{.+}}: i64, %{{.+}}: index {ptx.range = array<i64: 0, 2147483647>}, %{{.+}}: i64 {ptx.tensor_map})
// CHECK-SAME:    ptx.cluster = 2 : i64, ptx.kernel, ptx.threads = 64
func.func @hoists_queries(%A: memref<?x?xf32>) {
  %m, %n = tile.shape %A
  tile.grid (%i) to (50) step (10) warps(2) cluster(2) attributes {shared_bytes = 1024} {
    %p = launch.address %A align(4) : i64
    %q = launch.address %A align(16) : i64
    %stride = launch.stride %A[0] : index
    %map = launch.tensor_map %A axes [0, 1] box [8, 32] swizzle(128) : i64
    tile.print "", %p, %q, %n, %stride, %map
  }
  return
}

// -----

// Launchers compute the sum, but no square root or what follows from it.
// CHECK-LABEL: func.func @sinks_device_math
// CHECK-SAME:    (%A: memref<4xf32> {launch.read_only}, %x: f32)
// CHECK-NEXT:    %[[SUM:.+]] = arith.addf
// CHECK-NOT:     math.sqrt
// CHECK:         launch.kernel @sinks_device_math_kernel(%[[SUM]])
// CHECK:       func.func @sinks_device_math_kernel
// CHECK-NEXT:    math.sqrt
// CHECK-NEXT:    arith.mulf
func.func @sinks_device_math(%A: memref<4xf32>, %x: f32) {
  %sum = arith.addf %x, %x : f32
  %root = math.sqrt %sum : f32
  %scaled = arith.mulf %root, %sum : f32
  tile.grid (%i) to (1) step (1) warps(1) {
    tile.print "", %scaled
  }
  return
}

// -----

func.func @reads_on_host(%A: memref<1xindex>) {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{cannot run in a function's host part; move it into a 'tile.grid'}}
  %n = memref.load %A[%c0] : memref<1xindex>
  tile.grid (%i) to (%n) step (1) warps(1) {
    tile.print "", %i
  }
  return
}

// -----

// expected-error @+1 {{cannot return values from the device}}
func.func @returns(%n: index) -> index {
  tile.grid (%i) to (%n) step (1) warps(1) {
    tile.print "", %i
  }
  return %n : index
}

// -----

func.func @not_lowered(%A: memref<4xf32>, %x: f32) {
  tile.grid (%i) to (1) step (1) warps(1) {
    // expected-error @+1 {{uses a memref<4xf32> of the host, but kernels take only scalars}}
    tile.fill %A with %x
  }
  return
}

// -----

func.func @wide_box(%A: memref<?x?xf32>) {
  // expected-error @+1 {{has box rows of 256 bytes}}
  %map = launch.tensor_map %A axes [0, 1] box [8, 64] swizzle(128) : i64
  return
}
