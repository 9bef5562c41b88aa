/** Folders and canonicalization patterns keep the meaning of generated programs, and agree with MLIR's. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { interpret } from "../../interpreter/index.ts";
import { symbolsOf } from "../../ir/index.ts";
import { runPasses } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { checkKernel } from "../harness/check-kernel.ts";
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
    // A parsed copy is not known to be free of dead code, so it is really searched.
    const copy = load(printOp(after));
    expect(runPasses(copy, "dce")).toBe(copy);
    opsBefore += printOp(before).split("\n").length;
    opsAfter += printOp(after).split("\n").length;
  };
  fc.assert(fc.property(program, argumentLists, keepsMeaning), { numRuns: runs(100) });
  expect(opsAfter).toBeLessThan(0.7 * opsBefore);
});

test("convert-scf-to-cf keeps every result, and so does canonicalizing its blocks", () => {
  const keepsMeaning = (text, lists) => {
    const before = load(text);
    const blocks = runPasses(before, "convert-scf-to-cf");
    expect(printOp(blocks)).not.toContain("scf.");
    for (const after of [blocks, simplify(blocks)])
      for (const args of lists) expect(run(after, args)).toEqual(run(before, args));
  };
  fc.assert(fc.property(program, argumentLists, keepsMeaning), { numRuns: runs(50) });
});

test.each(["sm_80", "sm_90a"] as const)("a kernel may hold parallel loops and poison, on %s", (target) => {
  const source = `func.func @f(%X: memref<4x8x32xf32>, %Y: memref<4x32xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    tile.grid (%block) to (1) step (1) warps(1) {
      %zero = arith.constant dense<0.0> : tensor<32xf32>
      %unset = ub.poison : tensor<32xf32>
      scf.forall (%i) in (4) {
        %sum = scf.parallel (%j) = (%c0) to (%c8) step (%c1) init (%zero) -> tensor<32xf32> {
          %row = tile.load %X[%i, %j, 0] : tensor<32xf32>
          scf.reduce(%row : tensor<32xf32>) {
          ^bb0(%a: tensor<32xf32>, %b: tensor<32xf32>):
            %both = arith.addf %a, %b : tensor<32xf32>
            scf.reduce.return %both : tensor<32xf32>
          }
        }
        %last = scf.for %k = %c0 to %c8 step %c1 iter_args(%old = %unset) -> tensor<32xf32> {
          scf.yield %sum : tensor<32xf32>
        }
        tile.store %last to %Y[%i, 0]
      }
    }
    return
  }`;
  const { tensors } = checkKernel(source, {
    target,
    args: { X: Array(1024).fill(2), Y: "zeros:4x32" },
    assemble: false,
  });
  expect(new Set(tensors.Y.toArray())).toEqual(new Set([16]));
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
