import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { expect, test } from "vitest";
import {
  createRegistry,
  DiagnosticError,
  loadModule,
  printOp,
  runPasses,
  withDiagnosticHandler,
} from "../exports/index.ts";

const registry = createRegistry();
const files = readdirSync("test/lit", { recursive: true }).map((path) => `test/lit/${path}`);
/** It only reports. */
const NEVER_ACTS = "print-op-stats";

/** What the pass does with each function of a test, after the passes that its RUN line puts first. */
function outcomesOf(name, text) {
  const line = text.split("\n").find((line) => line.includes("RUN:") && line.includes(`--${name}`));
  const target = /--target=(\w+)/.exec(line)?.[1];
  const steps = [...line.split("|")[0].matchAll(/--([\w-]+)(?:=(\S+))?/g)].filter(([, flag]) =>
    registry.findPass(flag),
  );
  const locations = line.includes("--mlir-print-debuginfo");
  const printed = (module) => module.regions[0].blocks[0].operations.map((op) => printOp(op, { locations }));
  const own = steps.findIndex(([, flag]) => flag === name);
  const run = (module, chosen) => {
    const pipeline = chosen.map(([, flag, options = ""]) => {
      const needsTarget = target && registry.findPass(flag).options?.target;
      return `${flag}{${options}${needsTarget ? ` target=${target}` : ""}}`;
    });
    return chosen.length > 0 ? runPasses(module, pipeline.join(), { registry }) : module;
  };
  return text.split("// -----").flatMap((piece) => {
    let input: ReturnType<typeof loadModule> | undefined;
    try {
      input = run(
        loadModule(piece, { registry, allowUnregistered: line.includes("unregistered") }),
        steps.slice(0, own),
      );
      const output = printed(run(input, [steps[own]]));
      return printed(input).map((func) => (output.includes(func) ? "left alone" : "changed"));
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      return input ? ["refused"] : [];
    }
  });
}

test.each([...registry.passes.keys()].filter((name) => name !== NEVER_ACTS))(
  "%s has a lit test in which it acts, and one in which it does not",
  (name) => {
    const file = files.find((path) => basename(path) === `${name}.mlir`);
    expect(file).toBeDefined();
    const outcomes = withDiagnosticHandler(
      () => {},
      () => outcomesOf(name, readFileSync(file, "utf8")),
    );
    expect(new Set(outcomes).size).toBeGreaterThan(1);
  },
);
