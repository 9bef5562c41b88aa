// RUN: tile-opt %s --cse | FileCheck %s

// CHECK-LABEL: @operand_order
// CHECK-NEXT:    %a = arith.addi %x, %y
// CHECK-NEXT:    %c = arith.subi %x, %y
// CHECK-NEXT:    %d = arith.subi %y, %x
// CHECK-NEXT:    %e = arith.addi %x, %y overflow<nsw>
// CHECK-NEXT:    return %a, %a, %c, %d, %e
func.func @operand_order(%x: i32, %y: i32) -> (i32, i32, i32, i32, i32) {
  %a = arith.addi %x, %y : i32
  %b = arith.addi %y, %x : i32
  %c = arith.subi %x, %y : i32
  %d = arith.subi %y, %x : i32
  %e = arith.addi %x, %y overflow<nsw> : i32
  return %a, %b, %c, %d, %e : i32, i32, i32, i32, i32
}

// CHECK-LABEL: @dominance
// CHECK:         %left = arith.muli %outer, %outer
// CHECK:         %right = arith.muli %outer, %outer
// CHECK:         %joined = arith.muli %outer, %outer
func.func @dominance(%x: i32, %c: i1) -> (i32, i32) {
  %outer = arith.addi %x, %x : i32
  cf.cond_br %c, ^left, ^right
^left:
  %again = arith.addi %x, %x : i32
  %left = arith.muli %again, %outer : i32
  cf.br ^join(%left : i32)
^right:
  %right = arith.muli %outer, %outer : i32
  cf.br ^join(%right : i32)
^join(%r: i32):
  %joined = arith.muli %outer, %outer : i32
  return %r, %joined : i32, i32
}

// CHECK-LABEL: @memory
// CHECK:         %size = arith.addi %n, %n
// CHECK:         tile.grid
// CHECK-NEXT:      %row = arith.addi %n, %n
// CHECK-NEXT:      %s = tile.alloc
// CHECK-NEXT:      %other = tile.alloc
// CHECK-NEXT:      %first = tile.load %s
// CHECK-NEXT:      tile.store %first to %other
// CHECK-NEXT:      %third = tile.load %s
// CHECK-NEXT:      scf.for
// CHECK-NEXT:        %each = tile.load %s
func.func @memory(%A: memref<?x8xf32>, %n: index) {
  %size = arith.addi %n, %n : index
  tile.grid (%i) to (%size) step (8) warps(1) {
    %row = arith.addi %n, %n : index
    %s = tile.alloc : !tile.shared<8x8xf32>
    %other = tile.alloc : !tile.shared<8x8xf32>
    %first = tile.load %s : tensor<8x8xf32>
    %second = tile.load %s : tensor<8x8xf32>
    tile.store %second to %other
    %third = tile.load %s : tensor<8x8xf32>
    scf.for %k = %i to %n step %n {
      %each = tile.load %s : tensor<8x8xf32>
      %sum = arith.addf %each, %third : tensor<8x8xf32>
      tile.store %sum to %s
    }
    tile.store %first to %A[%row, 0]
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
