// RUN: tile-opt %s --scf-serialize-loops --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @reduction
// CHECK-NEXT:    scf.for %{{.+}} = %a to %b step %c iter_args(%[[OUTER:.+]] = %x)
// CHECK-NEXT:      scf.for %[[J:.+]] = %b to %c step %a iter_args(%[[INNER:.+]] = %[[OUTER]])
// CHECK-NEXT:        %[[REST:.+]] = arith.subi %[[INNER]], %[[J]]
// CHECK-NEXT:        scf.yield %[[REST]]
func.func @reduction(%a: index, %b: index, %c: index, %x: index) -> index {
  %total = scf.parallel (%i, %j) = (%a, %b) to (%b, %c) step (%c, %a) init (%x) -> index {
    scf.reduce(%j : index) {
    ^bb0(%known: index, %new: index):
      %rest = arith.subi %known, %new : index
      scf.reduce.return %rest : index
    }
  }
  return %total : index
}

// -----

func.func @shared_outputs(%t: tensor<4xf32>) {
  // expected-error @+1 {{it has shared outputs, which only a bufferization can lower}}
  %filled = scf.forall (%i) in (4) shared_outs(%o = %t) -> (tensor<4xf32>) {
  }
  return
}
