// RUN: tile-opt %s --canonicalize --debug-only=greedy-rewriter -o /dev/null 2>&1 | FileCheck %s --check-prefix=LOG
// RUN: tile-opt %s --canonicalize --debug-only=merge-offsets -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LOG --implicit-check-not=rejoin-index
// RUN: tile-opt %S/../../../../examples/handoff.mlir --target=sm_80 --debug-only=dialect-conversion -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CONVERSION --implicit-check-not="as match"
// CONVERSION: // Patterns in tile-to-ptx
// CONVERSION: handoff.mlir:{{.*}}: 'tile.store': {{.*}}: applied

// RUN: tile-opt %s --canonicalize --disable-patterns=merge-offsets | FileCheck %s --check-prefixes=KEPT,FOLDED
// RUN: tile-opt %s --canonicalize='disable-patterns="merge-offsets arith.addi"' | FileCheck %s --check-prefixes=KEPT,FOLDED
// RUN: tile-opt %s --canonicalize=enable-patterns=rejoin-index | FileCheck %s --check-prefixes=KEPT,FOLDED
// RUN: tile-opt %s --canonicalize --disable-patterns='fold arith.muli' | FileCheck %s --check-prefixes=MERGED,UNFOLDED
// KEPT:       arith.addi
// KEPT-NEXT:  arith.addi
// MERGED:     arith.addi %x, %c2
// FOLDED-NEXT:   return
// UNFOLDED-NEXT: arith.muli

// RUN: not tile-opt %s --canonicalize=disable-patterns=merge-offset 2>&1 | FileCheck %s --check-prefix=TYPO
// RUN: tile-opt %s --canonicalize --disable-patterns=merge-offset -o /dev/null 2>&1 | FileCheck %s --check-prefix=TYPO
// TYPO: pattern 'merge-offset'; did you mean 'merge-offsets'?

// RUN: tile-opt %s --canonicalize --mlir-debug-counter=apply-pattern-count=1 --mlir-print-debug-counter 2>%t \
// RUN:   | FileCheck %s --check-prefixes=MERGED,UNFOLDED
// RUN: FileCheck %s --check-prefix=COUNTER < %t
// RUN: tile-opt %s --canonicalize --mlir-debug-counter=apply-pattern-skip=1,apply-pattern-count=1 \
// RUN:   | FileCheck %s --check-prefixes=KEPT,FOLDED
// COUNTER:      apply-pattern : {[[#]],0,1}
// COUNTER-NEXT: Last applied: match 1, in canonicalize: {{.*}}: 'arith.addi': merge-offsets arith.addi

// RUN: rm -rf %t.tree && tile-opt %s -p 'cse,func.func(canonicalize,cse)' --mlir-print-ir-after-all \
// RUN:   --mlir-print-ir-tree-dir=%t.tree -o /dev/null 2>&1 | count 0
// RUN: cd %t.tree && find . -type f | LC_ALL=C sort | FileCheck %s --check-prefix=TREE
// RUN: tile-opt %t.tree/*/*/0_0_canonicalize.mlir | FileCheck %s --check-prefixes=MERGED,FOLDED
// TREE:      ./builtin_module_no-symbol-name/0_cse.mlir
// TREE-NEXT: ./builtin_module_no-symbol-name/func_func_..{{.}}2Ff/0_0_canonicalize.mlir
// TREE-NEXT: ./builtin_module_no-symbol-name/func_func_..{{.}}2Ff/0_1_cse.mlir

// RUN: not tile-opt %s --canonicalize=max-num-rewrites=1 --load-dialect-plugin=%S/../../../../plugins/quant \
// RUN:   --mlir-pass-pipeline-crash-reproducer="%t crash" 2>&1 | FileCheck %s --check-prefix=REPLAY
// REPLAY: replay it with: tile-opt --run-reproducer '{{.*}} crash' {{.?}}--load-dialect-plugin={{.*}}/plugins/quant

// LOG: // Patterns in canonicalize
func.func @"../f"(%x: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  // LOG: patterns.mlir:[[@LINE+1]]:{{.*}}: 'arith.addi': merge-offsets arith.addi: no match: there are not two constants in a row
  %a = arith.addi %x, %c1 : i32
  // LOG: patterns.mlir:[[@LINE+1]]:{{.*}}: 'arith.addi': merge-offsets arith.addi: applied, as match 1
  %b = arith.addi %a, %c1 : i32
  %c = arith.muli %b, %c1 : i32
  return %c : i32
}
