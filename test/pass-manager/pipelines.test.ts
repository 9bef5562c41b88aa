import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { FuncOp } from "../../dialects/func/index.ts";
import { emitRemark, integerAttr, mapOps, UsageError, withDiagnosticHandler } from "../../ir/index.ts";
import { LocatedUsageError } from "../../pass-manager/errors.ts";
import {
  boolOption,
  DoesNotFitError,
  definePass,
  definePipeline,
  enumOption,
  extensionPoint,
  firstThatFits,
  intOption,
  listOption,
  parsePipeline,
  printSchedule,
  resolvePipeline,
  schedule,
  stringOption,
} from "../../pass-manager/index.ts";
import { parsePipelineFile } from "../../pass-manager/pipeline-file.ts";
import { createRegistry, loadModule, runPasses } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { runs } from "../harness/sampling.ts";

const grow = definePass({
  name: "grow",
  summary: "Adds to a function's size.",
  anchor: FuncOp,
  options: { byCount: intOption(1, "How much", { min: 0 }) },
  run(func, { byCount }) {
    emitRemark(func.location, `grew by ${byCount}`);
    return func.withAttribute(
      "demo.size",
      integerAttr(Number(func.attributes["demo.size"]?.value ?? 0) + byCount),
    );
  },
});
const place = definePass({
  name: "place",
  summary: "Refuses a large function.",
  anchor: FuncOp,
  options: { room: intOption(3, "The limit") },
  run(func, { room }) {
    if (func.attributes["demo.size"].value > room) throw new DoesNotFitError(func.location, "too large");
    return func;
  },
});
const settings = definePass({
  name: "settings",
  summary: "Has every kind of option.",
  options: {
    flag: boolOption(false, ""),
    text: stringOption("", ""),
    sizes: listOption(intOption(0, "")),
    mode: enumOption(["a", "b"], undefined, ""),
  },
  run: (op) => op,
});
const dropReturns = definePass({
  name: "drop-returns",
  summary: "Breaks the IR.",
  run: (root) => mapOps(root, (op) => (op.name === "func.return" ? [] : op)),
});
const fit = definePipeline({
  name: "fit",
  summary: "Grows as far as there is room.",
  options: { room: intOption(3, "The limit") },
  steps: ({ room }) => [
    extensionPoint("portable"),
    firstThatFits([8, 4, 2, 1].map((byCount) => [grow.with({ byCount }), place.with({ room })])),
  ],
});

const withDemo = () =>
  createRegistry().use({ name: "demo", passes: [grow, place, settings, dropReturns, fit] });
const registry = withDemo();
const module = loadModule("func.func @f() { return }");
const expand = (text: string, options = {}) =>
  printSchedule(schedule(parsePipeline(text, registry), registry, options));

describe("first-that-fits", () => {
  it("starts each attempt from the snapshot, and reports only the one that fits", () => {
    const heard: string[] = [];
    const observer = {
      passRan: ({ step }) => heard.push(step.pass.name),
      attemptDropped: () => heard.push("dropped"),
    };
    const result = withDiagnosticHandler(
      ({ message }) => heard.push(message),
      () => runPasses(module, "fit", { registry, observers: [observer] }),
    );
    expect(printOp(result)).toContain("demo.size = 2");
    expect(heard).toEqual(["dropped", "dropped", "grew by 2", "grow", "place"]);
  });

  it("fails with the last attempt's error", () => {
    expect(() => runPasses(module, "fit{room=0}", { registry })).toThrow("too large");
  });

  it("replays from its printed form", () => {
    const text = expand("func.func(fit{room=5})");
    expect(expand(text)).toBe(text);
    expect(printOp(runPasses(module, text, { registry }))).toContain("demo.size = 4");
  });
});

it("lets a plugin add steps, and an override set an option", () => {
  const extended = withDemo().use({ name: "more", extensions: { portable: [grow.with({ byCount: 10 })] } });
  const result = runPasses(module, "fit", { registry: extended, overrides: ["place.room=14"] });
  expect(printOp(result)).toContain("demo.size = 14");
  expect(() => expand("cse", { overrides: ["place.room=1"] })).toThrow("'place', which does not run");
});

it.each([true, false])("names the pass that broke the IR (verifyEach: %s)", (verifyEach) => {
  expect(() => runPasses(module, "drop-returns,grow", { registry, verifyEach })).toThrow(
    expect.objectContaining({
      notes: [expect.objectContaining({ message: expect.stringContaining("'drop-returns'") })],
    }),
  );
});

describe("pipeline text", () => {
  it.each([
    ["builtin.module(cse", "expected ',' or the ')' that closes 'builtin.module('"],
    ["cse,,dce", "expected the name of a pass"],
    ["grow{by-cuont=2}", "did you mean 'by-count'?"],
    ["grow{by-count=-1}", "expected at least 0"],
    ["settings", "needs the option 'mode'"],
    ["func.fun(cse)", "did you mean 'func.func'?"],
    ["scf.for(cse)", "not isolated from above"],
    ["func.func(symbol-dce)", "cannot be nested on 'func.func'"],
  ])("refuses %s", (text, message) => {
    expect(() => expand(text)).toThrow(message);
  });

  it("keeps any option text", () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(..."ab ,=(){}\"'\\") }), (text) => {
        const printed = printSchedule(schedule([settings.with({ text, mode: "a" })], registry));
        expect(schedule(parsePipeline(printed, registry), registry)[0].options.text).toBe(text);
      }),
      { numRuns: runs(1000) },
    );
  });

  it("is refused as bad usage or prints back stably, whatever it is", () => {
    const token = fc.constantFrom(
      ...",(){}= \"'",
      "cse",
      "grow",
      "by-count=2",
      "func.func(",
      "fit",
      "first-that-fits(",
      "attempt(",
      "any",
    );
    fc.assert(
      fc.property(fc.array(token), (tokens) => {
        let printed: string;
        try {
          printed = expand(tokens.join(""));
        } catch (error) {
          return error instanceof UsageError;
        }
        return expand(printed) === printed;
      }),
      { numRuns: runs(3000) },
    );
  });
});

describe("pipeline files", () => {
  const expandFile = (text: string) =>
    printSchedule(schedule(resolvePipeline(parsePipelineFile(text, "p.yaml"), registry), registry));

  it("mean the same as the text", () => {
    const file =
      "version: 1\r\npasses:\r\n- func.func: &tidy [cse, dce]\r\n- settings: {mode: b, sizes: [1, 2], flag: true}\r\n- any: *tidy";
    expect(expandFile(file)).toBe(expand("func.func(cse,dce),settings{mode=b sizes=1,2 flag},any(cse,dce)"));
  });

  it.each([
    ["- cse\n- grwo", 2, "did you mean 'grow'?"],
    ["- grow:\n    by-count: many", 2, "expected an integer"],
    ["- grow:\n  by-count: 2", 2, "indent its options"],
    ["version: 2\npasses: []", 1, "reads version 1"],
    ["- [cse", 1, "]"],
    ["&all\n- any: *all", 2, "contains itself"],
  ])("locate the fault in %j", (text, line, message) => {
    expect(() => expandFile(text)).toThrow(LocatedUsageError);
    expect(() => expandFile(text)).toThrow(
      expect.objectContaining({
        message: expect.stringContaining(message),
        location: expect.objectContaining({ line }),
      }),
    );
  });
});
