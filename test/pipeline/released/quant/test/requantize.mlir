// RUN: tile-opt %s %{quant} --quant-to-arith | FileCheck %s --implicit-check-not=quant.
// RUN: tile-opt %s %{quant} --emit=quant-parameters | FileCheck %s --check-prefix=JSON
// RUN: tile-run %s %{quant} --target=sm_90a --check

// JSON: {"requantize":[{"scale":0.03125,"zero":-20}]}
!q = !quant.tensor<32x64xi8, #quant.affine<0.03125, -20>>

// Adds three slices of X to A, and rounds to bytes after each, so some sums saturate.
// CHECK-LABEL: @requantize
// CHECK:         scf.for {{.*}} iter_args(%{{.+}} = %bytes) -> (tensor<32x64xi8>)
// CHECK:           math.roundeven
func.func @requantize(%A: memref<32x64xi8>, %X: memref<3x32x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  tile.grid (%block) to (%c1) step (1) warps(4) {
    %bytes = tile.load %A : tensor<32x64xi8>
    %start = quant.wrap %bytes : !q
    %end = scf.for %i = %c0 to %c3 step %c1 iter_args(%q = %start) -> (!q) {
      %real = quant.dequantize %q : tensor<32x64xf32>
      %x = tile.load %X[%i] : tensor<32x64xf32>
      %sum = arith.addf %real, %x : tensor<32x64xf32>
      %next = quant.quantize %sum : !q
      scf.yield %next : !q
    }
    %out = quant.unwrap %end : tensor<32x64xi8>
    tile.store %out to %A
  }
  return
}
