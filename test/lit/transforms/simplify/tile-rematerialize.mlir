// RUN: tile-opt %s --tile-rematerialize | FileCheck %s

// CHECK-LABEL: func.func @each_role_gets_its_own
// CHECK-NEXT:    tile.grid
// CHECK-NEXT:      tile.role
// CHECK-DAG:         %[[ONE:.+]] = arith.constant dense<1>
// CHECK-DAG:         %[[IOTA:.+]] = tile.iota
// CHECK:             %[[SUM:.+]] = arith.addi %[[IOTA]], %[[ONE]]
// CHECK-NEXT:        tile.store %[[SUM]]
// CHECK-NEXT:        tile.store %[[ONE]]
// CHECK:           tile.role
// CHECK-NEXT:        %[[AGAIN:.+]] = arith.constant dense<1>
// CHECK-NEXT:        tile.store %[[AGAIN]]
func.func @each_role_gets_its_own(%out: memref<3x32xi32>) {
  %one = arith.constant dense<1> : tensor<32xi32>
  tile.grid (%block) to (1) step (1) warps(2) {
    %iota = tile.iota dim(0) : tensor<32xi32>
    %sum = arith.addi %iota, %one : tensor<32xi32>
    tile.role warps(0 to 1) {
      tile.store %sum to %out[0]
      tile.store %one to %out[1]
    }
    tile.role warps(1 to 2) {
      tile.store %one to %out[2]
    }
  }
  return
}

// A store stands between the loads, and nothing here is constant.
// CHECK-LABEL: @left_alone
// CHECK-NEXT:    memref.load
// CHECK-NEXT:    memref.store
// CHECK-NEXT:    memref.load
// CHECK-NEXT:    arith.subi
func.func @left_alone(%m: memref<?xi32>, %i: index, %j: index, %x: i32) -> i32 {
  %before = memref.load %m[%i] : memref<?xi32>
  memref.store %x, %m[%j] : memref<?xi32>
  %after = memref.load %m[%i] : memref<?xi32>
  %change = arith.subi %after, %before : i32
  return %change : i32
}
