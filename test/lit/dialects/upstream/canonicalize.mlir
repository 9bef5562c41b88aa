// RUN: tile-opt %s --canonicalize --allow-unregistered-dialect --split-input-file | FileCheck %s

// CHECK-LABEL: func.func @offsets
// CHECK-NEXT:    %[[C:.+]] = arith.constant 8 : i32
// CHECK-NEXT:    %[[R:.+]] = arith.subi %[[C]], %x : i32
// CHECK-NEXT:    return %[[R]]
func.func @offsets(%x: i32) -> i32 {
  %c2 = arith.constant 2 : i32
  %c10 = arith.constant 10 : i32
  %sum = arith.addi %c2, %x overflow<nsw> : i32
  %rest = arith.subi %c10, %sum : i32
  return %rest : i32
}

// -----

// CHECK-LABEL: func.func @constants
// CHECK-DAG:     %[[DOWN:.+]] = arith.constant 2.048000e+03 : f16
// CHECK-DAG:     %[[UP:.+]] = arith.constant 2.050000e+03 : f16
// CHECK-DAG:     %[[HIGH:.+]] = arith.constant -2 : i8
// CHECK-DAG:     %[[POWER:.+]] = arith.constant -1 : i8
// CHECK:         return %[[DOWN]], %[[UP]], %[[HIGH]], %[[POWER]]
func.func @constants() -> (f16, f16, i8, i8) {
  %x = arith.constant 2049.5 : f32
  %down = arith.truncf %x toward_zero : f32 to f16
  %up = arith.truncf %x : f32 to f16
  %ones = arith.constant -1 : i8
  %low, %high = arith.mului_extended %ones, %ones : i8
  %power = math.ipowi %ones, %ones : i8
  return %down, %up, %high, %power : f16, f16, i8, i8
}

// -----

// Neither a NaN's payload nor an undefined result is given a made-up value.
// CHECK-LABEL: func.func @left_alone
// CHECK:         arith.negf
// CHECK:         arith.divsi
func.func @left_alone() -> (f32, i32) {
  %nan = arith.constant 0x7FC00123 : f32
  %negated = arith.negf %nan : f32
  %zero = arith.constant 0 : i32
  %quotient = arith.divsi %zero, %zero : i32
  return %negated, %quotient : f32, i32
}

// -----

// CHECK-LABEL: func.func @structured
// CHECK-NEXT:    %[[R:.+]] = arith.select %c, %x, %y
// CHECK-NEXT:    scf.if %c {
// CHECK-NEXT:      "other.effect"(%[[R]])
// CHECK-NEXT:    }{{$}}
func.func @structured(%c: i1, %x: f32, %y: f32) {
  %picked = scf.if %c -> f32 {
    scf.yield %x : f32
  } else {
    %same = scf.execute_region -> f32 {
      scf.yield %y : f32
    }
    scf.yield %same : f32
  }
  scf.if %c {
    "other.effect"(%picked) : (f32) -> ()
  } else {
  }
  return
}

// -----

// CHECK-LABEL: func.func @known_branches
// CHECK-NEXT:    %[[R:.+]] = call @known_branches(%y, %x)
// CHECK-NEXT:    return %[[R]]
// CHECK-NEXT:  }
func.func @known_branches(%x: i32, %y: i32) -> i32 {
  %true = arith.constant true
  %two = arith.constant 2 : i32
  cf.assert %true, "never"
  cf.switch %two : i32, [default: ^exit(%x : i32), 2: ^call(%y : i32)]
^call(%first: i32):
  %callee = func.constant @known_branches : (i32, i32) -> i32
  %result = func.call_indirect %callee(%first, %x) : (i32, i32) -> i32
  cf.cond_br %true, ^exit(%result : i32), ^call(%result : i32)
^exit(%last: i32):
  return %last : i32
}

// -----

// In a graph region an op may use its own result. Rewriting must still end.
// CHECK: %loop = arith.addi %loop
%one = arith.constant 1 : i32
%loop = arith.addi %loop, %one : i32
"other.use"(%loop) : (i32) -> ()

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
