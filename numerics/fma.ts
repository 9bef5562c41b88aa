import { exponentOf, powerOfTwo, type Rounding } from "./float-formats.ts";

const double = new Float64Array(1);
const words = new Uint32Array(double.buffer);
const bits = new BigUint64Array(double.buffer);

/**
 * a + b, rounded to odd: an inexact sum has its last bit set. Rounding that to any narrower format, in any
 * direction, gives what one rounding of the exact sum would.
 */
export function addToOdd(a: number, b: number): number {
  const sum = a + b;
  const partOfB = sum - a;
  const error = a - (sum - partOfB) + (b - partOfB);
  if (error === 0 || Number.isNaN(error)) return sum;
  double[0] = sum;
  if (words[0] & 1) return sum;
  if (error > 0 === sum > 0) words[0] += 1;
  else if (words[0]-- === 0) words[1] -= 1;
  return double[0];
}

/** a * b + c with one rounding to f32. The inputs are f32 values, so their product is an exact double. */
export function fmaF32(a: number, b: number, c: number): number {
  return Math.fround(addToOdd(a * b, c));
}

/** A finite double as significand * 2 ** exponent. */
function split(value: number): [bigint, number] {
  double[0] = value;
  const fraction = bits[0] & (2n ** 52n - 1n);
  const exponent = exponentOf(value);
  const significand = exponent === -1023 ? fraction : fraction | (2n ** 52n);
  return [value < 0 ? -significand : significand, Math.max(exponent, -1022) - 52];
}

/** a * b + c with one rounding to f64, by integer arithmetic. */
export function fmaF64(a: number, b: number, c: number, rounding: Rounding = "nearest"): number {
  if (!Number.isFinite(a) || !Number.isFinite(b)) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const [sa, ea] = split(a);
  const [sb, eb] = split(b);
  const [sc, ec] = split(c);
  const low = Math.min(ea + eb, ec);
  const exact = ((sa * sb) << BigInt(ea + eb - low)) + (sc << BigInt(ec - low));
  if (exact === 0n) return rounding === "down" ? -(-a * b - c) : a * b + c;
  return roundToDouble(exact, low, rounding);
}

/** a / b with one rounding to f64. */
export function divideF64(a: number, b: number, rounding: Rounding = "nearest"): number {
  if (rounding === "nearest" || !Number.isFinite(a) || !Number.isFinite(b) || a === 0 || b === 0)
    return a / b;
  const [sa, ea] = split(a);
  const [sb, eb] = split(b);
  const extraBits = 128;
  const numerator = sa << BigInt(extraBits);
  const quotient = numerator / sb;
  // One more bit stands for the remainder, so that an inexact quotient is never taken for an exact one or a tie.
  const sticky = numerator % sb === 0n ? 0n : quotient < 0n ? -1n : 1n;
  return roundToDouble(2n * quotient + sticky, ea - eb - extraBits - 1, rounding);
}

/** exact * 2 ** low, which is not zero. */
function roundToDouble(exact: bigint, low: number, rounding: Rounding): number {
  const negative = exact < 0n;
  const magnitude = negative ? -exact : exact;
  const unit = Math.max(low + magnitude.toString(2).length - 53, -1074);
  const shift = BigInt(unit - low);
  let kept = magnitude >> shift;
  const outward = rounding === (negative ? "down" : "up");
  const nearest = rounding === "nearest" || rounding === "away";
  if (shift > 0n) {
    const rest = magnitude - (kept << shift);
    const half = 1n << (shift - 1n);
    const tieUp = rounding === "away" || (kept & 1n) === 1n;
    if (nearest ? rest > half || (rest === half && tieUp) : outward && rest > 0n) kept += 1n;
  }
  let result = unit > 971 ? Infinity : Number(kept) * powerOfTwo(unit);
  if (result === Infinity && !nearest && !outward) result = Number.MAX_VALUE;
  return negative ? -result : result;
}
