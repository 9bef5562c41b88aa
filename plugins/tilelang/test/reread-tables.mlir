// RUN: tile-opt %s %{tilelang} --tilelang-reread-tables | FileCheck %s

// The entry of %Table is read again. That of %Out is not, since the kernel has overwritten it by then.
// CHECK:      %[[AT:.+]] = arith.addi %{{.+}}, %{{.+}} : index
// CHECK-NEXT: %[[ENTRY:.+]] = tile.get %Table[%[[AT]]]
// CHECK:      arith.addi %[[ENTRY]], %{{.+}} : i32
// CHECK:      tile.extract %old[%b]
func.func @tables(%Table: memref<16xi32>, %Out: memref<8xi32>) {
  tile.grid (%b) to (1) step (1) warps(1) {
    %table = tile.load %Table[8] : tensor<8xi32>
    %doubled = arith.addi %table, %table : tensor<8xi32>
    %old = tile.load %Out[0] : tensor<8xi32>
    %entry = tile.extract %doubled[%b] : i32
    tile.fill %Out with %entry
    %before = tile.extract %old[%b] : i32
    tile.set %before to %Out[1]
  }
  return
}
