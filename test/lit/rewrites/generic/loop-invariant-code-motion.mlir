// RUN: tile-opt %s --canonicalize --loop-invariant-code-motion | FileCheck %s

// A division may not run unless the program would have run it, or its divisor is known.
// CHECK-LABEL: func @loops
// CHECK-NEXT:    %c3 = arith.constant 3
// CHECK-NEXT:    %product = arith.muli %x, %y
// CHECK-NEXT:    %third = arith.divui %product, %c3
// CHECK-NEXT:    scf.for %i
// CHECK-NEXT:      %row = arith.muli %i, %third
// CHECK-NEXT:      scf.for %j
// CHECK-NEXT:        %ratio = arith.divui %x, %y
func.func private @use(index, index)
func.func @loops(%x: index, %y: index, %n: index) {
  scf.for %i = %x to %n step %y {
    scf.for %j = %x to %n step %y {
      %c3 = arith.constant 3 : index
      %product = arith.muli %x, %y : index
      %third = arith.divui %product, %c3 : index
      %row = arith.muli %i, %third : index
      %ratio = arith.divui %x, %y : index
      func.call @use(%row, %ratio) : (index, index) -> ()
    }
  }
  return
}

// CHECK-LABEL: @borders
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      tile.grid
// CHECK-NEXT:        %a = arith.constant dense<1.0
// CHECK-NEXT:        tile.store %a
// CHECK-NEXT:        tile.role
// CHECK-NEXT:          %b = arith.constant dense<1.0
// CHECK-NEXT:          %row = arith.addi %x, %n
func.func @borders(%A: memref<?x8xf32>, %x: index, %n: index) {
  scf.for %k = %x to %n step %x {
    tile.grid (%i) to (%n) step (8) warps(1) {
      %a = arith.constant dense<1.0> : tensor<8x8xf32>
      tile.store %a to %A[%i, 0]
      tile.role warps(0 to 1) {
        %row = arith.addi %x, %n : index
        %b = arith.constant dense<1.0> : tensor<8x8xf32>
        tile.store %b to %A[%row, 0]
      }
    }
  }
  return
}
