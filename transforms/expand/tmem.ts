/** Tile ops on TMEM, which threads reach only by whole loads and stores of literal sizes. */

import * as arith from "../../dialects/arith/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { TmemLoadOp, TmemStoreOp } from "../../dialects/tmem/index.ts";
import {
  erase,
  index,
  noMatch,
  type Operation,
  opError,
  replaceWith,
  type TensorType,
  tensorType,
  type Value,
  withElementType,
} from "../../ir/index.ts";
import { type ConversionRewriter, defineConversion } from "../../rewrites/index.ts";
import { boundingShape, inTmem, sizeValue } from "./regions.ts";

interface Cover {
  /** A region of literal sizes that pairs with the whole tensor. */
  readonly region: tile.RegionOperand;
  /** For each run-time size, which of the tensor's elements lie within it. */
  readonly masks: readonly Value[];
}

function coverOf(
  rewriter: ConversionRewriter,
  op: Operation,
  operand: tile.RegionOperand,
  type: TensorType,
): Cover {
  const { region, tensorAxes } = tile.resolved(tile.resolveTensorAccess(operand, type.shape));
  const masks: Value[] = [];
  const sizes = region.sizes.map((size, axis) => {
    if (typeof size === "number") return size;
    const dim = tensorAxes[region.kept.indexOf(axis)];
    const offset = region.offsets[axis];
    if (typeof offset !== "number" || offset + type.shape[dim] > region.shape[axis]) {
      throw opError(
        op,
        `has a run-time size on axis ${axis} of ${region.buffer.type}, which needs a literal offset with room for ${type.shape[dim]} elements after it`,
      );
    }
    const result = withElementType(type, index);
    const lhs = rewriter.create(tile.IotaOp, { dim, result }).result;
    const rhs = rewriter.create(tile.SplatOp, { value: sizeValue(rewriter, size), result }).result;
    masks.push(rewriter.create(arith.CmpIOp, { predicate: "slt", lhs, rhs }).result);
    return type.shape[dim];
  });
  return {
    region: masks.length > 0 ? { buffer: region.buffer, offsets: region.offsets, sizes } : operand,
    masks,
  };
}

function within(
  rewriter: ConversionRewriter,
  masks: readonly Value[],
  inside: Value,
  outside: () => Value,
): Value {
  if (masks.length === 0) return inside;
  const condition = masks.reduce((lhs, rhs) => rewriter.create(arith.AndIOp, { lhs, rhs }).result);
  return rewriter.create(arith.SelectOp, { condition, trueValue: inside, falseValue: outside() }).result;
}

const loadFromTmem = defineConversion({
  name: "load-from-tmem",
  root: tile.LoadOp,
  rewrite({ op, source, result: { type } }, rewriter) {
    if (!inTmem(source)) return noMatch("it reads no TMEM");
    const { region, masks } = coverOf(rewriter, op, source, type);
    const loaded = rewriter.create(TmemLoadOp, { source: region, result: type }).result;
    return replaceWith(within(rewriter, masks, loaded, () => arith.constant(rewriter, 0, type)));
  },
});

/** Past a run-time size, what was there is stored back. */
const storeToTmem = defineConversion({
  name: "store-to-tmem",
  root: tile.StoreOp,
  rewrite({ op, value, destination }, rewriter) {
    if (!inTmem(destination)) return noMatch("it writes no TMEM");
    const { region, masks } = coverOf(rewriter, op, destination, value.type);
    const old = (): Value => rewriter.create(TmemLoadOp, { source: region, result: value.type }).result;
    rewriter.create(TmemStoreOp, { value: within(rewriter, masks, value, old), destination: region });
    return erase();
  },
});

const expandFill = defineConversion({
  name: "fill-tmem",
  root: tile.FillOp,
  rewrite({ value, destination }, rewriter) {
    const shape = inTmem(destination) && boundingShape([tile.resolved(tile.resolveRegion(destination))]);
    if (!shape) return noMatch("it writes no TMEM");
    rewriter.create(tile.StoreOp, {
      value: rewriter.create(tile.SplatOp, { value, result: tensorType(shape, value.type) }).result,
      destination,
    });
    return erase();
  },
});

export const tmemPatterns = [loadFromTmem, storeToTmem, expandFill];
