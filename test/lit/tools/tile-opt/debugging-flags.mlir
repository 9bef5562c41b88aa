// RUN: tile-opt %s -canonicalize -cse -mlir-print-ir-after-all -mlir-print-ir-after-change -mlir-print-ir-before=cse \
// RUN:   -mlir-timing -mlir-pass-statistics -dump-pass-pipeline -verify-roundtrip -o /dev/null 2>&1 | FileCheck %s
// CHECK:      builtin.module(canonicalize{{.*}},cse)
// CHECK:      // -----// IR Dump After Canonicalize (canonicalize) //----- //
// CHECK-NOT:  arith.addi
// CHECK:      // -----// IR Dump Before Cse (cse) //----- //
// CHECK-NOT:  IR Dump
// CHECK:      Pass statistics report
// CHECK:      (S) 2 fold arith.addi
// CHECK:      Execution time report
// CHECK:      %)  Parser
// CHECK-NEXT: %)  canonicalize

// When @f is done, @g is still as it was.
// RUN: tile-opt %s --pass-pipeline='builtin.module(func.func(canonicalize))' --mlir-print-ir-after=canonicalize \
// RUN:   --mlir-print-ir-module-scope -o /dev/null 2>&1 | FileCheck %s --check-prefix=SCOPE --implicit-check-not=arith.addi
// SCOPE:      IR Dump After {{.*}} ('func.func' operation: @f)
// SCOPE:      func.func @g
// SCOPE:        arith.addi
// SCOPE:      IR Dump After {{.*}} ('func.func' operation: @g)

// RUN: not tile-opt %s --cse --canonicalize=max-num-rewrites=1 --mlir-pass-pipeline-crash-reproducer=%t \
// RUN:   --mlir-pass-pipeline-local-reproducer --mlir-print-ir-after-failure 2>&1 | FileCheck %s --check-prefixes=FAILED,ERROR
// RUN: not tile-opt %t --run-reproducer --dump-pass-pipeline 2>&1 | FileCheck %s --check-prefixes=REPLAY,ERROR
// FAILED-NOT: (cse)
// FAILED:     IR Dump After Canonicalize Failed (canonicalize)
// REPLAY:     builtin.module(canonicalize{max-num-rewrites=1

// RUN: tile-opt %s --canonicalize='max-iterations=10 max-num-rewrites=-1 top-down=true' | FileCheck %s --check-prefix=UPSTREAM
// UPSTREAM-NOT: arith.addi

func.func @f(%x: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %sum = arith.addi %x, %c0 : i32
  return %sum : i32
}

func.func @g(%x: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  // ERROR: debugging-flags.mlir:[[@LINE+1]]:{{[0-9]+}}: error: rewriting did not end
  %sum = arith.addi %x, %c0 : i32
  return %sum : i32
}
