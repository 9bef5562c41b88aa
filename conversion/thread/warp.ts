/** What the lanes of a warp do together. */

import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { bitWidth, FloatType, i32, i64, integerType, type Value } from "../../ir/index.ts";
import type { ThreadBuilder } from "./thread-builder.ts";

/** A scalar of any type, from the lane that `lane` names in `shfl`'s way. */
export function shuffle(t: ThreadBuilder, value: Value, mode: "idx" | "bfly", lane: Value): Value {
  const move = (word: Value): Value => t.create(ptx.ShflOp, { value: word, lane, mode }).result;
  return t.once(`shuffle ${value.id} ${mode} ${lane.id}`, () => {
    const { type } = value;
    const bits = bitWidth(type);
    if (bits === 32) return move(value);
    const asInteger = FloatType.is(type)
      ? t.create(arith.BitcastOp, { source: value, result: integerType(bits) }).result
      : value;
    const moved =
      bits < 32 ? move(t.cast(asInteger, i32)) : t.pack(t.unpack(t.cast(asInteger, i64), i32).map(move));
    const narrowed = t.cast(moved, asInteger.type);
    return FloatType.is(type)
      ? t.create(arith.BitcastOp, { source: narrowed, result: type }).result
      : narrowed;
  });
}

/** The value held by the lane whose number differs in the bits of `mask`. */
export function exchange(t: ThreadBuilder, value: Value, mask: number): Value {
  return shuffle(t, value, "bfly", t.constant(mask));
}

/** Whether any lane has a factor other than one, so that the warp cannot skip a scaling. */
export function anyScales(t: ThreadBuilder, factors: readonly Value[]): Value {
  const predicate = [...new Set(factors)]
    .map((lhs) => t.create(arith.CmpFOp, { predicate: "une", lhs, rhs: t.constant(1, lhs.type) }).result)
    .reduce((a, b) => t.binary(arith.OrIOp, a, b));
  return t.create(ptx.VoteOp, { predicate, mode: "any" }).result;
}
