/** Full reductions, backward scans and gathers within a tensor, from simpler ops. */

import { pieces } from "../../analysis/instructions/matrix-operand.ts";
import * as tile from "../../dialects/tile/index.ts";
import { warpsOf } from "../../dialects/tile/scope.ts";
import type { Type, Value } from "../../ir/index.ts";
import {
  elementCount,
  FloatType,
  f32,
  i32,
  noMatch,
  replaceWith,
  tensorType,
  typesOf,
  withElementType,
} from "../../ir/index.ts";
import { LANES } from "../../layout/index.ts";
import { gcd } from "../../numerics/index.ts";
import { defineConversion } from "../../rewrites/conversion-types.ts";
import { convert } from "./convert.ts";
import { combinerFor } from "./reductions.ts";
import { Scratch } from "./scratch.ts";

const expandReduceAll = defineConversion({
  name: "expand-reduce-all",
  root: tile.ReduceAllOp,
  rewrite({ kind, source, result }, rewriter) {
    const { shape, element } = source.type;
    const givesPosition = kind.startsWith("arg");
    // Narrow floats are rounded once, at the end.
    const inner = givesPosition ? i32 : FloatType.is(element) && element.width < 32 ? f32 : element;
    const extents = givesPosition ? [elementCount(shape)] : shape;
    const start = givesPosition
      ? rewriter.create(tile.ReshapeOp, { source, result: tensorType(extents, element) }).result
      : convert(rewriter, source, inner);
    const total = extents.reduceRight<Value>(
      (rest, _, dim) =>
        rewriter.create(tile.ReduceOp, {
          kind,
          source: rest,
          dim,
          result: tensorType(extents.slice(0, dim), inner),
        }).result,
      start,
    );
    return replaceWith(
      convert(rewriter, rewriter.create(tile.ExtractOp, { source: total, indices: [] }).result, result.type),
    );
  },
});

const expandTake = defineConversion({
  name: "take-through-shared",
  root: tile.TakeOp,
  rewrite({ source, indices, dim, result }, rewriter) {
    const scratch = new Scratch(rewriter, source.type.shape, source.type.element);
    scratch.store(source);
    const offsets = source.type.shape.map((_, axis) =>
      axis === dim
        ? indices
        : rewriter.create(tile.IotaOp, { dim: axis, result: withElementType(indices.type, i32) }).result,
    );
    const gather = (type: Type): Value =>
      rewriter.create(tile.GatherNdOp, { source: { buffer: scratch.buffer, offsets }, result: type }).result;
    return replaceWith(scratch.restored(result.type, gather));
  },
});

/** Parts with a smaller common divisor than this would be cut into too many slices. */
const LEAST_SLICE = 8;

const expandUnequalConcat = defineConversion({
  name: "concat-equal-parts",
  root: tile.ConcatOp,
  rewrite({ sources, dim, result }, rewriter) {
    const extents = sources.map(({ type }) => type.shape[dim]);
    if (extents.every((extent) => extent === extents[0])) return noMatch("its parts are equal");
    const { shape, element } = result.type;
    const corner = (start: number): number[] => shape.map((_, axis) => (axis === dim ? start : 0));
    const unit = extents.reduce((common, extent) => gcd(common, extent));
    if (unit < LEAST_SLICE) {
      const scratch = new Scratch(rewriter, shape, element);
      extents.reduce((start, extent, i) => {
        scratch.store(sources[i], corner(start));
        return start + extent;
      }, 0);
      return replaceWith(scratch.load(result.type));
    }
    const part = tensorType(shape.with(dim, unit), element);
    const parts = sources.flatMap((source, i) =>
      pieces(extents[i], unit).map(
        ([start]) => rewriter.create(tile.SliceOp, { source, offsets: corner(start), result: part }).result,
      ),
    );
    return replaceWith(rewriter.create(tile.ConcatOp, { sources: parts, dim, result: result.type }).result);
  },
});

const expandReverseScan = defineConversion({
  name: "scan-backwards-by-combiner",
  root: tile.ScanOp,
  rewrite({ kind, source, dim, reverse, result }, rewriter) {
    if (!reverse) return noMatch("it runs forwards");
    const { element } = source.type;
    const body = rewriter.block([element, element], ([lhs, rhs]) => {
      rewriter.create(tile.YieldOp, {
        values: [rewriter.create(combinerFor(kind, element), { lhs, rhs }).result],
      });
    });
    return replaceWith(
      rewriter.create(tile.CustomScanOp, { sources: [source], dim, reverse, body, results: [result.type] })
        .results,
    );
  },
});

/** A combiner works within a warp. So where there are fewer lines than warps, each warp first takes a part of one. */
const splitCustomReduce = defineConversion({
  name: "custom-reduce-in-parts",
  root: tile.CustomReduceOp,
  rewrite({ op, sources, dim, results }, rewriter) {
    const { shape, encoding } = sources[0].type;
    const spare = Math.floor(
      (warpsOf(rewriter.ancestors)?.count ?? 1) / elementCount(shape.toSpliced(dim, 1)),
    );
    const parts = gcd(Math.max(spare, 1), shape[dim]);
    if (encoding || parts === 1 || shape[dim] / parts < LANES) return noMatch("the warps have lines enough");
    const shaped = (extents: readonly number[]): Type[] =>
      sources.map(({ type }) => tensorType(extents, type.element));
    const cut = shaped(shape.toSpliced(dim, 1, parts, shape[dim] / parts)).map(
      (result, i) => rewriter.create(tile.ReshapeOp, { source: sources[i], result }).result,
    );
    const reduce = (values: readonly Value[], axis: number, types: readonly Type[]): readonly Value[] =>
      rewriter.clone(
        tile.CustomReduceOp.build(
          { ...tile.CustomReduceOp.view(op), sources: values, dim: axis, results: types },
          op.location,
        ),
        new Map(),
      ).results;
    return replaceWith(reduce(reduce(cut, dim + 1, shaped(shape.with(dim, parts))), dim, typesOf(results)));
  },
});

export const pickingPatterns = [
  expandReduceAll,
  expandUnequalConcat,
  expandTake,
  expandReverseScan,
  splitCustomReduce,
];
