/** The choices that only chips with tensor memory make, each run beside the interpreter. */
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { checkKernel, example, HostTensor } from "../harness/check-kernel.ts";

const target = "sm_100a";
const twoTiles = readFileSync("bench/sass/attention.mlir", "utf8");
const heads = (length, scale, shape = `1x2x${length}x128`) => ({
  Q: `random:${shape}`,
  K: `random:${shape}`,
  V: `random:${shape}`,
  O: `zeros:${shape}`,
  scale,
});
const without = (option) => ({ [`tile-to-llvm.${option}`]: false });
const threadsOf = ({ plan }) => Number(/"threads":(\d+)/.exec(JSON.stringify(plan))[1]);

describe("attention on two tiles", () => {
  const run = (options) =>
    checkKernel(twoTiles, { target, args: heads(300, 0.3), multiprocessors: 1, ...options });

  it("takes every choice, and spills nothing", () => {
    // With the larger scale, maxima jump by more than they may lag.
    const checked = run({ moreArgs: [heads(300, 4, "1x1x300x128"), heads(70, -0.3)], schedules: [0, 1] });
    expect(checked.diagnostics).toEqual([]);
    expect(threadsOf(checked)).toBe(512);
    for (const instruction of ["fma.rn.f32x2", "add.rp.f32x2", "try_cancel", "vote.sync.any"])
      expect(checked.ptx).toContain(instruction);
  });

  it("hands the scores and the factors over once each, with no barrier among the softmax's warps", () => {
    const { ptx } = run();
    const loop = /tcgen05\.ld[\s\S]*?tcgen05\.wait::st[\s\S]*?bra /.exec(ptx)[0];
    expect(loop.match(/mbarrier\.\w+|bar\.\w+|elect/g)).toEqual([
      "mbarrier.try_wait",
      "mbarrier.arrive",
      "mbarrier.arrive",
    ]);
  });

  it("gives the accumulator back from a loop that does not run", () => {
    const source = twoTiles
      .replace("%end = arith.addi %m, %c256", "%end = arith.addi %m, %c0")
      .replace("%sum0 = arith.constant dense<0.0>", "%sum0 = arith.constant dense<1.0>");
    const checked = checkKernel(source, { target, args: heads(600, 0.3), multiprocessors: 1 });
    expect(threadsOf(checked)).toBe(512);
  });

  it("keeps the scores' columns in the MMA warp of a pair", () => {
    const source = twoTiles
      .replace("%end = arith.addi %m, %c256", "%end = arith.addi %seq, %c0")
      .replace("warps(8) {", "warps(8) attributes {tile.multicast = 2, tile.pair} {");
    const options = { target, args: heads(520, 0.3, "1x1x520x128"), multiprocessors: 2, allowSlowCode: true };
    expect(checkKernel(source, options).ptx).toMatch(/commit.cta_group::2\S*shared::cluster.b64/);
  });

  it.each([
    ["polynomials", "add.rp.f32x2"],
    ["steal-work", "try_cancel"],
  ])("does without %s", (option, instruction) => {
    expect(run({ passOptions: without(option) }).ptx).not.toContain(instruction);
  });

  it("has a warpgroup less without rescale-warps", () => {
    expect(threadsOf(run({ passOptions: without("rescale-warps"), allowSlowCode: true }))).toBe(384);
  });

  it("has one copy of the softmax without ping-pong", () => {
    const [two, one] = [{}, without("ping-pong")].map(
      (passOptions) => run({ passOptions, allowSlowCode: true }).ptx.split("ex2.approx").length - 1,
    );
    expect(2 * one).toBe(two);
  });

  it("gives other roundings without lagging maxima, within the tolerance", () => {
    const [lagged, exact] = [{}, without("lag-maxima")].map(
      (passOptions) => run({ passOptions }).tensors.O.storage,
    );
    expect(lagged).not.toEqual(exact);
  });
});

it.each(["sm_100f", "sm_103a", "sm_110a"] as const)("steals uneven tiles on %s", (target) => {
  const { ptx } = checkKernel(twoTiles, { target, args: heads(300, 0.1), multiprocessors: 1 });
  expect(ptx).toContain("try_cancel");
});

it("steals even tiles where it is told to, also with no tile to steal", () => {
  const matrices = (m) => ({ A: `random:${m}x72`, B: "random:264x72", C: `zeros:${m}x264` });
  const { ptx } = checkKernel(example("gemm"), {
    target,
    passOptions: { ...without("pair"), "tile-to-llvm.steal-work": true },
    args: matrices(300),
    moreArgs: [matrices(1)],
    multiprocessors: 2,
  });
  expect(ptx).toContain("try_cancel");
});

it("computes 2^x as a polynomial to 13 bits, and exactly at integers and at the ends", () => {
  const source = `func.func @exp2(%X: memref<4096xf32>, %Y: memref<4096xf32>) {
    tile.grid (%i) to (4096) step (1024) warps(4) {
      %x = tile.load %X[%i] : tensor<1024xf32>
      %y = math.exp2 %x fastmath<afn> {tile.polynomial = 1} : tensor<1024xf32>
      tile.store %y to %Y[%i]
    }
    return
  }`;
  const exact = [0, 1, -1, 126, 127, -126, -Infinity, Infinity, Number.NaN, -1e30, 1e30, 128, -200];
  const X = HostTensor.from("f32", [4096], (i) => exact[i] ?? -125 + i / 16.37);
  const { tensors, ptx } = checkKernel(source, {
    target,
    args: { X, Y: "zeros" },
    tolerance: { rtol: 1e-4, atol: 0 },
  });
  expect(ptx).not.toContain("ex2");
  expect(exact.map((_, i) => tensors.Y.reader()(i))).toEqual(exact.map((x) => Math.fround(2 ** x)));
});

it("masks whole rows by bits, under every order and where the columns wrap", () => {
  const orders = ["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
  const masks = [
    ...orders.flatMap((order) => [`cmpi ${order}, %col, %row`, `cmpi ${order}, %row, %col`]),
    "andi %m0, %m11",
    "ori %m2, %m13",
  ];
  const step = (mask, i) => `
      %m${i} = arith.${mask} : tensor<128x64x${mask.startsWith("cmpi") ? "i32" : "i1"}>
      %y${i} = arith.select %m${i}, %x, %other : tensor<128x64xi1>, !tile
      tmem.store %y${i} to %t
      %z${i} = tmem.load %t : !tile
      tile.store %z${i} to %Y[${i}, 0, 0]`;
  const source = `!tile = tensor<128x64xi32>
  func.func @masks(%Y: memref<${masks.length}x128x64xi32>, %columns: i32, %rows: i32) {
    tile.grid (%i) to (1) step (1) warps(4) {
      %t = tmem.alloc : !tmem.buffer<128x64xi32>
      %x = arith.constant dense<5> : !tile
      %other = arith.constant dense<-7> : !tile
      %col = tile.iota dim(1) from %columns : !tile
      %row = tile.iota dim(0) from %rows : !tile
      ${masks.map(step).join("")}
    }
    return
  }`;
  const [args, ...moreArgs] = [
    [0, -20],
    [-13, -70],
    [2 ** 31 - 41, 2 ** 31 - 70],
    [2 ** 31 - 32, -60],
  ].map(([columns, rows]) => ({ Y: "zeros", columns, rows }));
  const { ptx } = checkKernel(source, { target, args, moreArgs, allowSlowCode: true });
  expect(ptx.match(/setp\.[lg][te]/g).length).toBeLessThan(4 * masks.length);
});

it("multiplies NVFP4 on pairs, at ragged sizes", () => {
  const scales = (rows) => HostTensor.from("f8E4M3FN", [rows, 8, 32, 16], (i) => 0.5 + (i % 7) / 4);
  const { ptx } = checkKernel(readFileSync("bench/sass/nvfp4.mlir", "utf8"), {
    target,
    args: {
      A: "random:300x256",
      A_scales: scales(3),
      B: "random:136x256",
      B_scales: scales(2),
      C: "zeros:300x136",
    },
    multiprocessors: 2,
  });
  expect(ptx).toMatch(/tcgen05.mma.cta_group::2.kind::mxf4nvf4/);
  expect(ptx).toContain("cp.async.bulk.tensor.2d.global.shared");
});
