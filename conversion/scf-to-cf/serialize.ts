/** Parallel loops to nests of scf.for, which is one of the orders that they allow. */

import { constant } from "../../dialects/arith/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import { type Builder, erase, noMatch, type Operation, replaceWith, type Value } from "../../ir/index.ts";
import { findOp } from "../../ir/walk.ts";
import { definePass } from "../../pass-manager/index.ts";
import { applyConversion, type ConversionPattern, defineConversion } from "../../rewrites/index.ts";

type Innermost = (inductions: readonly Value[], carried: readonly Value[]) => readonly Value[];

function buildNest(
  builder: Builder,
  [bounds, ...inner]: readonly scf.LoopBounds[],
  inits: readonly Value[],
  innermost: Innermost,
): readonly Value[] {
  if (!bounds) return innermost([], inits);
  return scf.buildFor(builder, bounds, inits, (induction, carried) =>
    buildNest(builder, inner, carried, (others, values) => innermost([induction, ...others], values)),
  );
}

const serializeParallel = defineConversion({
  name: "serialize-parallel",
  root: scf.ParallelOp,
  rewrite({ lowerBounds, upperBounds, steps, inits, body }, rewriter) {
    const nest = steps.map((step, i) => ({ lowerBound: lowerBounds[i], upperBound: upperBounds[i], step }));
    const { reductions } = scf.ReduceOp.view(body.operations[body.operations.length - 1]);
    return replaceWith(
      buildNest(rewriter, nest, inits, (inductions, carried) => {
        const mapping = new Map<Value, Value>();
        const values = rewriter.inline(body, inductions, mapping);
        return reductions.flatMap((block, i) => rewriter.inline(block, [carried[i], values[i]], mapping));
      }),
    );
  },
});

const serializeForall = defineConversion({
  name: "serialize-forall",
  root: scf.ForallOp,
  rewrite(loop, rewriter) {
    if (scf.writesSharedOutputs(loop))
      return noMatch("it has shared outputs, which only a bufferization can lower");
    const nest = scf.forallRanges(loop).map((range) => {
      const [lowerBound, upperBound, step] = range.map((bound) =>
        typeof bound === "number" ? constant(rewriter, bound) : bound,
      );
      return { lowerBound, upperBound, step };
    });
    buildNest(rewriter, nest, [], (inductions) => rewriter.inline(loop.body, inductions));
    return erase();
  },
});

const patterns: readonly ConversionPattern[] = [serializeParallel, serializeForall];

export function serializeLoops(root: Operation): Operation {
  const hasAny = findOp(root, (op) => scf.ParallelOp.is(op) || scf.ForallOp.is(op));
  return hasAny ? applyConversion(root, { patterns }) : root;
}

export const serializeLoopsPass = definePass({
  name: "scf-serialize-loops",
  summary: "Turns scf.parallel and scf.forall into nests of scf.for.",
  run: serializeLoops,
});
