/** The interpreter against plain loops. */
import { expect, it } from "vitest";
import { bf16 } from "../../numerics/index.ts";
import { compareTensors } from "../../runtime/compare.ts";
import { example, HostTensor, interpretKernel } from "../harness/check-kernel.ts";

/** A times the transpose of B. */
function product(a: readonly number[], b: readonly number[], k: number): number[] {
  const n = b.length / k;
  return Array.from({ length: (a.length / k) * n }, (_, at) => {
    let sum = 0;
    for (let i = 0; i < k; i++) sum += a[Math.floor(at / n) * k + i] * b[(at % n) * k + i];
    return sum;
  });
}

function expectValues(actual: HostTensor, expected: readonly number[], noise = 0) {
  const comparison = compareTensors(actual, HostTensor.from(actual.type, actual.shape, expected), {}, noise);
  expect(comparison.examples).toEqual([]);
}

it.each(["gemm", "gemm-roles"])("%s multiplies ragged matrices", (name) => {
  const args = { A: "random:130x264", B: "random:136x264", C: "random:130x136" };
  const { A, B, C } = interpretKernel(example(name), { args });
  expectValues(C, product(A.toArray(), B.toArray(), 264));
});

it("gives zeros for K = 0", () => {
  const { C } = interpretKernel(example("gemm"), {
    args: { A: "zeros:2x0", B: "zeros:8x0", C: "random:2x8" },
  });
  expect(C.toArray()).toEqual(Array(16).fill(0));
});

it("chains products through tensor memory", () => {
  const { A, B1, B2, D } = interpretKernel(example("chained-gemm"));
  const first = product(A.toArray(), B1.toArray(), 192).map(bf16.round);
  expectValues(D, product(first, B2.toArray(), 192), 2 ** -10);
});

it("computes causal attention", () => {
  const [length, dim, scale] = [140, 128, 0.125];
  const heads = `random:1x1x${length}x${dim}`;
  const { Q, K, V, O } = interpretKernel(example("attention"), {
    args: { Q: heads, K: heads, V: heads, O: heads, scale },
  });
  const scores = product(Q.toArray(), K.toArray(), dim);
  const weights = Array.from({ length }, (_, row) => {
    const raw = scores
      .slice(row * length, (row + 1) * length)
      .map((score, key) => (key <= row ? Math.exp(score * scale) : 0));
    const total = raw.reduce((a, b) => a + b);
    return raw.map((weight) => weight / total);
  });
  expectValues(O, product(weights.flat(), V.permute([0, 1, 3, 2]).toArray(), length), 2 ** -6);
});

it("hands 41 + 1 from one warp to another", () => {
  expect(interpretKernel(example("handoff"), { args: { in: [41] } }).out.toArray()).toEqual([42]);
});

it("sums ragged rows, with lengths that are negative or too long", () => {
  const lengths = [3, 0, -2, 2000];
  const { X, total } = interpretKernel(example("ragged-sum"), {
    args: { X: "random:4x1030", lengths, total: "zeros" },
  });
  const x = X.toArray();
  const column = (j: number) =>
    lengths.reduce((sum, length, row) => sum + (j < length ? x[row * 1030 + j] : 0), 0);
  expectValues(
    total,
    Array.from({ length: 1024 }, (_, j) => column(j)),
  );
});

it("transposes an odd shape", () => {
  const { A, B } = interpretKernel(example("transpose"), {
    args: { A: "random:67x131", B: "random:131x67" },
  });
  expect(B.toArray()).toEqual(A.permute([1, 0]).toArray());
});
