func.func @f(%Out: memref<128xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %four = arith.constant 4 : i32
  tile.grid (%i) to (1) step (1) warps(4) {
    %left = tile.alloc : !tile.shared<1xi32>
    tile.fill %left with %four
    tile.per_thread (%t) {
      %rounds = scf.while (%n = %zero) : (i32) -> i32 {
        %x = tile.get %left[0] : i32
        %go = arith.cmpi sgt, %x, %zero : i32
        scf.condition(%go) %n : i32
      } do {
      ^bb0(%n: i32):
        %first = arith.cmpi eq, %t, %c0 : index
        scf.if %first {
          %x = tile.get %left[0] : i32
          %y = arith.subi %x, %one : i32
          tile.set %y to %left[0]
        }
        %next = arith.addi %n, %one : i32
        scf.yield %next : i32
      }
      tile.set %rounds to %Out[%t]
    }
  }
  return
}
