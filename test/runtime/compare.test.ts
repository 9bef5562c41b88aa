import { expect, it } from "vitest";
import { loadModule } from "../../pipelines/index.ts";
import { compareTensors } from "../../runtime/compare.ts";
import { kernelNoise } from "../../runtime/kernel-noise.ts";
import { example, HostTensor, interpretKernel } from "../harness/check-kernel.ts";

function mismatches(type: HostTensor["type"], got: (number | bigint)[], want: (number | bigint)[]): number {
  return compareTensors(HostTensor.from(type, [got.length], got), HostTensor.from(type, [want.length], want))
    .mismatches;
}

it("allows one unit in the last place of a narrow output, and not two", () => {
  expect(mismatches("bf16", [1 + 2 ** -7], [1])).toBe(0);
  expect(mismatches("bf16", [1 + 2 ** -6], [1])).toBe(1);
});

it("compares integers, infinities and NaN exactly", () => {
  expect(mismatches("i64", [2n ** 60n + 1n], [2n ** 60n])).toBe(1);
  expect(mismatches("f32", [NaN, Infinity, -0], [NaN, Infinity, 0])).toBe(0);
  expect(mismatches("f32", [NaN, 1, 3e38, -Infinity], [1, NaN, Infinity, Infinity])).toBe(4);
});

it("does not let a few huge values hide errors in the rest", () => {
  expect(mismatches("f32", [1, 1, 1, 1, 1.01, -1e30], [1, 1, 1, 1, 1, -1e30])).toBe(1);
});

it("catches a product that drops one of 2048 terms in most elements", () => {
  const [A, B] = [1, 2].map((seed) => HostTensor.random("bf16", [16, 2048], seed));
  const clipped = HostTensor.from(
    "bf16",
    A.shape,
    A.toArray().map((value, i) => (i % 2048 === 2047 ? 0 : value)),
  );
  const [right, wrong] = [A, clipped].map(
    (A) => interpretKernel(example("gemm"), { args: { A, B, C: "zeros:16x16" } }).C,
  );
  expect(
    compareTensors(wrong, right, {}, kernelNoise(loadModule(example("gemm")))).mismatches,
  ).toBeGreaterThan(100);
});

it("widens the tolerance only for kernels that round on the way", () => {
  expect(["gemm", "ragged-sum", "attention"].map((name) => kernelNoise(loadModule(example(name))))).toEqual([
    0,
    0,
    2 ** -6,
  ]);
});
