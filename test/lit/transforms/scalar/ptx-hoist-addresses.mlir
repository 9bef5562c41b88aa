// RUN: tile-opt %s --split-input-file --ptx-hoist-addresses | FileCheck %s

// CHECK-LABEL: @changed(
// CHECK:       arith.addi
// CHECK:       scf.for
// CHECK-NEXT:  ptx.tcgen05_mma
func.func @changed(%d: i32, %a: i64, %b: i64, %shape: i32, %more: i1, %n: i32) {
  scf.for %i = %d to %n step %shape : i32 {
    %next = arith.addi %a, %b : i64
    ptx.tcgen05_mma d(%d) a(%a) b(%next) descriptor(%shape) accumulate(%more) kind(f16)
  }
  return
}

// -----

// CHECK-LABEL: @left_alone(
// CHECK:       scf.for
// CHECK-NEXT:  arith.addi
func.func @left_alone(%d: i32, %a: i64, %b: i64, %shape: i32, %n: i32) {
  scf.for %i = %d to %n step %shape : i32 {
    %next = arith.addi %a, %b : i64
    ptx.st[%next] space(global) values(%i)
  }
  return
}

// -----

// CHECK-LABEL: @streaming(
// CHECK:       arith.muli
// CHECK:       scf.for
// CHECK-NEXT:  ptx.cp_async
func.func @streaming(%from: i64, %c0: i32, %n: i32, %step: i32) attributes {ptx.kernel, ptx.threads = 128 : i64} {
  %thread = ptx.special register(tid.x) : i32
  scf.for %i = %c0 to %n step %step : i32 {
    %to = arith.muli %thread, %step : i32
    ptx.cp_async[%to] source(%from) bytes(16)
  }
  return
}

// -----

// CHECK-LABEL: @short_of_registers(
// CHECK:       scf.for
// CHECK-NEXT:  arith.muli
func.func @short_of_registers(%from: i64, %c0: i32, %n: i32, %step: i32) attributes {ptx.kernel, ptx.threads = 128 : i64} {
  %thread = ptx.special register(tid.x) : i32
  ptx.setmaxnreg action(dec) count(24)
  scf.for %i = %c0 to %n step %step : i32 {
    %to = arith.muli %thread, %step : i32
    ptx.cp_async[%to] source(%from) bytes(16)
  }
  return
}
