/**
 * Arithmetic on a call's sizes, as plain data. It becomes part of a kernel's host code, and the Python package
 * evaluates it as it is. Everything is in doubles, so all launchers get the same bits.
 */
import * as t from "../../frontend/index.ts";

/** A string names a size, a constant of the model, or `multiprocessors`. */
export type Formula = number | string | readonly [Operation, ...Formula[]];
type Operation = "add" | "mul" | "div" | "max" | "min" | "floor" | "atMost" | "overlap";

export const sum = (...terms: Formula[]): Formula => ["add", ...terms];
export const product = (...factors: Formula[]): Formula => ["mul", ...factors];
export const quotient = (dividend: Formula, divisor: Formula): Formula => ["div", dividend, divisor];
export const difference = (from: Formula, taken: Formula): Formula => sum(from, product(-1, taken));
export const max = (...values: Formula[]): Formula => ["max", ...values];
export const min = (...values: Formula[]): Formula => ["min", ...values];

/** For values that are not negative. */
export const floorDiv = (dividend: Formula, divisor: Formula): Formula => [
  "floor",
  quotient(dividend, divisor),
];

/** For whole numbers. */
export const ceilDiv = (dividend: Formula, divisor: Formula): Formula =>
  floorDiv(sum(dividend, divisor, -1), divisor);

/** `value <= limit ? within : beyond` */
export const atMost = (value: Formula, limit: Formula, within: Formula, beyond: Formula): Formula => [
  "atMost",
  value,
  limit,
  within,
  beyond,
];

/** The larger of two times, and `share` of the smaller if they are equal. That falls with the square of their ratio. */
export const overlap = (a: Formula, b: Formula, share: Formula): Formula => ["overlap", a, b, share];

/** The cost of a variant that cannot take a call. */
export const NEVER = 1e30;

const operations: Readonly<Record<Operation, (operands: t.Expr[]) => t.Expr>> = {
  add: (terms) => terms.reduce((a, b) => a.add(b)),
  mul: (factors) => factors.reduce((a, b) => a.mul(b)),
  div: ([dividend, divisor]) => dividend.div(divisor),
  max: (values) => values.reduce((a, b) => a.lt(b).select(b, a)),
  min: (values) => values.reduce((a, b) => b.lt(a).select(b, a)),
  floor: ([value]) => value.to(t.i64).to(t.f64),
  atMost: ([value, limit, within, beyond]) => value.le(limit).select(within, beyond),
  overlap([a, b, share]) {
    const [larger, smaller] = [operations.max([a, b]), operations.min([a, b])];
    return larger.add(share.mul(smaller).mul(smaller).div(larger.add(1)));
  },
};

/** Adds the formula to the host part of the kernel being built. */
export function emitFormula(formula: Formula, variable: (name: string) => t.Expr): t.Expr {
  const emitted = new Map<Formula, t.Expr>();
  function emitNew(part: Formula): t.Expr {
    if (typeof part === "number") return t.constant(part, t.f64);
    if (typeof part === "string") return variable(part).to(t.f64);
    const [operation, ...operands] = part;
    return operations[operation](operands.map(emit));
  }
  function emit(part: Formula): t.Expr {
    const value = emitted.get(part) ?? emitNew(part);
    emitted.set(part, value);
    return value;
  }
  return emit(formula);
}
