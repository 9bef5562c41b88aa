/** Circular functions and their inverses. */

import { f64, i32, i64, type Value } from "../../ir/index.ts";
import { type Scalars, wideFormat } from "../llvm-builder/scalars.ts";
import {
  type Expansion,
  isSingle,
  nearestInteger,
  oddPolynomial,
  polynomial,
  splitConstant,
} from "./building-blocks.ts";

/** An angle as `rest` + `quadrant` * pi/2, with |rest| at most pi/4. */
type Reduced = readonly [rest: Value, quadrant: Value];

/** floor(2^bits * 2/pi), from Machin's formula. */
function twoOverPi(bits: number): bigint {
  const one = 1n << BigInt(bits + 64);
  const arctanOfInverse = (n: bigint): bigint => {
    let sum = 0n;
    for (let k = 1n, power = one / n; power !== 0n; k += 2n, power /= -n * n) sum += power / k;
    return sum;
  };
  return (one << BigInt(bits)) / (8n * arctanOfInverse(5n) - 2n * arctanOfInverse(239n));
}

/** The 192 bits of 2/pi that start `skipped` bits below the place of 2^63, highest word first. */
function windowOfTwoOverPi(s: Scalars, skipped: Value, mostSkipped: number): Value[] {
  const starts = Math.floor(mostSkipped / 64) + 1;
  const count = starts + 3;
  const digits = twoOverPi(64 * (count - 1));
  const word = (i: number): Value => s.constant(i64, digits >> BigInt(64 * (count - 1 - i)));
  const first = s.lshr(skipped, 6);
  let words = [0, 1, 2, 3].map(word);
  for (let start = 1; start < starts; start++) {
    const here = s.icmp("eq", first, start);
    words = words.map((other, i) => s.select(here, word(start + i), other));
  }
  const shift = s.and(skipped, 63);
  const below = (next: Value): Value => s.lshr(s.lshr(next, 1), s.sub(63, shift));
  return [0, 1, 2].map((i) => s.or(s.shl(words[i], shift), below(words[i + 1])));
}

/** Payne and Hanek's method: only a window of 2/pi's bits affects a * 2/pi modulo 4. */
function reduceHuge(s: Scalars, a: Value): Reduced {
  const bits = s.bits(isSingle(a) ? s.fpext(a, f64) : a);
  const mantissa = s.or(s.and(bits, 2 ** 52 - 1), 2 ** 52);
  // a = mantissa * 2^e, so the window starts at the place of 2^(1 - e).
  const skipped = s.sub(s.lshr(bits, 52), 1075 - 62);
  const [top, middle, bottom] = windowOfTwoOverPi(s, skipped, wideFormat(a).bias - 52 + 62);
  const partial = s.mul(mantissa, middle);
  const low = s.add(partial, s.mulHigh(mantissa, bottom));
  const carry = s.zext(s.icmp("ult", low, partial), i64);
  const high = s.add(s.add(s.mul(mantissa, top), s.mulHigh(mantissa, middle)), carry);
  // Both words are read as signed, so that a fraction near one loses nothing to cancellation.
  const upper = s.add(high, s.lshr(low, 63));
  const quadrant = s.lshr(s.add(upper, 2 ** 61), 62);
  const fraction = s.fma(s.sitofp(low, f64), 2 ** -64, s.sitofp(s.sub(upper, s.shl(quadrant, 62)), f64));
  const rest = s.fmul(fraction, Math.PI * 2 ** -63);
  return [isSingle(a) ? s.fptrunc(rest, a.type) : rest, s.trunc(quadrant, i32)];
}

function reduceModerate(s: Scalars, a: Value): Reduced {
  const { high, low } = splitConstant("halfPi", a);
  const middle = isSingle(a) ? Math.fround(low) : low;
  const last = isSingle(a) ? low - middle : -1.4973849048591698e-33;
  const n = nearestInteger(s, a, 2 / Math.PI);
  const rest = [high, middle, last].reduce((sum, part) => s.fma(n.float, -part, sum), a);
  return [rest, isSingle(a) ? n.integer : s.trunc(n.integer, i32)];
}

function reduce(s: Scalars, a: Value): Reduced {
  const huge = s.and(s.fcmp("ogt", a, isSingle(a) ? 2 ** 16 : 2 ** 30), s.fcmp("olt", a, Infinity));
  const [rest, quadrant] = s.branch(
    huge,
    () => reduceHuge(s, a),
    () => reduceModerate(s, a),
  );
  return [rest, quadrant];
}

/** x with its sign turned where `sign` is negative. */
function timesSignOf(s: Scalars, x: Value, sign: Value): Value {
  return s.select(s.icmp("slt", s.bits(sign), 0), s.fneg(x), x);
}

export function sincos(s: Scalars, x: Value): { sin: Value; cos: Value } {
  const [rest, quadrant] = reduce(s, s.fabs(x));
  const square = s.fmul(rest, rest);
  const sine = oddPolynomial(s, "sin", rest);
  const cosine = s.fma(s.fma(polynomial(s, "cos", square), square, -0.5), square, 1);
  const sineIn = (turns: Value): Value => {
    const magnitude = s.select(s.icmp("ne", s.and(turns, 1), 0), cosine, sine);
    return s.select(s.icmp("ne", s.and(turns, 2), 0), s.fneg(magnitude), magnitude);
  };
  return { sin: timesSignOf(s, sineIn(quadrant), x), cos: sineIn(s.add(quadrant, 1)) };
}

export const tan: Expansion = (s, x) => {
  const { sin, cos } = sincos(s, x);
  return s.fdiv(sin, cos);
};

/** quarters * pi/2 - angle */
function fromRightAngles(s: Scalars, quarters: 1 | 2, angle: Value): Value {
  const { high, low } = splitConstant("halfPi", angle);
  return s.fadd(s.fsub(quarters * low, angle), quarters * high);
}

export const atan: Expansion = (s, x) => {
  const a = s.fabs(x);
  const steep = s.fcmp("ogt", a, 1);
  const angle = oddPolynomial(s, "atan", s.select(steep, s.fdiv(1, a), a));
  return s.copysign(s.select(steep, fromRightAngles(s, 1, angle), angle), x);
};

export function atan2(s: Scalars, y: Value, x: Value): Value {
  const [rise, run] = [s.fabs(y), s.fabs(x)];
  const steep = s.fcmp("ogt", rise, run);
  const quotient = s.fdiv(s.select(steep, run, rise), s.select(steep, rise, run));
  // Two zeros have the slope 0 and two infinities the slope 1.
  const slope = s.select(s.fcmp("oeq", rise, run), s.uitofp(s.fcmp("one", run, 0), x.type), quotient);
  const angle = oddPolynomial(s, "atan", slope);
  const shallow = s.select(s.icmp("slt", s.bits(x), 0), fromRightAngles(s, 2, angle), angle);
  return s.copysign(s.select(steep, fromRightAngles(s, 1, s.copysign(angle, x)), shallow), y);
}

/** asin(a) for a up to a half, and above that acos(a) / 2 = asin(sqrt((1 - a) / 2)). */
function arcsineKernel(s: Scalars, x: Value): { large: Value; angle: Value } {
  const a = s.fabs(x);
  const large = s.fcmp("ogt", a, 0.5);
  return { large, angle: oddPolynomial(s, "asin", s.select(large, s.sqrt(s.fma(a, -0.5, 0.5)), a)) };
}

export const asin: Expansion = (s, x) => {
  const { large, angle } = arcsineKernel(s, x);
  return s.copysign(s.select(large, fromRightAngles(s, 1, s.fadd(angle, angle)), angle), x);
};

export const acos: Expansion = (s, x) => {
  const { large, angle } = arcsineKernel(s, x);
  const doubled = s.fadd(angle, angle);
  const outer = s.select(s.fcmp("olt", x, 0), fromRightAngles(s, 2, doubled), doubled);
  return s.select(large, outer, fromRightAngles(s, 1, s.copysign(angle, x)));
};
