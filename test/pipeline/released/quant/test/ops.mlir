// RUN: tile-opt %s %{quant} --canonicalize --split-input-file --verify-diagnostics --verify-roundtrip | FileCheck %s

!half = !quant.tensor<4x8xi8, #quant.affine<0.5, 3>>
!quarter = !quant.tensor<4x8xi8, #quant.affine<0.25, 3>>

// CHECK-LABEL: @round_trips
// CHECK:         %other = quant.quantize %real : !quant.tensor<4x8xi8, #quant.affine<2.500000e-01, 3>>
// CHECK-NEXT:    return %bytes, %other
func.func @round_trips(%bytes: tensor<4x8xi8>) -> (tensor<4x8xi8>, !quarter) {
  %q = quant.wrap %bytes : !half
  %real = quant.dequantize %q : tensor<4x8xf32>
  %same = quant.quantize %real : !half
  %other = quant.quantize %real : !quarter
  %back = quant.unwrap %same : tensor<4x8xi8>
  return %back, %other : tensor<4x8xi8>, !quarter
}

// -----

// expected-error @+1 {{zero point 200 is not a byte}}
func.func private @zero_point(!quant.tensor<4xi8, #quant.affine<1.0, 200>>)

// -----

func.func @shape(%bytes: tensor<4xi8>) {
  // expected-error @+1 {{cannot change the shape of tensor<4xi8>}}
  %q = quant.wrap %bytes : !quant.tensor<8xi8, #quant.affine<1.0, 0>>
  return
}
