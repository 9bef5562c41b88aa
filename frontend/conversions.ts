/** Picks the ops that turn one element type into another. */
import * as arith from "../dialects/arith/index.ts";
import {
  bitWidth,
  elementTypeOf,
  FloatType,
  f32,
  i1,
  i64,
  index,
  type Type,
  type Value,
  withElementType,
} from "../ir/index.ts";
import { emit, fail } from "./context.ts";

/** A type to pass through, where no one op converts. */
function steppingStone(from: Type, to: Type): Type | undefined {
  if (FloatType.is(from) && FloatType.is(to)) return from.width === to.width ? f32 : undefined;
  return (from === index && FloatType.is(to)) || (FloatType.is(from) && to === index) ? i64 : undefined;
}

function castOp(from: Type, to: Type): arith.CastOp {
  const widens = bitWidth(to) > bitWidth(from);
  if (FloatType.is(from)) return FloatType.is(to) ? (widens ? arith.ExtFOp : arith.TruncFOp) : arith.FPToSIOp;
  // true is 1, not -1.
  const signed = from !== i1;
  if (FloatType.is(to)) return signed ? arith.SIToFPOp : arith.UIToFPOp;
  if (from === index || to === index) return signed ? arith.IndexCastOp : arith.IndexCastUIOp;
  return !widens ? arith.TruncIOp : signed ? arith.ExtSIOp : arith.ExtUIOp;
}

export function convert(source: Value, to: Type): Value {
  const from = elementTypeOf(source.type);
  if (from === to) return source;
  if (to === i1) fail(`cannot convert ${from} to i1; compare it with zero instead`);
  const between = steppingStone(from, to);
  if (between) return convert(convert(source, between), to);
  return emit(castOp(from, to), { source, result: withElementType(source.type, to) }).result;
}
