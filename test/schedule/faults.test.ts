/** Programs that a scheduler easily gets wrong, or slow. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { emitPtx } from "../../backends/ptx/index.ts";
import { loadModule, lowerModule } from "../../pipelines/index.ts";
import { targets } from "../../targets/index.ts";
import { type Args, type CheckOptions, checkKernel, example, HostTensor } from "../harness/check-kernel.ts";

const source = (name: string) => readFileSync(`test/schedule/faults/${name}.mlir`, "utf8");
const check = (name: string, args: Args, options: Partial<CheckOptions> = {}) =>
  checkKernel(source(name), { target: "sm_90a", args, ...options });
const product = { A: "random:128x128", B: "random:64x128", C: "zeros:128x64" };
const gathered = {
  A: "random:150x200",
  rows: Array.from({ length: 140 }, (_, i) => (i * 37) % 150),
  B: "random:128x200",
  C: "zeros:140x128",
};

describe("is right with", () => {
  it("a bound that takes twelve steps of a binary search", () => {
    check("binary-search", { A: "random:128x192", C: "zeros:128x64", Ends: [64n, 128n, 192n] });
  });

  it("a producer that leaves no warp for the stores", () => {
    check("31-warps", product, { allowSlowCode: true });
  });

  it.each(["sm_80", "sm_90a", "sm_100a"] as const)("split-K at a step near 2^61, on %s", (target) => {
    check(
      "huge-step",
      { ...product, C: "zeros:64x64", s: 2n ** 61n + 64n, u: 2n ** 61n + 1000n },
      { target },
    );
  });

  it("two loops that fit in shared memory only in turn", () => {
    const { diagnostics } = check("two-loops", {
      A: "random:128x512",
      B: "random:128x512",
      C: "zeros:128x128",
    });
    expect(diagnostics.map(({ message }) => message).join()).toContain("has no producer warp");
  });

  it.each([-64, 0])("a grid step of %i, which it refuses", (s) => {
    expect(() => check("run-time-step", { ...product, s })).toThrow(/step.*positive/);
  });
});

describe("is fast with", () => {
  it("gathered rows, which cp.async fetches ahead", () => {
    const { ptx } = check("gathered-rows", gathered);
    expect(ptx).toMatch(/cp\.async\.cg\S* .*, 16/);
    expect(ptx).toMatch(/wgmma\.wait_group\S* 1/);
  });

  it("a permuted operand, which TMA loads", () => {
    expect(check("permuted-operand", gathered).ptx).not.toContain("ld.global");
  });

  it("independent MMAs, which overlap", () => {
    // Small, since the products go through exp2.
    const A = HostTensor.from("bf16", [192, 128], (i) => Math.sin(i * i) / 8);
    const { ptx } = check("independent-mmas", { A, B: "random:192x128", C: "zeros:192x64" });
    expect(ptx).toMatch(/wgmma\.wait_group\S* 1/);
  });

  it("packed weights, which load 16 bytes at a time", () => {
    const { ptx } = check("int4-rows", { W: "random:11x512", y: "zeros:11x8" });
    expect(ptx.match(/ld\.global\S*/g)).toEqual(Array(2).fill("ld.global.nc.v4.b32"));
  });

  it("chained MMAs on sm_80, which stay in registers", () => {
    const args = { A: "random:128x128", B: "random:128x128", C: "zeros:128x128" };
    const { ptx, diagnostics } = check("chained-mmas", args, { target: "sm_80", allowSlowCode: true });
    expect(diagnostics.filter(({ message }) => message.includes("shared memory"))).toEqual([]);
    expect(ptx).not.toMatch(/st\.shared/);
  });
});

it("compiles a kernel the same whatever else is in its module", () => {
  const [together, alone] = [source("module-mates"), example("gemm")].map((text) =>
    emitPtx(lowerModule(loadModule(text), { target: "sm_100a" }), targets.sm_100a).replace(
      /^\s*\.loc .*\n/gm,
      "",
    ),
  );
  const entry = (ptx: string) => /\.entry gemm[\s\S]*?\n\}/.exec(ptx)?.[0] ?? expect.fail("no entry");
  expect(together).toContain("mma.sync");
  expect(entry(together)).toContain("tcgen05.mma");
  expect(entry(together)).toBe(entry(alone));
});

it.each(["masked-tail", "nearly-full"])("keeps two stages of pages in %s", (name) => {
  const report = execFileSync(process.execPath, ["dist/tile-opt.js", "--target=sm_90a", "--emit=schedule"], {
    input: source(name),
  });
  expect(`${report}`).toContain("2 stages of 64x576xbf16");
  check(name, {
    Q: "random:2x64x576",
    KV: "random:5x64x576",
    table: HostTensor.from("i32", [2, 3], [4, 0, 2, 1, 3, 0]),
    lens: [150, 64],
    O: "zeros:2x64x512",
    scale: 0.04,
  });
});
