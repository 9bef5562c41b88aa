import { describe, expect, it } from "vitest";
import { f32 } from "../../numerics/index.ts";
import { Gpu } from "../../runtime/cuda/gpu.ts";
import { CASE_TYPES, valuesOf } from "../../simulator/cases/index.ts";
import { targets } from "../../targets/index.ts";
import { type Case, range, reportOf, simulate } from "./harness/cases.ts";
import { compiledCase, gemmArguments } from "./harness/compiled.ts";
import { foreignCases } from "./harness/foreign.ts";
import { runOnGpu } from "./harness/on-gpu.ts";
import { handWrittenKernels } from "./kernels/index.ts";
import { probes } from "./probes/index.ts";
import { digests } from "./probes/probe.ts";
import { scalarProbe } from "./probes/scalar.ts";
import { APPROXIMATE_FORMS } from "./probes/scalar-forms.ts";

const gpu = Gpu.find();
const isHopper = gpu?.computeCapability === 90;

/** Integers exactly. Floats to a unit in the last place of the buffer's largest value, or 2^-18 of it for f32. */
function expectAgreement(testCase: Case): void {
  const simulated = simulate(testCase);
  expect(simulated.ok, reportOf(simulated)).toBe(true);
  const real = runOnGpu(gpu, testCase);
  for (const [name, { dtype }] of testCase.launch.buffers) {
    const [ours, theirs] = [simulated.buffers, real].map((buffers) => valuesOf(dtype, buffers.get(name)));
    const type = CASE_TYPES[dtype];
    const largest = theirs.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
    const error = ours.reduce((most, value, index) => Math.max(most, Math.abs(value - theirs[index])), 0);
    expect(error, name).toBeLessThanOrEqual(
      "format" in type ? largest * 2 ** -Math.min(type.format.fractionBits, 18) : 0,
    );
  }
}

describe.skipIf(!gpu)("whole kernels give on the simulator what they give on the GPU", () => {
  const heads = "random:1x2x200x128";
  const examples = {
    gemm: gemmArguments(200, 264, 136),
    transpose: { A: "random:200x77", B: "zeros:77x200" },
    handoff: {},
    attention: { Q: heads, K: heads, V: heads, O: heads, scale: 0.09 },
    "gemm-hopper": gemmArguments(300, 264, 328),
  };
  for (const target of ["sm_80", "sm_90a"] as const) {
    for (const [name, args] of Object.entries(examples)) {
      if (name === "gemm-hopper" && target === "sm_80") continue;
      it.skipIf(!gpu?.canRun(targets[target]))(`${name} for ${target}`, () =>
        expectAgreement(compiledCase(name, target, args)),
      );
    }
  }
  for (const testCase of gpu ? [...handWrittenKernels, ...foreignCases()] : []) {
    it.skipIf(!gpu.canRun(targets[testCase.target]))(testCase.name, () => expectAgreement(testCase));
  }
});

describe.skipIf(!isHopper)("single instructions on a Hopper GPU", () => {
  it.each(probes)("$name agrees bit for bit", (probe) => {
    expect(digests(probe, simulate(probe, { exactMma: true }).buffers)).toEqual(
      digests(probe, runOnGpu(gpu, probe)),
    );
  });

  it.each(Object.entries(APPROXIMATE_FORMS))("%s is within its bound", (form, bound) => {
    const probe = scalarProbe(form, [form]);
    const [ours, theirs] = [simulate(probe).buffers, runOnGpu(gpu, probe)].map(
      (buffers) => new Uint32Array(buffers.get("out").buffer),
    );
    const apart = range(ours.length / 2, (index) =>
      [ours, theirs].map((words) => f32.decode(words[2 * index])),
    ).filter(([a, b]) => !Object.is(a, b) && !(Math.abs(a - b) <= bound * Math.max(Math.abs(a), 1)));
    expect(apart).toEqual([]);
  });
});
