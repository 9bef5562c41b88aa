/**
 * A matrix times a vector, written as products and a sum in f32, spends most of its instructions on widening. If both
 * factors are exact in 16 bits, `mma.sync` gives the same products, and sums them where they lie:
 *
 *   reduce add (mulf (sitofp w - 8), broadcast (extf x))
 *   reduce add (mulf {tile.dot_product} (extf (sitofp w - 8 : f16)), broadcast (extf x))
 */

import { quadsHoldLines } from "../../analysis/instructions/quad-sums.ts";
import * as arith from "../../dialects/arith/index.ts";
import { MmaSyncOp, WgmmaOp } from "../../dialects/nvgpu/index.ts";
import { Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import { BroadcastOp, PartialReduceOp, ReduceOp, ReshapeOp, UnpackOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import {
  type Builder,
  bf16,
  bitWidth,
  collect,
  elementTypeOf,
  f8E4M3FN,
  f8E5M2,
  f16,
  f32,
  findOp,
  type Operation,
  type Type,
  UseIndex,
  type Value,
  withElementType,
} from "../../ir/index.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { dotProductPin } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";

/** Each holds all integers up to this magnitude. */
const HALF_TYPES = new Map<Type, number>([
  [f16, 2048],
  [bf16, 256],
]);

/** Builds the same numbers in a 16-bit type. */
type Narrowing = (builder: Builder) => Value;

/** The greatest magnitude of a tensor of integers, read as signed or not. */
function magnitudeOf(value: Value, signed: boolean, uses: UseIndex): number {
  const op = uses.definingOp(value);
  const ofType = 2 ** (bitWidth(elementTypeOf(value.type)) - Number(signed));
  if (!op) return ofType;
  const mask = arith.AndIOp.is(op) ? Number(arith.uniformConstant(op.operands[1], uses)) : Number.NaN;
  if (mask >= 0) return mask;
  if (UnpackOp.is(op) && (signed || UnpackOp.view(op).signedness === "unsigned")) return 15;
  if (arith.ExtUIOp.is(op)) return magnitudeOf(op.operands[0], false, uses);
  if (ReshapeOp.is(op) || BroadcastOp.is(op) || (signed && arith.ExtSIOp.is(op)))
    return magnitudeOf(op.operands[0], signed, uses);
  const constant = Math.abs(Number(arith.uniformConstant(value, uses)));
  if (signed && (arith.AddIOp.is(op) || arith.SubIOp.is(op)))
    return Math.min(
      ofType,
      magnitudeOf(op.operands[0], true, uses) + magnitudeOf(op.operands[1], true, uses),
    );
  return signed && constant >= 0 ? constant : ofType;
}

/** For an f32 tensor whose elements `half` holds exactly: narrow floats, or small integers with a zero point. */
function narrowing(value: Value, half: Type, uses: UseIndex, slack = 0): Narrowing | undefined {
  const op = uses.definingOp(value);
  const result = withElementType(value.type, half);
  if (op && arith.ExtFOp.is(op) && slack === 0) {
    const [source] = op.operands;
    const element = elementTypeOf(source.type);
    if (element === half) return () => source;
    const isFp8 = element === f8E4M3FN || element === f8E5M2;
    return isFp8 ? (builder) => builder.create(arith.ExtFOp, { source, result }).result : undefined;
  }
  for (const conversion of [arith.SIToFPOp, arith.UIToFPOp]) {
    const source = uses.producer(value, conversion)?.source;
    const magnitude = source ? magnitudeOf(source, conversion === arith.SIToFPOp, uses) : Infinity;
    if (source && magnitude + slack <= (HALF_TYPES.get(half) ?? 0))
      return (builder) => builder.create(conversion, { source, result }).result;
  }
  for (const shift of [arith.AddFOp, arith.SubFOp]) {
    const sum = uses.producer(value, shift);
    const offset = Number(sum && arith.uniformConstant(sum.rhs, uses));
    if (!sum || sum.op.attributes.roundingmode || !Number.isInteger(offset) || offset === 0) continue;
    const lhs = narrowing(sum.lhs, half, uses, slack + Math.abs(offset));
    if (lhs)
      return (builder) =>
        builder.create(shift, { lhs: lhs(builder), rhs: arith.constant(builder, offset, result) }).result;
  }
  return undefined;
}

/** Looks through the ops that leave each element in its register. */
function originOf(value: Value, uses: UseIndex): { value: Value; isBroadcast: boolean } {
  const op = uses.definingOp(value);
  if (!op || !(BroadcastOp.is(op) || ReshapeOp.is(op))) return { value, isBroadcast: false };
  const origin = originOf(op.operands[0], uses);
  return { ...origin, isBroadcast: origin.isBroadcast || BroadcastOp.is(op) };
}

function isOnlySummed(value: Value, uses: UseIndex): boolean {
  const [user, ...others] = uses.users(value);
  if (!user || others.length > 0 || uses.parent(user) !== uses.parent(uses.definingOp(value) ?? user))
    return false;
  if (ReshapeOp.is(user)) return isOnlySummed(user.results[0], uses);
  const sum = ReduceOp.match(user) ?? PartialReduceOp.match(user);
  return sum?.kind === "add" && quadsHoldLines(sum.source.type, sum.dim);
}

function selectDotProducts(grid: Grid): Operation {
  // Tensor cores that have other work would make a sum wait for it.
  if (findOp(grid.op, (op) => WgmmaOp.is(op) || MmaSyncOp.is(op) || Tcgen05MmaOp.is(op))) return grid.op;
  const products = collect(grid.body, arith.MulFOp).filter(
    ({ op, result, fastmath }) =>
      elementTypeOf(result.type) === f32 &&
      fastmath.includes("contract") &&
      dotProductPin.of(op) === undefined,
  );
  const uses = UseIndex.of(grid.op);
  const [marked, narrowed] = [new Set<Operation>(), new Map<Value, Narrowing>()];
  for (const { op, lhs, rhs, result } of products) {
    const factors = [lhs, rhs].map((factor) => originOf(factor, uses));
    if (!factors.some(({ isBroadcast }) => isBroadcast) || !isOnlySummed(result, uses)) continue;
    const half = factors
      .flatMap(({ value }) => uses.producer(value, arith.ExtFOp) ?? [])
      .map(({ source }) => elementTypeOf(source.type))
      .find((type) => HALF_TYPES.has(type));
    const narrowings = factors.flatMap(({ value }) => (half && narrowing(value, half, uses)) ?? []);
    if (narrowings.length < factors.length) continue;
    marked.add(op);
    for (const [i, { value }] of factors.entries()) narrowed.set(value, narrowings[i]);
  }
  if (marked.size === 0) return grid.op;
  return Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    if (marked.has(op)) return Boolean(builder.insert(dotProductPin.set(op, true)));
    const source = narrowed.get(op.results[0])?.(builder);
    if (!source || source === op.operands[0]) return false;
    return sweep.replace(op, [builder.create(arith.ExtFOp, { source, result: op.results[0].type }).result]);
  });
}

export const selectDotProductsPass = defineGridPass(
  "tile-select-dot-products",
  "Marks with `tile.dot_product` the products of a matrix and a vector that `mma.sync` can sum, and narrows their factors.",
  selectDotProducts,
);
