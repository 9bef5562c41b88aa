import { expect, it } from "vitest";
import { assemble } from "../../backends/cubin/ptxas.ts";
import { emitPtx } from "../../backends/ptx/index.ts";
import { ptxDialect } from "../../dialects/ptx/index.ts";
import { loadModule, lowerModule } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { targetNames, targets } from "../../targets/index.ts";
import { instructionForms } from "./instruction-forms.ts";

it("lists every op among the forms", () => {
  const text = instructionForms("sm_90a") + instructionForms("sm_100a");
  expect(ptxDialect.operations.filter(({ name }) => !new RegExp(`${name}\\b`).test(text))).toEqual([]);
});

it.each(targetNames)("ptxas takes every form on %s, which prints and parses back", (target) => {
  const lowered = lowerModule(loadModule(instructionForms(target)), { target });
  const text = printOp(lowered);
  expect(printOp(loadModule(text))).toBe(text);
  expect(printOp(loadModule(printOp(lowered, { generic: true })), { generic: true })).toBe(
    printOp(lowered, { generic: true }),
  );
  expect(assemble(emitPtx(lowered, targets[target]), target).cubin.length).toBeGreaterThan(0);
});
