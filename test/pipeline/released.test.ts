/** Pipelines and scheduled IR, as the first release printed them. */
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { retiredNames } from "../../pipelines/retired-names.ts";
import { checkKernel, example } from "../harness/check-kernel.ts";

const stored = (file: string) => readFileSync(`test/pipeline/released/${file}`, "utf8");
const heads = "random:1x2x200x128";
const kernels = {
  gemm: { A: "random:200x136", B: "random:264x136", C: "zeros:200x264" },
  attention: { Q: heads, K: heads, V: heads, O: heads, scale: 0.09 },
};

describe.each(["sm_80", "sm_90a", "sm_100a"] as const)("the pipeline for %s", (target) => {
  it.each(Object.entries(kernels))("still compiles %s", (name, args) => {
    checkKernel(example(name), { target, args, pipeline: stored(`${target}.txt`), allowSlowCode: true });
  });
});

it("covers every retired name", () => {
  const text = stored("sm_90a.txt") + stored("sm_100a.txt");
  expect(retiredNames.filter(({ name }) => !text.includes(name))).toEqual([]);
});

it.each(["sm_90a", "sm_100a"] as const)("compiles a schedule for %s", (target) => {
  checkKernel(stored(`attention-${target}.mlir`), { target, args: kernels.attention });
});
