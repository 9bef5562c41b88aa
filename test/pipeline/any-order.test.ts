import { expect, it } from "vitest";
import { DiagnosticError } from "../../ir/index.ts";
import { createRegistry, loadModule, lowerModule, runPasses } from "../../pipelines/index.ts";
import { example } from "../harness/check-kernel.ts";

const passes = [...createRegistry().passes.values()].filter(({ kind }) => kind === "pass");
const levels = ["tile-select-mmas", "tile-infer-layouts", "nvgpu-to-ptx", "convert-scf-to-llvm"];

it.each(["sm_80", "sm_100a"])("any pass at any level gives valid IR or a diagnostic (%s)", (target) => {
  const modules = [loadModule(example("gemm"))];
  const passRan = ({ step, after }) => levels.includes(step.pass.name) && modules.push(after);
  lowerModule(modules[0], { target, observers: [{ passRan }] });
  expect(modules.length).toBeGreaterThan(levels.length);
  const faults = modules.flatMap((module, level) =>
    passes.flatMap((pass) => {
      try {
        runPasses(module, [pass], { target });
        return [];
      } catch (error) {
        const refused =
          error instanceof DiagnosticError &&
          !error.notes.some((note) => /became invalid/.test(note.message));
        return refused ? [] : `${pass.name} at level ${level}: ${error}`;
      }
    }),
  );
  expect(faults).toEqual([]);
});
