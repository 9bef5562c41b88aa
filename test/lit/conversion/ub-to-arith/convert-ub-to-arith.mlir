// RUN: tile-opt %s --convert-ub-to-arith --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @numbers
// CHECK-NEXT:    arith.constant 0 : i8
// CHECK-NEXT:    arith.constant dense<0.000000e+00> : tensor<4xf16>
func.func @numbers() -> (i8, tensor<4xf16>) {
  %scalar = ub.poison : i8
  %tensor = ub.poison : tensor<4xf16>
  return %scalar, %tensor : i8, tensor<4xf16>
}

// -----

func.func @buffer() {
  // expected-error @+1 {{memref<4xf32> is not a number or a tensor of a static shape}}
  %buffer = ub.poison : memref<4xf32>
  return
}
