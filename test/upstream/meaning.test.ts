/** Folders and canonicalization patterns keep the meaning of generated programs, and agree with MLIR's. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { interpret } from "../../interpreter/index.ts";
import { symbolsOf } from "../../ir/index.ts";
import { runPasses } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { runs } from "../harness/sampling.ts";
import { load } from "../syntax/support.ts";
import { mlirOpt, throughMlirOpt } from "./mlir-opt.ts";
import { argumentLists, program } from "./programs.ts";

const simplify = (module) => runPasses(module, "canonicalize,cse", { verifyEach: true });
const run = (module, args) => interpret(module, symbolsOf(module).get("f"), args);

test("canonicalize and CSE keep every result, and canonicalize ends at a fixed point", () => {
  let [opsBefore, opsAfter] = [0, 0];
  const keepsMeaning = (text, lists) => {
    const before = load(text);
    const after = simplify(before);
    for (const args of lists) expect(run(after, args)).toEqual(run(before, args));
    const canonical = runPasses(after, "canonicalize");
    expect(runPasses(canonical, "canonicalize")).toBe(canonical);
    opsBefore += printOp(before).split("\n").length;
    opsAfter += printOp(after).split("\n").length;
  };
  fc.assert(fc.property(program, argumentLists, keepsMeaning), { numRuns: runs(100) });
  expect(opsAfter).toBeLessThan(0.7 * opsBefore);
});

test.skipIf(!mlirOpt)("what mlir-opt's canonicalizer makes of a program means the same to us", () => {
  const samples = fc.sample(fc.tuple(program, argumentLists), {
    numRuns: runs(100),
  });
  const theirs = throughMlirOpt(
    samples.map(([text]) => text),
    "--canonicalize",
    "--cse",
  );
  expect(theirs).toHaveLength(runs(100));
  samples.forEach(([text, lists], i) => {
    const simplified = load(theirs[i]);
    expect(printOp(simplified)).toBe(theirs[i]);
    for (const args of lists) expect(run(simplified, args), text).toEqual(run(load(text), args));
  });
});
