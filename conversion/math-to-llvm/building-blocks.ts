/** Pieces that the expansions share. They all work on f32 and f64 alike. */

import type { Value } from "../../ir/index.ts";
import { type Operand, type Scalars, wideFormat } from "../llvm-builder/scalars.ts";
import fits from "./polynomials.json" with { type: "json" };

export type Expansion = (s: Scalars, x: Value) => Value;

/** An unevaluated sum, which carries about twice the precision of its parts. */
export interface DoubleWord<T = Value> {
  readonly high: T;
  readonly low: T;
}

/** Constants as the nearest double and what that leaves over. */
const constants = {
  log2e: [Math.LOG2E, 2.0355273740931033e-17],
  ln2: [Math.LN2, 2.3190468138462996e-17],
  halfPi: [Math.PI / 2, 6.123233995736766e-17],
  third: [1 / 3, 1.850371707708594e-17],
} as const;

export function isSingle(x: Value): boolean {
  return wideFormat(x).name === "f32";
}

export function splitConstant(name: keyof typeof constants, like: Value): DoubleWord<number> {
  const [nearest, rest] = constants[name];
  const high = isSingle(like) ? Math.fround(nearest) : nearest;
  return { high, low: nearest - high + rest };
}

/** Evaluates one of the fits that scripts/fit_polynomials.py made. */
export function polynomial(s: Scalars, name: keyof typeof fits.f32, x: Value): Value {
  const { centre, terms } = fits[wideFormat(x).name][name];
  const t = centre === 0 ? x : s.fsub(x, centre);
  return terms.slice(1).reduce((sum, term) => s.fma(sum, t, term), s.constant(x.type, terms[0]));
}

/** x + x^3 P(x^2), the form of every odd function whose slope at zero is one. */
export function oddPolynomial(s: Scalars, name: keyof typeof fits.f32, x: Value): Value {
  const square = s.fmul(x, x);
  return s.fma(s.fmul(polynomial(s, name, square), square), x, x);
}

/** Keeps NaN. */
export function clamp(s: Scalars, x: Value, low: number, high: number): Value {
  return s.minimum(s.maximum(x, low), high);
}

/** Within one ulp, for an operand and a result that are normal numbers. */
export function reciprocal(s: Scalars, x: Value): Value {
  return isSingle(x) ? s.approx("rcp", x) : s.fdiv(1, x);
}

/**
 * The integer nearest to x * factor, both as a float and as an integer. Adding 1.5 * 2^fractionBits
 * leaves it in the low bits, which is much cheaper than the conversion instructions.
 */
export function nearestInteger(s: Scalars, x: Value, factor: number): { float: Value; integer: Value } {
  const shifter = s.constant(x.type, 1.5 * 2 ** wideFormat(x).fractionBits);
  const shifted = s.fma(x, factor, shifter);
  return { float: s.fsub(shifted, shifter), integer: s.sub(s.bits(shifted), s.bits(shifter)) };
}

export function exactProduct(s: Scalars, a: Value, b: Operand): DoubleWord {
  const high = s.fmul(a, b);
  return { high, low: s.fma(a, b, s.fneg(high)) };
}

/** Exact when a is zero or at least as large as b. */
export function exactSum(s: Scalars, a: Operand, b: Value): DoubleWord {
  const high = s.fadd(a, b);
  return { high, low: s.fadd(s.fsub(a, high), b) };
}

export function multiplyWords(s: Scalars, a: DoubleWord, b: DoubleWord<Operand>): DoubleWord {
  const { high, low } = exactProduct(s, a.high, b.high);
  return { high, low: s.fma(a.high, b.low, s.fma(a.low, b.high, low)) };
}
