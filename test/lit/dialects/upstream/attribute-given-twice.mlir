// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{'value' is 2 : i32 in the dictionary, but the op's own syntax makes it 1 : i32}}
%0 = arith.constant {value = 2 : i32} 1 : i32

// -----

// expected-error @+1 {{'sym_name' is "b" in the dictionary}}
func.func private @a() attributes {sym_name = "b"}

// -----

// An attribute that the syntax leaves out may stand in the dictionary.
func.func @f(%x: i32) attributes {sym_visibility = "private"} {
  %0 = arith.addi %x, %x {overflowFlags = #arith.overflow<nsw>} : i32
  return
}
