/** How conditions relate to each other. */
import type { ProducerLookup, Value } from "../../ir/index.ts";
import { CmpIOp } from "./compare-ops.ts";
import { uniformConstant } from "./constant.ts";
import { XOrIOp } from "./integer-ops.ts";
import type { IntegerPredicate } from "./integer-semantics.ts";

type PredicateMap = Readonly<Record<IntegerPredicate, IntegerPredicate>>;

/** The predicate for swapped operands. */
export const MIRRORED: PredicateMap = {
  eq: "eq",
  ne: "ne",
  slt: "sgt",
  sle: "sge",
  sgt: "slt",
  sge: "sle",
  ult: "ugt",
  ule: "uge",
  ugt: "ult",
  uge: "ule",
};

export const NEGATED: PredicateMap = {
  eq: "ne",
  ne: "eq",
  slt: "sge",
  sle: "sgt",
  sgt: "sle",
  sge: "slt",
  ult: "uge",
  ule: "ugt",
  ugt: "ule",
  uge: "ult",
};

/** The c of a condition that is `c xor true`. */
export function negatedOperand(condition: Value, lookup: ProducerLookup): Value | undefined {
  const negation = lookup.producer(condition, XOrIOp);
  const negates = negation && negation.lhs !== condition && uniformConstant(negation.rhs, lookup) === 1n;
  return negates ? negation.lhs : undefined;
}

/** Whether exactly one of two conditions holds. */
export function areOpposite(a: Value, b: Value, lookup: ProducerLookup): boolean {
  if (negatedOperand(a, lookup) === b || negatedOperand(b, lookup) === a) return true;
  const [x, y] = [lookup.producer(a, CmpIOp), lookup.producer(b, CmpIOp)];
  return !!x && x.lhs === y?.lhs && x.rhs === y.rhs && NEGATED[x.predicate] === y.predicate;
}
