/** Which integers rise or fall with another, as the length of a causal loop does with a tile's row. */

import * as arith from "../dialects/arith/index.ts";
import type { IndexFacts } from "../interfaces/integer-ranges.ts";
import { NOTHING, type OpDefinition, type Value } from "../ir/index.ts";
import { onDemand } from "./dataflow/on-demand.ts";

const RISING = new Set<OpDefinition>([
  arith.AddIOp,
  arith.MinSIOp,
  arith.MinUIOp,
  arith.MaxSIOp,
  arith.MaxUIOp,
  arith.IndexCastOp,
  arith.IndexCastUIOp,
]);
const SCALING = new Set<OpDefinition>([
  arith.MulIOp,
  arith.DivUIOp,
  arith.DivSIOp,
  arith.CeilDivUIOp,
  arith.CeilDivSIOp,
  arith.FloorDivSIOp,
]);

/**
 * For each value, whether it tends to rise (1) or fall (-1) as `origin` grows; 0 if neither is known.
 * It is a guide for choosing an order, and proves nothing.
 */
export function trendsWith(origin: Value, facts: IndexFacts): (value: Value) => number {
  return onDemand<Value, number>(
    (value) => facts.producer(value)?.operands ?? NOTHING,
    (value, trendOf) => {
      const op = facts.producer(value);
      if (value === origin || !op) return value === origin ? 1 : 0;
      const [first = 0, second = 0] = op.operands.map(trendOf);
      if (arith.SubIOp.is(op)) return Math.sign(first - second);
      const keepsSign = (operand: Value): boolean => trendOf(operand) !== 0 || facts.range(operand).min >= 0;
      const follows =
        RISING.has(op.definition) || (SCALING.has(op.definition) && op.operands.every(keepsSign));
      return follows ? Math.sign(first + second) : 0;
    },
  );
}
