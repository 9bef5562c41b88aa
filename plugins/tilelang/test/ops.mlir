// RUN: tile-opt %s %{tilelang} --split-input-file --verify-diagnostics | tile-opt %{tilelang} | FileCheck %s

// CHECK-LABEL: func.func @round_trip
// CHECK:         tilelang.buffer "global" [%n] of %X {name = "X"} : !tilelang.buffer<ui8>
// CHECK:         tilelang.buffer "global" [%n] of %x strides [%one] offset %one
// CHECK:         tilelang.for serial %one, %n attributes {num_stages = 2 : i64} {
// CHECK:           tilelang.call "tl.tileop.copy"(%item, %one) keywords ["disable_tma"] : none
// CHECK:           } else {
func.func @round_trip(%X: memref<?xi8>, %size: i32) {
  %one = tilelang.constant(1) : i32
  %n = tilelang.expr extent(%size) : i32
  %x = tilelang.buffer "global" [%n] of %X {name = "X"} : !tilelang.buffer<ui8>
  %view = tilelang.buffer "global" [%n] of %x strides [%one] offset %one : !tilelang.buffer<i8>
  tilelang.for serial %one, %n attributes {num_stages = 2} {
  ^body(%i: i32):
    %item = tilelang.load %x[%i] : ui8
    %copy = tilelang.call "tl.tileop.copy"(%item, %one) keywords ["disable_tma"] : none
    %less = tilelang.expr lt(%i, %n) : i1
    tilelang.if %less {
      tilelang.evaluate %copy
    } else {
      tilelang.store %item to %x[%one]
    }
  }
  return
}

// -----

func.func @too_few(%a: i32) {
  // expected-error @+1 {{takes 2 operands for add, but got 1}}
  %sum = tilelang.expr add(%a) : i32
  return
}
