// RUN: tile-opt %s --inline --mlir-print-debuginfo | FileCheck %s --implicit-check-not=@square --implicit-check-not=@fourth --implicit-check-not=@orphan
// RUN: tile-opt %s --symbol-dce | FileCheck %s --check-prefix=DCE --implicit-check-not=@orphan

// DCE: func.func private @square
func.func private @square(%x: i32) -> i32 {
  %square = arith.muli %x, %x : i32
  return %square : i32
}

func.func private @fourth(%x: i32) -> i32 {
  %a = call @square(%x) : (i32) -> i32
  %b = call @square(%a) : (i32) -> i32
  return %b : i32
}

// CHECK-LABEL: func.func private @forever
func.func private @forever(%x: i32) -> i32 {
  %r = call @forever(%x) : (i32) -> i32
  return %r : i32
}

func.func private @orphan() {
  call @orphan() : () -> ()
  return
}

// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[A:.+]] = arith.muli %n, %n
// CHECK-NEXT:    %[[B:.+]] = arith.muli %[[A]], %[[A]]
// CHECK-NEXT:    call @forever(%[[B]])
func.func @main(%n: i32) -> i32 {
  %p = call @fourth(%n) : (i32) -> i32
  %r = call @forever(%p) : (i32) -> i32
  return %r : i32
}

func.func private @pick(%c: i1, %x: i32, %y: i32) -> i32 {
  cf.cond_br %c, ^first, ^second
^first:
  return %x : i32
^second:
  return %y : i32
}

// CHECK-LABEL: func.func @branching
// CHECK-NEXT:    cf.br ^[[ENTRY:.+]](%c, %a, %b :
// CHECK-NEXT:  ^[[ENTRY]](%{{.+}}: i1 {{.*}}, %[[X:.+]]: i32 {{.*}}, %[[Y:.+]]: i32
// CHECK:         cf.br ^[[REST:.+]](%[[X]] : i32)
// CHECK:         cf.br ^[[REST]](%[[Y]] : i32)
// CHECK-NEXT:  ^[[REST]](%picked: i32
// CHECK-NEXT:    arith.addi %picked, %a
func.func @branching(%c: i1, %a: i32, %b: i32) -> i32 {
  %picked = call @pick(%c, %a, %b) : (i1, i32, i32) -> i32
  %sum = arith.addi %picked, %a : i32
  return %sum : i32
}
