/** Ways of filling a product's operands, and of starting its sum, that the examples do not use. */
import { expect, test } from "vitest";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { kernel, series } from "../memory/kernels.ts";

const gemm = example("gemm").replaceAll("256", "128");
const args = { A: "random:130x72", B: "random:72x72", C: "zeros:130x72" };

test("a sum that starts from a bias stays in flight", () => {
  const source = gemm.replace("@gemm(", "@gemm(%bias: memref<?xf32>, ").replace(
    /%zero = .*/,
    `%row = tile.load %bias[%n] : tensor<128xf32>
    %zero = tile.broadcast %row dim(0) : tensor<128x128xf32>`,
  );
  const { ptx } = checkKernel(source, { target: "sm_90a", args: { ...args, bias: "random:72" } });
  expect(ptx).toContain("wgmma.wait_group.sync.aligned 1");
});

test("pairs halve a B that has leading axes of its own", () => {
  const source = gemm
    .replace("%b = tile.alloc : !tile.shared<", "$&1x")
    .replace("to %b", "to %b[0]")
    .replace("%a, %b,", "%a, %b[0],");
  expect(checkKernel(source, { target: "sm_100a", args }).ptx).toContain("tcgen05.mma.cta_group::2");
});

test.each(["sm_90a", "sm_100a"] as const)("an operand is copied row by row on %s", (target) => {
  const source = kernel(
    "%A: memref<64x64xf16>, %order: memref<64xi32>, %C: memref<64x64xf32>",
    `%a = tile.alloc : !tile.shared<64x64xf16>
    scf.for %i = %c0 to %c64 step %c1 {
      %stored = memref.load %order[%i] : memref<64xi32>
      %row = arith.index_cast %stored : i32 to index
      tile.copy %A[%row] to %a[%i]
    }
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %square = tile.gemm %a, %a, %zero transpose_b : tensor<64x64xf32>
    tile.store %square to %C`,
  );
  const { ptx } = checkKernel(source, { target, args: { order: series(64, (i) => (5 * i) % 64) } });
  expect(ptx).toMatch(/wgmma|tcgen05.mma/);
});

test("a chip without fp8 multiplies it as f16", () => {
  const source = gemm.replace(/(\?x\?|x64)xbf16>(?! \{tile.align = 16\}\))/g, "$1xf8E4M3FN>");
  const args = { A: "random:72x80", B: "random:40x80", C: "zeros:72x40" };
  expect(checkKernel(source, { target: "sm_80", args, allowSlowCode: true }).ptx).toContain(
    "f32.f16.f16.f32",
  );
});

test("a product that falls back to mma.sync on Hopper keeps its registers", () => {
  const source = gemm
    .replace(/(\?x\?|x64)xbf16>(?! \{tile.align = 16\}\))/g, "$1xi8>")
    .replace(/%b = .*/, "%b = tile.alloc : !tile.shared<64x128xi8>")
    .replace("%B[%n, %k]", "%B[%k, %n]")
    .replace(" transpose_b", "")
    .replace("warps(8)", "warps(4)")
    .replace(/%out = .*\n.*%out/, "tile.store %sum")
    .replace("dense<0.0>", "dense<0>")
    .replaceAll(/xf32|xbf16/g, "xi32");
  const shapes = { A: "random:130x80", B: "random:80x48", C: "zeros:130x48" };
  expect(checkKernel(source, { target: "sm_90a", args: shapes }).ptx).toContain("mma.sync");
});

test("a loader gets the registers that twelve workers' warps leave unused", () => {
  const source = example("gemm")
    .replaceAll("128", "192")
    .replaceAll("256", "176")
    .replace("warps(8)", "warps(12)");
  expect(checkKernel(source, { target: "sm_100a", args }).ptx).toContain(
    "setmaxnreg.dec.sync.aligned.u32 56",
  );
});

test.each(["sm_80", "sm_90a", "sm_120a"] as const)(
  "on %s, a scale for each step runs ahead with the tiles",
  (target) => {
    const source = `
func.func @scaled(%A: memref<?x64xf16> {tile.align = 16}, %Scales: memref<?x?xf32>, %C: memref<64x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) {
      %a = tile.load %A[%k, 0] : tensor<64x64xf16>
      %part = tile.gemm %a, %a, %zero transpose_b : tensor<64x64xf32>
      %before = arith.subi %k, %c1 : index
      %scale = tile.get %Scales[%before, 2] : f32
      %scales = tile.splat %scale : tensor<64x64xf32>
      %next = math.fma %part, %scales, %acc : tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %sum to %C[0, 0]
  }
  return
}`;
    // The first step and the last two read outside the scales.
    const given = { A: "random:80x64", Scales: "random:9x3", C: "zeros", n: 12 };
    const { ptx, diagnostics } = checkKernel(source, { target, args: given, moreArgs: [{ ...given, n: 0 }] });
    expect(diagnostics.filter(({ message }) => message.includes("not TMA"))).toEqual([]);
    expect(ptx).toMatch(/cp\.async\.ca\.shared\.global .*, 4\b/);
    expect(ptx).not.toContain("ld.global");
  },
);

test.each([
  ["sm_90a", "multicast::cluster", true],
  ["sm_100a", "cta_group::2", false],
] as const)("on %s, a scale that all tiles share leaves them their %s", (target, sharing, runsAhead) => {
  const source = gemm.replace("@gemm(", "@gemm(%Scales: memref<?xf32>, ").replace(
    /(%\w+) = tile.gemm %a, %b, (%\w+) (.*) : (.*)/,
    `%part = tile.gemm %a, %b, %zero $3 : $4
      %scale = tile.get %Scales[%k] : f32
      %scales = tile.splat %scale : $4
      $1 = math.fma %part, %scales, $2 : $4`,
  );
  const { ptx } = checkKernel(source, { target, args: { ...args, Scales: "random:72" } });
  expect(/cp\.async\.ca\.shared\.global .*, 4\b/.test(ptx)).toBe(runsAhead);
  expect(ptx).toContain(sharing);
});

test.each([
  [64, 32, "warps(4)", 0],
  [832, 32, "warps(8)", 1],
  // Ping-pong and a limit of the grid each leave fewer registers than four warps could have.
  [1024, 8, "warps(4)", 1],
  [512, 32, "warps(4) attributes {tile.ping_pong_tiles = false, max_registers = 128}", 1],
])("queries of %i columns wait in spare registers for %i keys, with %s", (depth, keys, grid, fromShared) => {
  const scores = `tensor<64x${keys}xf32>`;
  const source = `
func.func @decode(%Q: memref<?x${depth}xf16>, %K: memref<?x${depth}xf16>, %S: memref<?x${keys}xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %step = arith.constant ${keys} : index
  %rows:2 = tile.shape %Q
  tile.grid (%m) to (%rows#0) step (64) ${grid} {
    %q = tile.alloc : !tile.shared<64x${depth}xf16>
    tile.copy %Q[%m, 0] to %q
    %zero = arith.constant dense<0.0> : ${scores}
    %top = scf.for %k = %c0 to %n step %step iter_args(%before = %zero) -> (${scores}) {
      %keys = tile.load %K[%k, 0] : tensor<${keys}x${depth}xf16>
      %scores = tile.gemm %q, %keys, %before transpose_b : ${scores}
      %next = arith.maxnumf %scores, %before : ${scores}
      scf.yield %next : ${scores}
    }
    tile.store %top to %S[%m, 0]
  }
  return
}`;
  const given = { Q: `random:150x${depth}`, K: `random:70x${depth}`, S: `zeros:150x${keys}`, n: 70 };
  const { ptx } = checkKernel(source, {
    target: "sm_90a",
    args: given,
    multiprocessors: 1,
    moreArgs: [{ ...given, n: 0 }],
  });
  const has = (a: string) => Number(new RegExp(`wgmma.mma_async\\S* \\{[^}]*\\}, ${a}`).test(ptx));
  expect([has("\\{"), has("%rd")]).toEqual([1, fromShared]);
});
