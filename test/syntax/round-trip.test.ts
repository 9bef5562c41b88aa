import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  DiagnosticError,
  floatAttrFromBits,
  floatType,
  type Operation,
  sourcePosition,
} from "../../ir/index.ts";
import { parseAttribute, parseType, printOp } from "../../syntax/index.ts";
import { runs } from "../harness/sampling.ts";
import { mlirOpt, throughMlirOpt } from "../upstream/mlir-opt.ts";
import { attribute, genericModule, type } from "./arbitraries.ts";
import { load, registry } from "./support.ts";

const options = { registry, allowUnregistered: true };
const examples = readdirSync("examples")
  .filter((name) => name.endsWith(".mlir"))
  .map((name) => readFileSync(`examples/${name}`, "utf8"));
const everyOp = readFileSync("test/upstream/every-op.mlir", "utf8");
const FORMS = [{}, { generic: true }, { locations: true }, { generic: true, locations: true }];

function expectStable(module) {
  for (const form of FORMS) {
    const text = printOp(module, form);
    const again = load(text);
    expect(printOp(again, form)).toBe(text);
    expect(printOp(again, { generic: true })).toBe(printOp(module, { generic: true }));
  }
}

test("the text of a type or attribute gives back the same object", () => {
  for (const [arbitrary, parse] of [
    [type, parseType],
    [attribute, parseAttribute],
  ]) {
    fc.assert(
      fc.property(arbitrary, (text) => parse(parse(text, options).text, options) === parse(text, options)),
      { numRuns: runs(200) },
    );
  }
});

test("floats keep every bit", () => {
  const patterns = {
    f8E4M3FN: 8,
    f8E5M2: 8,
    f8E8M0FNU: 8,
    f16: 16,
    bf16: 16,
    f32: 32,
    f64: 64,
    f80: 80,
    f128: 128,
  };
  for (const [name, width] of Object.entries(patterns)) {
    const keeps = (bits) =>
      parseAttribute(floatAttrFromBits(bits, floatType(name)).text, options).bits === bits;
    fc.assert(fc.property(fc.bigInt(0n, 2n ** BigInt(width) - 1n), keeps), { numRuns: runs(200) });
  }
});

test("generated modules, the examples and every upstream op are stable in each form", () => {
  fc.assert(
    fc.property(genericModule, (text) => expectStable(load(text))),
    { numRuns: runs(25) },
  );
  for (const text of [...examples, everyOp]) expectStable(load(text));
});

test("a byte order mark, CRLF and tabs change nothing", () => {
  for (const text of examples) {
    const saved = `\uFEFF// größer\r\n${text.replaceAll("\n", "\r\n").replaceAll("  ", "\t")}`;
    expect(printOp(load(saved))).toBe(printOp(load(text)));
  }
});

test("a mutated file is refused with a location, or else is stable", () => {
  const sources = [...examples, ...everyOp.split(/^(?=func\.func)/m)].map((text) =>
    text.match(/\s+|[%^@!#]?[\w.]+|./gs),
  );
  const mutation = fc.record({
    at: fc.nat(),
    from: fc.nat(),
    kind: fc.constantFrom("drop", "copy", "replace", "alike", "cut"),
  });
  let accepted = 0;
  const survives = (original, mutations) => {
    const tokens = [...original];
    for (const { at, from, kind } of mutations) {
      const position = at % (tokens.length || 1);
      const pool =
        kind === "alike" ? original.filter((token) => token[0] === tokens[position]?.[0]) : original;
      const removed = { drop: 1, copy: 0, replace: 1, alike: 1, cut: tokens.length }[kind];
      tokens.splice(
        position,
        removed,
        ...(kind === "drop" || kind === "cut" ? [] : [pool[from % pool.length] ?? ""]),
      );
    }
    let module: Operation;
    try {
      module = load(tokens.join(""));
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      return sourcePosition(error.location) !== undefined;
    }
    accepted++;
    return printOp(load(printOp(module)), { generic: true }) === printOp(module, { generic: true });
  };
  fc.assert(
    fc.property(fc.constantFrom(...sources), fc.array(mutation, { minLength: 1, maxLength: 2 }), survives),
    { numRuns: runs(600) },
  );
  expect(accepted).toBeGreaterThan(runs(600) / 20);
});

describe.skipIf(!mlirOpt)("beside mlir-opt", () => {
  const texts = () => [everyOp, ...fc.sample(genericModule, { numRuns: runs(60) })];

  test.each([
    [{}, []],
    [{ generic: true }, ["--mlir-print-op-generic"]],
  ])("both read and print the same modules (%o)", (form, flags) => {
    const sources = texts();
    const theirs = throughMlirOpt(sources, ...flags);
    expect(theirs.map(Boolean)).toEqual(sources.map(() => true));
    expect(theirs.map((text) => printOp(load(text), form))).toEqual(theirs);
    expect(
      throughMlirOpt(
        sources.map((text) => printOp(load(text), form)),
        ...flags,
      ),
    ).toEqual(theirs);
  });

  test("tile programs pass through it in generic form", () => {
    // Upstream has an nvgpu dialect of its own, with other ops.
    const ours = examples
      .filter((text) => !text.includes("nvgpu."))
      .map((text) => printOp(load(text), { generic: true }));
    const withoutNames = (text) => text.replace(/%[\w#:]+(, %[\w#]+)*/g, "%").replace(/%:/g, "%");
    const theirs = throughMlirOpt(ours, "--mlir-print-op-generic");
    expect(theirs.map((text) => printOp(load(text), { generic: true }))).toEqual(theirs);
    expect(theirs.map(withoutNames)).toEqual(ours.map(withoutNames));
  });

  test("locations survive, including the aliases that mlir-opt prints last", () => {
    const withAliases = throughMlirOpt(texts(), "--mlir-print-debuginfo");
    const inline = (modules) => throughMlirOpt(modules, "--mlir-print-debuginfo", "--mlir-print-local-scope");
    expect(withAliases[0]).toMatch(/\n#loc\d+ = loc\(.*\)\n$/);
    expect(inline(withAliases.map((text) => printOp(load(text), { locations: true })))).toEqual(
      inline(withAliases),
    );
  });
});
