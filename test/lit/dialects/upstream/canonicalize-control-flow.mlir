// RUN: tile-opt %s --canonicalize --allow-unregistered-dialect | FileCheck %s

// CHECK-LABEL: func.func @adjacent
// CHECK-NEXT:    scf.if %c {
// CHECK-NEXT:      %[[A:.+]] = "use.first"
// CHECK-NEXT:    } else {
// CHECK-NEXT:      "use.second"(%x)
// CHECK-NEXT:    }
// CHECK-NEXT:    return
func.func @adjacent(%c: i1, %x: i32) {
  %true = arith.constant true
  %not = arith.xori %c, %true : i1
  %r = scf.if %c -> i32 {
    %a = "use.first"() : () -> i32
    scf.yield %a : i32
  } else {
    scf.yield %x : i32
  }
  scf.if %not {
    "use.second"(%r) : (i32) -> ()
  }
  return
}

// CHECK-LABEL: func.func @apart
// CHECK-COUNT-2: scf.if %c
func.func @apart(%c: i1) {
  scf.if %c { "use.first"() : () -> () }
  "use.between"() : () -> ()
  scf.if %c { "use.second"() : () -> () }
  return
}

// CHECK-LABEL: func.func @nested
// CHECK-NEXT:    %[[BOTH:.+]] = arith.andi %a, %b
// CHECK-NEXT:    scf.if %[[BOTH]] {
// CHECK-NEXT:      "use.it"
func.func @nested(%a: i1, %b: i1) {
  scf.if %a {
    scf.if %b { "use.it"() : () -> () }
  }
  return
}

// CHECK-LABEL: func.func @known_condition
// CHECK:         scf.if %c {
// CHECK-NEXT:      "use.it"(%x)
// CHECK-NEXT:    } else {
// CHECK-NEXT:      "use.it"(%y)
func.func @known_condition(%c: i1, %x: i32, %y: i32) {
  scf.if %c {
    %picked = arith.select %c, %x, %y : i32
    "use.it"(%picked) : (i32) -> ()
  } else {
    %picked = arith.select %c, %x, %y : i32
    "use.it"(%picked) : (i32) -> ()
  }
  return
}

// CHECK-LABEL: func.func @parallel
// CHECK:         scf.parallel (%i, %k) = (%n, %n) to (%m, %m) step (%n, %m) {
// CHECK-NEXT:      "use.it"(%i, %c1, %k)
func.func @parallel(%n: index, %m: index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.parallel (%i, %j) = (%n, %c1) to (%m, %c2) step (%n, %c1) {
    scf.parallel (%k) = (%n) to (%m) step (%m) {
      "use.it"(%i, %j, %k) : (index, index, index) -> ()
    }
  }
  return
}

// CHECK-LABEL: func.func @diamond
// CHECK-NEXT:    %[[PICKED:.+]] = arith.select %c, %x, %y
// CHECK-NEXT:    return %[[PICKED]]
func.func @diamond(%c: i1, %x: i32, %y: i32) -> i32 {
  cf.cond_br %c, ^again, ^right
^again:
  cf.cond_br %c, ^end(%x, %y : i32, i32), ^right
^right:
  cf.br ^end(%y, %x : i32, i32)
^end(%used: i32, %unused: i32):
  return %used : i32
}

// CHECK-LABEL: func.func @endless
// CHECK:       ^[[LOOP:.+]]: //
// CHECK-NEXT:    cf.br ^[[LOOP]]
func.func @endless() {
  cf.br ^a
^a:
  cf.br ^b
^b:
  cf.br ^a
}

// CHECK-LABEL: func.func @poison
// CHECK-NEXT:    %[[POISON:.+]] = ub.poison : i32
// CHECK-NEXT:    return %[[POISON]], %x
func.func @poison(%c: i1, %x: i32) -> (i32, i32) {
  %p = ub.poison : i32
  %sum = arith.addi %x, %p : i32
  %picked = arith.select %c, %sum, %x : i32
  return %sum, %picked : i32, i32
}
