import { expect, it } from "vitest";
import { assemble } from "../../backends/cubin/ptxas.ts";
import { emitPtx } from "../../backends/ptx/index.ts";
import { versionOfInstructions } from "../../backends/ptx/version.ts";
import { ptxDialect } from "../../dialects/ptx/index.ts";
import { loadModule, lowerModule } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { type TargetName, targetNames, targets } from "../../targets/index.ts";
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

/** What ptxas says of the module under an older `.version`, or nothing if it takes it. */
function objections(ptx: string, target: TargetName, version: string): string {
  try {
    assemble(ptx.replace(/^\.version .*/, `.version ${version}`), target);
    return "";
  } catch (error) {
    return error.message;
  }
}

it.each(targetNames)("gives each form the PTX version that ptxas asks for on %s", (name) => {
  const target = targets[name];
  const ptxOf = (text: string) => emitPtx(lowerModule(loadModule(text), { target: name }), target);
  // Nothing is known of what inline assembly needs.
  expect(Number(/^\.version (\S+)/.exec(ptxOf(instructionForms(name)))?.[1])).toBeGreaterThanOrEqual(8.7);
  const ptx = ptxOf(instructionForms(name, { inlineAssembly: false }));
  const lines = ptx.split("\n");
  const asked = lines.map(() => Number(target.ptxVersion));
  // ptxas stops after one kind of objection, so it is asked under each version.
  const versions = [
    "7.0",
    "7.1",
    "7.4",
    "7.7",
    "7.8",
    "8.0",
    "8.1",
    "8.2",
    "8.3",
    "8.4",
    "8.5",
    "8.6",
    "8.7",
    "8.8",
    "9.0",
  ];
  const log = versions
    .filter((version) => version >= target.ptxVersion)
    .map((version) => objections(ptx, name, version));
  for (const [, line, version] of log
    .join("\n")
    .matchAll(/line (\d+);.* requires PTX ISA (?:\.version |version )?(\d\.\d)/g)) {
    asked[line - 1] = Math.max(asked[line - 1], Number(version));
  }
  const differing = lines.flatMap((line, i) =>
    Number(versionOfInstructions(line, target)) === asked[i] ? [] : [`${asked[i]}: ${line}`],
  );
  expect(differing).toEqual([]);
  expect(lines[0]).toBe(`.version ${Math.max(...asked).toFixed(1)}`);
});
