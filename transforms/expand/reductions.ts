/** Reductions and scans that are made of simpler ones. */

import * as arith from "../../dialects/arith/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import {
  elementTypeOf,
  FloatType,
  f32,
  i32,
  noMatch,
  replaceWith,
  type Type,
  tensorType,
  withElementType,
} from "../../ir/index.ts";
import { i1 } from "../../ir/types.ts";
import { defineConversion } from "../../rewrites/index.ts";
import { convert } from "./convert.ts";
import type { BinaryOp } from "./elements.ts";

function isNarrowFloat(type: Type): boolean {
  return FloatType.is(type) && type.width < 32;
}

/** The first position that holds the extreme. A line of NaNs has none, and gives 0. */
const expandArgExtreme = defineConversion({
  name: "expand-argmax",
  root: tile.ReduceOp,
  rewrite({ kind, source: given, dim, result }, rewriter) {
    if (kind !== "argmax" && kind !== "argmin") return noMatch("it gives values, not positions");
    const source = isNarrowFloat(given.type.element) ? convert(rewriter, given, f32) : given;
    const [shape, element] = [given.type.shape, elementTypeOf(source.type)];
    const best = rewriter.create(tile.ReduceOp, {
      kind: kind === "argmax" ? "max" : "min",
      source,
      dim,
      result: tensorType(result.type.shape, element),
    }).result;
    const sides = {
      lhs: source,
      rhs: rewriter.create(tile.BroadcastOp, { source: best, dim, result: source.type }).result,
    };
    const condition = FloatType.is(element)
      ? rewriter.create(arith.CmpFOp, { predicate: "oeq", ...sides })
      : rewriter.create(arith.CmpIOp, { predicate: "eq", ...sides });
    const positions = withElementType(source.type, i32);
    const trueValue = rewriter.create(tile.IotaOp, { dim, result: positions }).result;
    const candidates = rewriter.create(arith.SelectOp, {
      condition: condition.result,
      trueValue,
      falseValue: arith.constant(rewriter, shape[dim], positions),
    }).result;
    const first = rewriter.create(tile.ReduceOp, {
      kind: "min",
      source: candidates,
      dim,
      result: result.type,
    }).result;
    return replaceWith(
      rewriter.create(arith.RemUIOp, { lhs: first, rhs: arith.constant(rewriter, shape[dim], result.type) })
        .result,
    );
  },
});

const widenReduction = defineConversion({
  name: "reduce-in-f32",
  root: tile.ReduceOp,
  rewrite({ kind, source, dim, result: { type } }, rewriter) {
    if (!isNarrowFloat(type.element)) return noMatch("it is no narrow float");
    const wide = rewriter.create(tile.ReduceOp, {
      kind,
      source: convert(rewriter, source, f32),
      dim,
      result: withElementType(type, f32),
    });
    return replaceWith(convert(rewriter, wide.result, type.element));
  },
});

const widenScan = defineConversion({
  name: "scan-in-f32",
  root: tile.ScanOp,
  rewrite({ kind, source, dim, reverse, result: { type } }, rewriter) {
    if (!isNarrowFloat(type.element)) return noMatch("it is no narrow float");
    return replaceWith(
      convert(
        rewriter,
        rewriter.create(tile.ScanOp, { kind, source: convert(rewriter, source, f32), dim, reverse }).result,
        type.element,
      ),
    );
  },
});

export const reductionPatterns = [expandArgExtreme, widenReduction, widenScan];

const FLOAT_OPS = { add: arith.AddFOp, max: arith.MaxNumFOp, min: arith.MinNumFOp };
const INTEGER_OPS = { add: arith.AddIOp, max: arith.MaxSIOp, min: arith.MinSIOp };
/** False is less than true, so max is "any" and min is "all". */
const BOOLEAN_OPS = { add: arith.XOrIOp, max: arith.OrIOp, min: arith.AndIOp };

export function combinerFor(kind: "add" | "max" | "min", element: Type): BinaryOp {
  return (element === i1 ? BOOLEAN_OPS : FloatType.is(element) ? FLOAT_OPS : INTEGER_OPS)[kind];
}
