import { describe, expect, it } from "vitest";
import { assemble } from "../../backends/cubin/ptxas.ts";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { range, reportOf, simulate } from "./harness/cases.ts";
import { gemmArguments } from "./harness/compiled.ts";
import { foreignCases } from "./harness/foreign.ts";
import { handWrittenKernels } from "./kernels/index.ts";
import { survivorsOf } from "./mutation/mutants.ts";

const SEEDS = range(5);

describe.each(handWrittenKernels)("the hand-written kernel $name", (kernel) => {
  it("assembles, and runs right and clean under five seeds", () => {
    assemble(kernel.ptx, kernel.target);
    for (const seed of SEEDS) {
      const result = simulate(kernel, { seed });
      expect([reportOf(result), ...result.mismatches]).toEqual([""]);
    }
    expect(simulate(kernel, { checks: false })).toMatchObject({ ok: true, mismatches: [] });
  });

  it("is reported whichever synchronisation is deleted or altered", () => {
    const { mutants, survivors } = survivorsOf(kernel);
    expect(mutants).toBeGreaterThan(1);
    expect(survivors.map(({ line, change }) => `line ${line}: ${change}`)).toEqual([]);
  });
});

for (const testCase of foreignCases()) {
  it(`another compiler's ${testCase.name} gives its expected output under five seeds`, () => {
    for (const seed of SEEDS) {
      const result = simulate(testCase, { seed });
      expect(result.ok, reportOf(result)).toBe(true);
      expect(result.mismatches).toEqual([]);
    }
  });
}

it.each(["sm_90a", "sm_100a"] as const)("gemm.mlir runs right and clean for %s", (target) => {
  checkKernel(example("gemm"), {
    target,
    args: gemmArguments(200, 264, 136),
    moreArgs: [gemmArguments(1, 8, 8)],
    schedules: [0, 1],
  });
});
