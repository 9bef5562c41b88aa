// RUN: tile-opt %s --print-op-stats -o /dev/null 2>&1 | FileCheck %s --strict-whitespace --match-full-lines
// RUN: tile-opt %s --canonicalize --print-op-stats=json -o /dev/null 2>&1 | FileCheck %s --check-prefix=JSON

//      CHECK:Operations encountered:
// CHECK-NEXT:-----------------------
// CHECK-NEXT:    arith.addi   , 2
// CHECK-NEXT:  builtin.module , 1
// CHECK-NEXT:     func.func   , 1
// CHECK-NEXT:     func.return , 1

// JSON:      {
// JSON-NEXT:   "arith.addi" : 1,
func.func @f(%x: i32) -> i32 {
  %used = arith.addi %x, %x : i32
  %unused = arith.addi %x, %x : i32
  return %used : i32
}
