/** Exponentials, and the hyperbolic and error functions that are built on them. */

import type { Value } from "../../ir/index.ts";
import { type Scalars, wideFormat } from "../llvm-builder/scalars.ts";
import {
  clamp,
  type DoubleWord,
  type Expansion,
  exactProduct,
  isSingle,
  multiplyWords,
  nearestInteger,
  oddPolynomial,
  polynomial,
  reciprocal,
  splitConstant,
} from "./building-blocks.ts";

/** Beyond this exponent, in either direction, every power of two overflows or rounds to zero. */
export function exponentLimit(x: Value): number {
  const { bias, fractionBits } = wideFormat(x);
  return bias + fractionBits + 8;
}

/** 2^f for |f| up to a half. */
function exp2Reduced(s: Scalars, f: Value): Value {
  return isSingle(f) ? s.approx("ex2", f) : s.fma(polynomial(s, "exp2", f), f, 1);
}

/** 2^(high + low) as a number near one and an integer exponent, for |high| within the limit. */
export function exp2Parts(s: Scalars, { high, low }: DoubleWord): { near: Value; exponent: Value } {
  const n = nearestInteger(s, high, 1);
  return { near: exp2Reduced(s, s.fadd(s.fsub(high, n.float), low)), exponent: n.integer };
}

/** e^x * 2^shift, which stays finite where e^x alone would overflow. */
function scaledExp(s: Scalars, x: Value, shift: number): Value {
  const limit = exponentLimit(x) * Math.LN2;
  const log2e = splitConstant("log2e", x);
  const bounded = clamp(s, x, -limit, limit);
  const n = nearestInteger(s, bounded, log2e.high);
  const fraction = s.fma(bounded, log2e.low, s.fma(bounded, log2e.high, s.fneg(n.float)));
  return s.scale(exp2Reduced(s, fraction), shift === 0 ? n.integer : s.add(n.integer, shift));
}

export const exp: Expansion = (s, x) => scaledExp(s, x, 0);

export const exp2: Expansion = (s, x) => {
  if (isSingle(x)) return s.approx("ex2", x, { subnormals: true });
  const bounded = clamp(s, x, -exponentLimit(x), exponentLimit(x));
  const n = nearestInteger(s, bounded, 1);
  return s.scale(exp2Reduced(s, s.fsub(bounded, n.float)), n.integer);
};

export const expm1: Expansion = (s, x) => {
  const { bias, fractionBits } = wideFormat(x);
  const ln2 = splitConstant("ln2", x);
  const bounded = clamp(s, x, -fractionBits, (bias + 1.25) * Math.LN2);
  const n = nearestInteger(s, bounded, Math.LOG2E);
  const r = s.fma(n.float, -ln2.low, s.fma(n.float, -ln2.high, bounded));
  const reduced = s.fma(s.fmul(polynomial(s, "expm1", r), r), r, r);
  // Half of 2^n, since 2^n itself overflows just before the result does.
  const half = s.powerOfTwo(s.sub(n.integer, 1), x.type);
  const result = s.fmul(s.fma(half, reduced, s.fsub(half, 0.5)), 2);
  return s.select(s.fcmp("olt", s.fabs(x), 2 ** -(fractionBits + 2)), x, result);
};

export const cosh: Expansion = (s, x) => {
  const half = scaledExp(s, s.fabs(x), -1);
  return s.fma(reciprocal(s, half), 0.25, half);
};

export const sinh: Expansion = (s, x) => {
  const a = s.fabs(x);
  const half = scaledExp(s, a, -1);
  const large = s.fma(reciprocal(s, half), -0.25, half);
  return s.copysign(s.select(s.fcmp("olt", a, 1), oddPolynomial(s, "sinh", a), large), x);
};

export const tanh: Expansion = (s, x) => {
  const a = s.fabs(x);
  const doubled = isSingle(x) ? s.approx("ex2", s.fmul(a, 2 * Math.LOG2E)) : exp(s, s.fadd(a, a));
  const large = s.fma(reciprocal(s, s.fadd(doubled, 1)), -2, 1);
  return s.copysign(s.select(s.fcmp("olt", a, 0.625), oddPolynomial(s, "tanh", a), large), x);
};

export const erf: Expansion = (s, x) => {
  const a = s.minimum(s.fabs(x), isSingle(x) ? 4 : 6);
  const small = s.fma(polynomial(s, "erf", s.fmul(a, a)), a, a);
  const exponent = polynomial(s, "log2Erfc", a);
  const large = s.fsub(1, isSingle(x) ? s.approx("ex2", exponent) : exp2(s, exponent));
  return s.copysign(s.select(s.fcmp("olt", a, 1), small, large), x);
};

/** erfc(a) = e^(-a^2) P((a - 3) / (a + 3)) / (1 + 2a), where P stays between 1 and 1.3. */
export const erfc: Expansion = (s, x) => {
  const a = s.minimum(s.fabs(x), isSingle(x) ? 10.5 : 27.5);
  const inverse = reciprocal(s, s.fadd(a, 3));
  const rough = s.fmul(s.fsub(a, 3), inverse);
  const t = s.fma(s.fma(s.fneg(rough), a, s.fma(s.fadd(rough, 1), -3, a)), inverse, rough);
  const factor = s.fdiv(polynomial(s, "scaledErfc", t), s.fma(a, 2, 1));
  const power = multiplyWords(s, exactProduct(s, a, s.fneg(a)), splitConstant("log2e", x));
  const { near, exponent } = exp2Parts(s, power);
  const positive = s.scale(s.fmul(near, factor), exponent);
  return s.select(s.fcmp("olt", x, 0), s.fsub(2, positive), positive);
};
