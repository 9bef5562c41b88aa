/** The examples that only move data, as written, against values worked out here. */
import { expect, test } from "vitest";
import { checkKernel, example, HostTensor } from "../harness/check-kernel.ts";
import { series } from "./kernels.ts";

const targets = ["sm_80", "sm_90a", "sm_100a"] as const;

test.each(targets)("transpose on %s", (target) => {
  const [rows, columns] = [67, 131];
  const { tensors } = checkKernel(example("transpose"), {
    target,
    args: { A: `random:${rows}x${columns}`, B: `random:${columns}x${rows}` },
    moreArgs: [
      { A: "random:72x136", B: "random:136x72" },
      { A: "zeros:0x5", B: "zeros:5x0" },
    ],
  });
  const a = tensors.A.toArray();
  expect(tensors.B.toArray()).toEqual(a.map((_, i) => a[(i % rows) * columns + Math.floor(i / rows)]));
});

test.each(targets)("ragged-sum on %s", (target) => {
  const [width, lengths] = [1101, [0, 1, 63, -4, 1024, 1100, 5000]];
  const X = HostTensor.from("f32", [lengths.length, width], series(lengths.length * width));
  const { tensors } = checkKernel(example("ragged-sum"), {
    target,
    args: { X, lengths, total: series(1024) },
  });
  const sum = (i) =>
    lengths.reduce((total, length, row) => total + (i < length ? row * width + i + 1 : 0), i + 1);
  expect(tensors.total.toArray()).toEqual(series(1024, sum));
});
