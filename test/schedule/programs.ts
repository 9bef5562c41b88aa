/** Portable programs with their sizes as parameters. */

export function gemm({
  m = 128,
  n = 64,
  k = 64,
  warps = 8,
  input = "bf16",
  sum = "f32",
  clauses = "transpose_b",
  align = 16,
  grid = "",
  loop = "",
} = {}): string {
  const [turnA, turnB] = [clauses.includes("transpose_a"), clauses.includes("transpose_b")];
  const acc = `tensor<${m}x${n}x${sum}>`;
  return `
func.func @gemm(%A: memref<?x?x${input}> {tile.align = ${align}}, %B: memref<?x?x${input}> {tile.align = ${align}},
                %C: memref<?x?x${sum}> {tile.align = 16}) {
  %c0 = arith.constant 0 : index
  %step = arith.constant ${k} : index
  %M, %N = tile.shape %C
  ${turnA ? "%K, %rows" : "%rows, %K"} = tile.shape %A
  tile.grid (%m, %n) to (%M, %N) step (${m}, ${n}) warps(${warps}) attributes {${grid}} {
    %a = tile.alloc : !tile.shared<${turnA ? `${k}x${m}` : `${m}x${k}`}x${input}>
    %b = tile.alloc : !tile.shared<${turnB ? `${n}x${k}` : `${k}x${n}`}x${input}>
    %zero = arith.constant dense<${sum === "i32" ? "0" : "0.0"}> : ${acc}
    %sum = scf.for %k = %c0 to %K step %step iter_args(%acc = %zero) -> (${acc}) {
      tile.copy %A[${turnA ? "%k, %m" : "%m, %k"}] to %a
      tile.copy %B[${turnB ? "%n, %k" : "%k, %n"}] to %b
      %next = tile.gemm %a, %b, %acc ${clauses} : ${acc}
      scf.yield %next : ${acc}
    } {${loop}}
    tile.store %sum to %C[%m, %n]
  }
  return
}`;
}

export function gemmArgs(m: number, n: number, k: number, clauses = "transpose_b") {
  return {
    A: clauses.includes("transpose_a") ? `random:${k}x${m}` : `random:${m}x${k}`,
    B: clauses.includes("transpose_b") ? `random:${n}x${k}` : `random:${k}x${n}`,
    C: `random:${m}x${n}`,
  };
}

/** `mask` defines %visible from %row, %col and %window. The loop runs from %from to %end. */
export function attention({
  mask = "%visible = arith.cmpi sle, %col, %row : !ints",
  from = "%c0",
  m = 128,
  n = 32,
  warps = 8,
} = {}): string {
  return `
!heads = memref<?x?x32xf16>
!block = tensor<${m}x${n}xf32>
!ints = tensor<${m}x${n}xi32>
!out = tensor<${m}x32xf32>
!column = tensor<${m}xf32>
func.func @attention(%Q: !heads, %K: !heads, %V: !heads, %O: !heads, %scale: f32, %width: i32) {
  %c0 = arith.constant 0 : index
  %rows = arith.constant ${m} : index
  %step = arith.constant ${n} : index
  %heads, %seq, %dim = tile.shape %Q
  tile.grid (%m, %h) to (%seq, %heads) step (${m}, 1) warps(${warps}) {
    %q = tile.alloc : !tile.shared<${m}x32xf16>
    %k = tile.alloc : !tile.shared<${n}x32xf16>
    %v = tile.alloc : !tile.shared<${n}x32xf16>
    %zero = arith.constant dense<0.0> : !block
    %nothing = arith.constant dense<0.0> : !out
    %hidden = arith.constant dense<-1.0e4> : !block
    %max0 = arith.constant dense<-1.0e3> : !column
    %sum0 = arith.constant dense<0.0> : !column
    %factor = tile.splat %scale : !block
    %window = tile.splat %width : !ints
    %row = tile.iota dim(0) from %m : !ints
    %end = arith.addi %m, %rows : index
    %late = arith.muli %h, %rows : index
    tile.copy %Q[%h, %m, 0] to %q
    %total, %peak, %norm = scf.for %n = ${from} to %end step %step
        iter_args(%acc = %nothing, %max = %max0, %sum = %sum0) -> (!out, !column, !column) {
      tile.copy %K[%h, %n, 0] to %k
      tile.copy %V[%h, %n, 0] to %v
      %raw = tile.gemm %q, %k, %zero transpose_b : !block
      %scaled = arith.mulf %raw, %factor fastmath<contract> : !block
      %col = tile.iota dim(1) from %n : !ints
      ${mask}
      %scores = arith.select %visible, %scaled, %hidden : tensor<${m}x${n}xi1>, !block
      %block_max = tile.reduce max %scores dim(1) : !column
      %new_max = arith.maxnumf %max, %block_max : !column
      %shift = tile.broadcast %new_max dim(1) : !block
      %centred = arith.subf %scores, %shift fastmath<contract> : !block
      %p = math.exp2 %centred fastmath<afn> : !block
      %drop = arith.subf %max, %new_max : !column
      %decay = math.exp2 %drop fastmath<afn> : !column
      %block_sum = tile.reduce add %p dim(1) : !column
      %new_sum = math.fma %sum, %decay, %block_sum fastmath<reassoc,contract> : !column
      %decays = tile.broadcast %decay dim(1) : !out
      %kept = arith.mulf %acc, %decays : !out
      %weights = arith.truncf %p : !block to tensor<${m}x${n}xf16>
      %new_acc = tile.gemm %weights, %v, %kept : !out
      scf.yield %new_acc, %new_max, %new_sum : !out, !column, !column
    }
    %tiny = arith.constant dense<1.0e-3> : !column
    %positive = arith.addf %norm, %tiny : !column
    %norms = tile.broadcast %positive dim(1) : !out
    %mean = arith.divf %total, %norms : !out
    %out = arith.truncf %mean : !out to tensor<${m}x32xf16>
    tile.store %out to %O[%h, %m, 0]
  }
  return
}`;
}

export function attentionArgs(heads: number, length: number, scale = 0.25, width = 0) {
  const shape = `random:${heads}x${length}x32`;
  return { Q: shape, K: shape, V: shape, O: shape, scale, width };
}

/** Options of the standard pipeline, as checkKernel takes them. */
export function pinned(options: Record<string, number | boolean>) {
  return Object.fromEntries(Object.entries(options).map(([name, value]) => [`tile-to-llvm.${name}`, value]));
}
