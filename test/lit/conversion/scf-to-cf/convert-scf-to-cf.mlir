// RUN: tile-opt %s --convert-scf-to-cf --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @loop
// CHECK-NEXT:    cf.br ^[[HEAD:.+]](%from, %x : index, i32)
// CHECK-NEXT:  ^[[HEAD]](%i: index, %sum: i32)
// CHECK-NEXT:    %[[MORE:.+]] = arith.cmpi slt, %i, %to
// CHECK-NEXT:    cf.cond_br %[[MORE]], ^[[BODY:.+]], ^[[END:.+]](%sum : i32)
// CHECK-NEXT:  ^[[BODY]]:
// CHECK-NEXT:    %twice = arith.addi %sum, %sum
// CHECK-NEXT:    %[[NEXT:.+]] = arith.addi %i, %by
// CHECK-NEXT:    cf.br ^[[HEAD]](%[[NEXT]], %twice : index, i32)
// CHECK-NEXT:  ^[[END]](%total: i32)
func.func @loop(%from: index, %to: index, %by: index, %x: i32) -> i32 {
  %total = scf.for %i = %from to %to step %by iter_args(%sum = %x) -> i32 {
    %twice = arith.addi %sum, %sum : i32
    scf.yield %twice : i32
  }
  return %total : i32
}

// -----

func.func @in_a_grid(%c: i1) {
  // expected-note @+1 {{opened here}}
  tile.grid (%block) to (1) step (1) warps(1) {
    // expected-error @+1 {{cannot become blocks inside 'tile.grid', whose regions have one block}}
    scf.if %c {
    }
  }
  return
}
