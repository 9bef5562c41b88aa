/** test/python/ops compares the operators' values and gradients with float64. */
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { operators } from "../../kernels/index.ts";
import { executePlan } from "../../runtime/execute-plan.ts";
import { compile, compileTuned, HostTensor, output, tunedOperator } from "../../runtime/index.ts";

const gridsOf = (kernel: unknown): string[] => `${kernel}`.match(/tile\.grid .*/g) ?? [];

test("every operator builds the function that it is listed as", () => {
  for (const [name, operator] of Object.entries(operators)) {
    const [variant] = operator.choice({}).variants;
    expect(operator.build({}, [variant]).name).toBe(name);
  }
});

test("a setting asks for one variant, and the target for those that the chip has", () => {
  expect(gridsOf(operators.matmul({ tileN: 96 }))).toEqual([expect.stringContaining("step (128, 96)")]);
  const splits = (target: string) =>
    operators.softmax_forward.choice({ target }).variants.map(({ settings }) => settings.split);
  expect(splits("sm_90a")).toContain("cluster");
  expect(splits("sm_80")).not.toContain("cluster");
});

test("each call from Node runs the variant that suits it", () => {
  let launched: string[] = [];
  const matmul = compileTuned(
    "matmul",
    { type: "f32" },
    { device: "sim", target: "sm_80", simulator: { multiprocessors: 132 } },
  );
  const { plan } = matmul.program();
  const launcher = {
    multiprocessors: 132,
    workspace: () => 256n,
    clear() {},
    launch: ({ kernel }) => launched.push(kernel),
  };
  const chosen = ([m, n, k]: number[]): string[] => {
    launched = [];
    const shapes = [
      [m, k],
      [k, n],
      [m, n],
    ];
    const views = shapes.map((shape, i) => ({
      type: "f32" as const,
      shape,
      strides: [shape[1], 1],
      address: BigInt(i + 1) << 40n,
    }));
    executePlan(plan.functions[0], views, launcher);
    return launched;
  };
  const [large, small, deep] = [
    [8448, 8192, 1024],
    [256, 256, 64],
    [64, 64, 65536],
  ].map(chosen);
  expect([large.length, small.length, deep.length]).toEqual([1, 1, 2]);
  expect(new Set([...large, ...small, ...deep]).size).toBe(4);

  const [a, b] = [HostTensor.from("f32", [1, 4], [1, 2, 3, 4]), HostTensor.from("f32", [4, 4], (i) => i)];
  expect(matmul(a, b, output([1, 4]))[0].toArray()).toEqual([80, 90, 100, 110]);
  expect(() => matmul(a, b, output([2, 4]))).toThrow(
    "argument 'C' must have the extent on axis 0 that 'A' has on axis 0",
  );
});

test("saved tuning adds a variant, unless the tuner found none better", () => {
  const tuning = join(mkdtempSync(join(tmpdir(), "tuning-")), "tuning.yaml");
  const gridsWith = (tuned: string): string[] => {
    const found = "gpu: NVIDIA H200, microseconds: 3, shapes: { gate: [64, 512] }, options: {}";
    writeFileSync(
      tuning,
      `{ version: 1, winners: [{ kernel: swiglu_forward, target: sm_90a, parameters: {}, tuned: ${tuned}, ${found} }] }`,
    );
    return gridsOf(tunedOperator("swiglu_forward", {}, { tuning }));
  };
  expect(gridsWith("{ tileColumns: 512 }")).toEqual([
    expect.stringContaining("(256, 8)"),
    expect.stringContaining("(512, 8)"),
  ]);
  expect(gridsWith("{}")).toHaveLength(1);
});

test("settings that hold too few columns refuse a wider row", () => {
  const softmax = compile(operators.softmax_forward({ tileColumns: 32, split: "none" }), {
    device: "interp",
  });
  expect(() => softmax(HostTensor.zeros("bf16", [1, 40]), output([1, 40]))).toThrow(
    "rows of at most 32 elements",
  );
});
