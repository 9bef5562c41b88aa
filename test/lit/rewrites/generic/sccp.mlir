// RUN: tile-opt %s --split-input-file --sccp | FileCheck %s

// The branch that would change %x runs only if %x has changed.
// CHECK-LABEL: @round_a_loop
// CHECK:      %one = arith.constant 1 : i32
// CHECK-NEXT: %[[ONE:.+]] = arith.constant 1 : i32
// CHECK-NEXT: return %[[ONE]]
func.func @round_a_loop(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %last = scf.for %i = %one to %n step %one iter_args(%x = %one) -> i32 : i32 {
    %differs = arith.cmpi ne, %x, %one : i32
    %next = scf.if %differs -> i32 {
      scf.yield %i : i32
    } else {
      scf.yield %x : i32
    }
    scf.yield %next : i32
  }
  return %last : i32
}

// -----

// CHECK-LABEL: @through_blocks
// CHECK:      %[[FOUR:.+]] = arith.constant 4 : i32
// CHECK-NEXT: return %[[FOUR]]
func.func @through_blocks(%other: i32) -> i32 {
  %true = arith.constant true
  %two = arith.constant 2 : i32
  cf.cond_br %true, ^join(%two : i32), ^join(%other : i32)
^join(%x: i32):
  %sum = arith.addi %x, %x : i32
  return %sum : i32
}

// -----

// CHECK-LABEL: @counts
// CHECK:      %next = arith.addi %x, %one
// CHECK:      return %last
func.func @counts(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %last = scf.for %i = %one to %n step %one iter_args(%x = %one) -> i32 : i32 {
    %next = arith.addi %x, %one : i32
    scf.yield %next : i32
  }
  return %last : i32
}
