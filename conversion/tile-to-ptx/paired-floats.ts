/** Element-wise f32 ops on chips with `f32x2`. */

import * as arith from "../../dialects/arith/index.ts";
import * as math from "../../dialects/math/index.ts";
import { layoutOf } from "../../dialects/tile/index.ts";
import { elementTypeOf, f32, type OpDefinition, type Operation, type Value } from "../../ir/index.ts";
import { dotProductPin, polynomialPin } from "../../transforms/schedule/loops/pins.ts";
import type { ThreadBuilder } from "../thread/index.ts";
import type { PairKind } from "../thread/pairs.ts";
import { exp2ByPolynomial, inPairs, onPairs } from "../thread/pairs.ts";

const kinds = new Map<OpDefinition, PairKind>([
  [arith.AddFOp, "add"],
  [arith.SubFOp, "sub"],
  [arith.MulFOp, "mul"],
  [math.FmaOp, "fma"],
]);

/** The registers of the op's result, if it is one that gains from pairs. */
export function computedInPairs(op: Operation, t: ThreadBuilder): readonly Value[] | undefined {
  const [{ type }] = op.results;
  const [kind, period] = [kinds.get(op.definition), polynomialPin.of(op)];
  const isEven = elementTypeOf(type) === f32 && layoutOf(type).size("register") % 2 === 0;
  if (!t.target.features.has("f32x2") || !isEven || op.attributes.roundingmode) return undefined;
  if (dotProductPin.of(op)) return undefined;
  const { fastmath: attribute } = op.attributes;
  const fastmath = arith.fastMath.definition.is(attribute) ? attribute.flags : [];
  const exponential = [math.Exp2Op, math.ExpOp].find((definition) => definition.is(op));
  if (!kind && !(exponential && period && fastmath.includes("afn"))) return undefined;
  const operands = op.operands.map((operand) => inPairs(t.registers(operand)));
  return operands[0].flatMap((first, i) => {
    if (kind)
      return onPairs(
        t,
        kind,
        operands.map((pairs) => pairs[i]),
        { contract: fastmath.includes("contract") },
      );
    const x = exponential === math.ExpOp ? onPairs(t, "mul", [first, Math.LOG2E]) : first;
    if ((i + 1) % (period ?? 1) === 0) return exp2ByPolynomial(t, x);
    return x.map((operand) => t.create(math.Exp2Op, { operand, fastmath }).result);
  });
}
