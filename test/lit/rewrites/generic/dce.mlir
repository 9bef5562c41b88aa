// RUN: tile-opt %s --dce | FileCheck %s

// %dead only feeds itself. %feeds reaches the result through %kept, one iteration later.
// CHECK-LABEL: @loop
// CHECK-NEXT:    scf.for {{.*}} iter_args(%feeds = %y, %kept = %x) -> (i32, i32)
// CHECK-NEXT:      %square = arith.muli %feeds, %feeds
// CHECK-NEXT:      scf.yield %square, %feeds :
func.func @loop(%n: index, %x: i32, %y: i32) -> i32 {
  %start = arith.addi %x, %y : i32
  %r:3 = scf.for %i = %n to %n step %n iter_args(%dead = %start, %feeds = %y, %kept = %x) -> (i32, i32, i32) {
    %next = arith.addi %dead, %kept : i32
    %square = arith.muli %feeds, %feeds : i32
    scf.yield %next, %square, %feeds : i32, i32, i32
  }
  return %r#2 : i32
}

// CHECK-LABEL: @while
// CHECK-NEXT:    scf.while (%a = %x) : (i32) -> i32
// CHECK-NEXT:      %go = arith.cmpi
// CHECK-NEXT:      scf.condition(%go) %a : i32
// CHECK:           scf.yield %twice : i32
func.func @while(%x: i32, %y: i64) -> i32 {
  %r:2 = scf.while (%b = %y, %a = %x) : (i64, i32) -> (i32, i64) {
    %go = arith.cmpi ne, %a, %x : i32
    scf.condition(%go) %a, %b : i32, i64
  } do {
  ^body(%c: i32, %d: i64):
    %twice = arith.addi %c, %c : i32
    scf.yield %d, %twice : i64, i32
  }
  return %r#0 : i32
}

func.func private @unknown() -> i32

// CHECK-LABEL: @effects
// CHECK-NEXT:    scf.if %c {
// CHECK-NEXT:      call @unknown
// CHECK:         return
// CHECK-NOT:     ^
func.func @effects(%c: i1, %x: i32) {
  %pure = scf.if %c -> i32 {
    scf.yield %x : i32
  } else {
    scf.yield %x : i32
  }
  %impure = scf.if %c -> i32 {
    %u = func.call @unknown() : () -> i32
    scf.yield %u : i32
  } else {
    scf.yield %pure : i32
  }
  return
^unreachable:
  %v = func.call @unknown() : () -> i32
  return
}
