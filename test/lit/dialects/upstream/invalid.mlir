// RUN: tile-opt %s --split-input-file --verify-diagnostics | FileCheck %s

func.func @scalable_to_fixed(%v: vector<[4]xf16>) {
  // expected-error @+1 {{only the element type may change}}
  %wide = arith.extf %v : vector<[4]xf16> to vector<4xf32>
  return
}

// -----

func.func @unsigned_counter(%n: ui32) {
  // expected-error @+1 {{needs a signless integer or an index}}
  scf.for %i = %n to %n step %n : ui32 {}
  return
}

// -----

func.func @alignment() {
  // expected-error @+1 {{not a power of two}}
  %m = memref.alloc() {alignment = 24} : memref<4xf32>
  return
}

// -----

func.func @outer() {
  // expected-error @+1 {{its parent 'func.func' is not a symbol table}}
  func.func @inner() { return }
  return
}

// -----

// CHECK: memref.dim %m, %axis : memref<*xi8>
func.func @unranked_is_valid(%m: memref<*xi8>, %axis: index) -> index {
  %extent = memref.dim %m, %axis : memref<*xi8>
  return %extent : index
}
