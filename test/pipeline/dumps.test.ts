/** No pass hands data to another outside the IR, so every dump is a complete input. */
import { describe, expect, it } from "vitest";
import { emitPtx } from "../../backends/ptx/index.ts";
import type { Operation } from "../../ir/index.ts";
import { type PassRun, printPass } from "../../pass-manager/index.ts";
import { loadModule, lowerModule, runPasses } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { type TargetName, targets } from "../../targets/index.ts";
import { example } from "../harness/check-kernel.ts";

// TILE_DUMP_CASES="attention:sm_90a,transpose:sm_80" checks others.
const cases = (process.env.TILE_DUMP_CASES ?? "gemm:sm_90a,gemm:sm_100a,transpose:sm_90a")
  .split(",")
  .map((each) => each.split(":"));

describe.each(cases)("%s for %s", (name, target) => {
  const ptxOf = (module: Operation) =>
    emitPtx(module, targets[target as TargetName]).replace(/^\s*\.(loc|file) .*\n/gm, "");
  const runs: PassRun[] = [];
  let expected: string;
  const dumps = () => {
    const observers = [{ passRan: (run: PassRun) => runs.push(run) }];
    expected ??= ptxOf(lowerModule(loadModule(example(name)), { target, observers }));
    return runs.flatMap(({ step, before, after = before, moduleWith }, index) =>
      after === before
        ? []
        : [{ pass: step.pass.name, text: printOp(moduleWith(after)), rest: runs.slice(index + 1) }],
    );
  };

  it("parses, verifies and prints each dump unchanged, and the remaining passes give the same PTX", () => {
    expect(dumps().length).toBeGreaterThan(8);
    for (const { pass, text, rest } of dumps()) {
      const module = loadModule(text);
      expect(printOp(module) === text, `the text after ${pass} changes`).toBe(true);
      const lowered = runPasses(module, rest.map(({ step }) => printPass(step)).join(), {
        verifyEach: false,
      });
      expect.soft(ptxOf(lowered) === expected, `the PTX differs from the dump after ${pass}`).toBe(true);
    }
  });

  it("gives the same PTX when the whole pipeline runs on a dump", () => {
    const differing = dumps().filter(
      ({ text }) => ptxOf(lowerModule(loadModule(text), { target })) !== expected,
    );
    expect(differing.map(({ pass }) => pass)).toEqual([]);
  });
});
