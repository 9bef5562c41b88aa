/** How the values that a loop carries are computed for stretches of it, and then put together. */

import * as arith from "../../../dialects/arith/index.ts";
import { ExpOp } from "../../../dialects/math/index.ts";
import { BroadcastOp, SplatOp } from "../../../dialects/tile/index.ts";
import { type Builder, f32, Operation, type Type, type UseIndex, type Value } from "../../../ir/index.ts";
import type { Combiner, Loop, Reduction } from "./reductions.ts";
import { identities, reductionOf } from "./reductions.ts";
import type { Exponential, RescaledSums } from "./rescaled-sums.ts";
import { rescaledSums } from "./rescaled-sums.ts";

/** A part that sees only masked terms must not subtract -inf from -inf. */
const LOWEST_F32 = -(2 - 2 ** -23) * 2 ** 127;

const apply = (builder: Builder, combiner: Combiner, lhs: Value, rhs: Value): Value =>
  builder.create(combiner as arith.IntegerBinaryOp, { lhs, rhs }).result;

export class Merge {
  private constructor(
    readonly reductions: readonly (Reduction | undefined)[],
    private readonly rescaled: RescaledSums | undefined,
  ) {}

  /** Or the op that prevents it. */
  static of(loop: Loop, uses: UseIndex): Merge | Operation {
    const reductions = loop.inits.map((_, lane) => reductionOf(loop, lane, uses));
    const others = [...reductions.keys()].filter((lane) => !reductions[lane]);
    const rescaled = others.length > 0 ? rescaledSums(loop, others, uses) : undefined;
    return rescaled instanceof Operation ? rescaled : new Merge(reductions, rescaled);
  }

  /** What a stretch starts from, given what the whole loop does. */
  starts(builder: Builder, inits: readonly Value[]): Value[] {
    return inits.map((init, lane) => {
      if (lane === this.rescaled?.maximum)
        return apply(builder, arith.MaxNumFOp, init, arith.constant(builder, LOWEST_F32, init.type));
      const identity = identities.get(this.reductions[lane]?.combiner ?? arith.AddFOp);
      return typeof identity === "number" ? arith.constant(builder, identity, init.type) : init;
    });
  }

  /** `mapping` gives the copies of values from before the loop. */
  combine(
    builder: Builder,
    earlier: readonly Value[],
    later: readonly Value[],
    mapping: ReadonlyMap<Value, Value>,
  ): Value[] {
    const merged = this.reductions.map(
      (reduction, lane) => reduction && apply(builder, reduction.combiner, earlier[lane], later[lane]),
    );
    if (this.rescaled) {
      const { maximum, exponential, rowAxes } = this.rescaled;
      const largest = apply(builder, arith.MaximumFOp, earlier[maximum], later[maximum]);
      const decays = [earlier, later].map((side) =>
        exponentiate(builder, exponential, apply(builder, arith.SubFOp, side[maximum], largest), mapping),
      );
      merged[maximum] = largest;
      for (const [lane, rowAxis] of rowAxes) {
        const [lhs, rhs] = [earlier, later].map((side, i) =>
          apply(builder, arith.MulFOp, side[lane], alongRows(builder, decays[i], side[lane].type, rowAxis)),
        );
        merged[lane] = apply(builder, arith.AddFOp, lhs, rhs);
      }
    }
    return merged.filter((value) => value !== undefined);
  }
}

/** What the exponential's function takes, for this difference of maxima. */
export function exponentOf(
  builder: Builder,
  { scale }: Exponential,
  difference: Value,
  mapping?: ReadonlyMap<Value, Value>,
): Value {
  if (scale === undefined) return difference;
  const value =
    typeof scale === "number" ? arith.constant(builder, scale, f32) : (mapping?.get(scale) ?? scale);
  return apply(
    builder,
    arith.MulFOp,
    difference,
    builder.create(SplatOp, { value, result: difference.type }).result,
  );
}

export function exponentiate(
  builder: Builder,
  exponential: Exponential,
  difference: Value,
  mapping?: ReadonlyMap<Value, Value>,
): Value {
  return builder.create(exponential.function ?? ExpOp, {
    operand: exponentOf(builder, exponential, difference, mapping),
  }).result;
}

export function alongRows(builder: Builder, source: Value, result: Type, rowAxis: number): Value {
  return source.type === result
    ? source
    : builder.create(BroadcastOp, { source, dim: 1 - rowAxis, result }).result;
}
