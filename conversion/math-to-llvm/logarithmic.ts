/** Logarithms, and the powers and inverse hyperbolic functions that are built on them. */

import type { Value } from "../../ir/index.ts";
import { type Scalars, wideFormat } from "../llvm-builder/scalars.ts";
import {
  clamp,
  type DoubleWord,
  type Expansion,
  exactProduct,
  exactSum,
  multiplyWords,
  polynomial,
  reciprocal,
  splitConstant,
} from "./building-blocks.ts";
import { exp2, exp2Parts, exponentLimit } from "./exponential.ts";

/** Writes a positive finite x as 2^exponent * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
function decompose(s: Scalars, x: Value): { exponent: Value; f: Value } {
  const { bias, fractionBits } = wideFormat(x);
  const subnormal = s.fcmp("olt", x, 2 ** (1 - bias));
  const bits = s.bits(s.select(subnormal, s.fmul(x, 2 ** fractionBits), x));
  const whole = s.ashr(s.sub(bits, s.bits(s.constant(x.type, Math.SQRT1_2))), fractionBits);
  const mantissa = s.bitcast(s.sub(bits, s.shl(whole, fractionBits)), x.type);
  const exponent = s.sitofp(s.select(subnormal, s.sub(whole, fractionBits), whole), x.type);
  return { exponent, f: s.fsub(mantissa, 1) };
}

/** log(1 + f) - f */
function curvature(s: Scalars, f: Value): Value {
  return s.fmul(s.fmul(polynomial(s, "log1p", f), f), f);
}

function withSpecialCases(s: Scalars, x: Value, regular: Value): Value {
  const positive = s.select(s.fcmp("oeq", x, Infinity), x, regular);
  return s.select(s.fcmp("oeq", x, 0), -Infinity, s.select(s.fcmp("ogt", x, 0), positive, Number.NaN));
}

export const log: Expansion = (s, x) => {
  const { exponent, f } = decompose(s, x);
  const ln2 = splitConstant("ln2", x);
  const small = s.fadd(s.fma(exponent, ln2.low, curvature(s, f)), f);
  return withSpecialCases(s, x, s.fma(exponent, ln2.high, small));
};

export const log2: Expansion = (s, x) => {
  const { exponent, f } = decompose(s, x);
  const small = s.fma(f, Math.LOG2E, s.fmul(curvature(s, f), Math.LOG2E));
  return withSpecialCases(s, x, s.fadd(exponent, small));
};

export const log10: Expansion = (s, x) => {
  const { exponent, f } = decompose(s, x);
  const small = s.fma(f, Math.LOG10E, s.fmul(curvature(s, f), Math.LOG10E));
  return withSpecialCases(s, x, s.fma(exponent, Math.log10(2), small));
};

export const log1p: Expansion = (s, x) => {
  const sum = s.fadd(x, 1);
  const lost = s.fsub(x, s.fsub(sum, 1));
  const plain = log(s, sum);
  const corrected = s.select(s.fcmp("one", lost, 0), s.fma(lost, reciprocal(s, sum), plain), plain);
  return s.select(s.fcmp("oeq", sum, 1), x, corrected);
};

/** log1p(near) for a moderate a, and log(2a) where the square inside `near` could overflow. */
function inverseHyperbolic(s: Scalars, a: Value, near: Value): Value {
  const huge = s.fcmp("ogt", a, 2 ** wideFormat(a).fractionBits);
  const result = log1p(s, s.select(huge, a, near));
  return s.select(huge, s.fadd(result, Math.LN2), result);
}

export const asinh: Expansion = (s, x) => {
  const a = s.fabs(x);
  const near = s.fma(a, s.fdiv(a, s.fadd(s.sqrt(s.fma(a, a, 1)), 1)), a);
  return s.copysign(inverseHyperbolic(s, a, near), x);
};

export const acosh: Expansion = (s, x) => {
  const t = s.fsub(x, 1);
  const near = s.fadd(t, s.sqrt(s.fma(t, t, s.fadd(t, t))));
  return s.select(s.fcmp("olt", x, 1), Number.NaN, inverseHyperbolic(s, x, near));
};

export const atanh: Expansion = (s, x) => {
  const a = s.fabs(x);
  const result = s.fmul(log1p(s, s.fdiv(s.fadd(a, a), s.fsub(1, a))), 0.5);
  return s.select(s.fcmp("ogt", a, 1), Number.NaN, s.copysign(result, x));
};

/** One Newton step on 2^(log2(a) / 3). */
export const cbrt: Expansion = (s, x) => {
  const a = s.fabs(x);
  const guess = exp2(s, s.fmul(log2(s, a), 1 / 3));
  const refined = s.fma(s.fsub(s.fdiv(a, s.fmul(guess, guess)), guess), 1 / 3, guess);
  return s.select(s.fcmp("oeq", s.fadd(x, x), x), x, s.copysign(refined, x));
};

/** log2 of a positive finite x to about ten extra bits: log(1 + f) = 2 atanh(u) with u = f / (2 + f). */
function preciseLog2(s: Scalars, x: Value): DoubleWord {
  const { exponent, f } = decompose(s, x);
  const divisor = exactSum(s, 2, f);
  const inverse = reciprocal(s, divisor.high);
  const high = s.fmul(f, inverse);
  const residual = s.fma(s.fneg(high), divisor.low, s.fma(s.fneg(high), divisor.high, f));
  const u = { high, low: s.fmul(residual, inverse) };
  const square = multiplyWords(s, u, u);
  const third = splitConstant("third", x);
  const series = exactSum(s, third.high, s.fma(polynomial(s, "atanh", square.high), square.high, third.low));
  const tail = multiplyWords(s, multiplyWords(s, square, u), series);
  const sum = exactSum(s, u.high, tail.high);
  const atanhOfU = { high: sum.high, low: s.fadd(sum.low, s.fadd(u.low, tail.low)) };
  const log2e = splitConstant("log2e", x);
  const small = multiplyWords(s, atanhOfU, { high: 2 * log2e.high, low: 2 * log2e.low });
  const total = exactSum(s, exponent, small.high);
  return { high: total.high, low: s.fadd(total.low, small.low) };
}

/** a^y for an a that is not negative. */
function powerOfMagnitude(s: Scalars, a: Value, y: Value): Value {
  const logarithm = preciseLog2(s, a);
  const atEnd = s.select(s.fcmp("oeq", a, 0), -Infinity, a);
  const product = exactProduct(s, s.select(s.fcmp("ueq", s.fadd(a, a), a), atEnd, logarithm.high), y);
  const high = clamp(s, product.high, -exponentLimit(a), exponentLimit(a));
  const low = s.select(s.fcmp("oeq", high, product.high), s.fma(logarithm.low, y, product.low), 0);
  const { near, exponent } = exp2Parts(s, { high, low });
  return s.scale(near, exponent);
}

export function powf(s: Scalars, x: Value, y: Value): Value {
  const a = s.fabs(x);
  const half = s.fmul(y, 0.5);
  const whole = s.fcmp("oeq", s.ftrunc(y), y);
  const odd = s.and(whole, s.fcmp("one", s.ftrunc(half), half));
  const magnitude = s.select(s.and(s.fcmp("oeq", a, 1), whole), 1, powerOfMagnitude(s, a, y));
  const signed = s.select(odd, s.copysign(magnitude, x), magnitude);
  const negative = s.and(s.fcmp("olt", x, 0), s.fcmp("ogt", x, -Infinity));
  const result = s.select(s.and(negative, s.not(whole)), Number.NaN, signed);
  return s.select(s.or(s.fcmp("oeq", y, 0), s.fcmp("oeq", x, 1)), 1, result);
}

/** x^n for an f64 x and an integer n. */
export function fpowi(s: Scalars, x: Value, n: Value): Value {
  const magnitude = powerOfMagnitude(s, s.fabs(x), s.sitofp(n, x.type));
  const signed = s.select(s.icmp("ne", s.and(n, 1), 0), s.copysign(magnitude, x), magnitude);
  return s.select(s.icmp("eq", n, 0), 1, signed);
}
