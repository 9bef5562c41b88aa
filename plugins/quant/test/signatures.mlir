// RUN: tile-opt %s %{quant} --quant-to-arith | FileCheck %s --implicit-check-not=quant. --implicit-check-not=unrealized

!q = !quant.tensor<4xi8, #quant.affine<0.5, 0>>

// CHECK: func.func private @declared(tensor<4xi8>) -> tensor<4xi8>
func.func private @declared(!q) -> !q

// CHECK: func.func @caller(%{{.+}}: tensor<4xi8>) -> (tensor<4xf32>, tensor<4xi8>)
// CHECK: call @declared(%{{.+}}) : (tensor<4xi8>) -> tensor<4xi8>
func.func @caller(%q: !q) -> (tensor<4xf32>, !q) {
  %next = func.call @declared(%q) : (!q) -> !q
  %real = quant.dequantize %next : tensor<4xf32>
  return %real, %next : tensor<4xf32>, !q
}
