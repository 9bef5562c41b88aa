/** Arithmetic on ranges of integers with a known divisor. Nothing wraps but `wrapped`. */
import { gcd } from "./integers.ts";

/** Some multiple of `divisor` from `min` to `max`, read as signed. Only the constant zero has divisor 0. */
export interface IntegerRange {
  readonly min: bigint;
  readonly max: bigint;
  readonly divisor: number;
}

/** Stands for "any", where zero's divisor would not do. */
export const LARGEST_DIVISOR = 2 ** 30;

export const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
export const most = (a: bigint, b: bigint): bigint => (a > b ? a : b);

export function integerRange(min: number | bigint, max: number | bigint, divisor = 1): IntegerRange {
  return { min: BigInt(min), max: BigInt(max), divisor };
}

export function constantRange(value: bigint): IntegerRange {
  const size = Math.abs(Number(value));
  const divisor = Number.isSafeInteger(size) ? size : Math.min(Number(value & -value), LARGEST_DIVISOR);
  return { min: value, max: value, divisor };
}

const signedRanges: IntegerRange[] = [];

/** Every integer of a width. */
export function signedRange(width: number): IntegerRange {
  signedRanges[width] ??= integerRange(-(1n << BigInt(width - 1)), (1n << BigInt(width - 1)) - 1n);
  return signedRanges[width];
}

export function within(inner: IntegerRange, outer: IntegerRange): boolean {
  return inner.min >= outer.min && inner.max <= outer.max;
}

export function powerOfTwoIn(divisor: number): number {
  return gcd(divisor, LARGEST_DIVISOR);
}

export function hull(a: IntegerRange, b: IntegerRange): IntegerRange {
  return { min: least(a.min, b.min), max: most(a.max, b.max), divisor: gcd(a.divisor, b.divisor) };
}

/** Of a function that is monotonic in each operand. */
export function corners(
  a: IntegerRange,
  b: IntegerRange,
  apply: (x: bigint, y: bigint) => bigint,
  divisor = 1,
): IntegerRange {
  const p = apply(a.min, b.min);
  const q = apply(a.max, b.min);
  if (b.min === b.max) return { min: least(p, q), max: most(p, q), divisor };
  const r = apply(a.min, b.max);
  const s = apply(a.max, b.max);
  return { min: least(least(p, q), least(r, s)), max: most(most(p, q), most(r, s)), divisor };
}

/** What is left of a range in so many bits. Wrapping keeps nothing but divisibility by powers of two. */
export function wrapped(range: IntegerRange, width: number): IntegerRange {
  const all = signedRange(width);
  const fits = within(range, all);
  if (range.min === range.max) return constantRange(fits ? range.min : BigInt.asIntN(width, range.min));
  if (fits) return range;
  const divisor = gcd(range.divisor, 2 ** Math.min(width, 30));
  return divisor === 1 ? all : { min: all.min, max: all.max, divisor };
}

/** The same bits, read as unsigned. */
export function asUnsigned(range: IntegerRange, width: number): IntegerRange {
  if (range.min >= 0n) return range;
  const [size, divisor] = [1n << BigInt(width), gcd(range.divisor, 2 ** Math.min(width, 30))];
  return range.max < 0n
    ? { min: range.min + size, max: range.max + size, divisor }
    : { min: 0n, max: size - 1n, divisor };
}

/** The values that a counter takes from `start`, by `step`, while it is below `end`. */
export function counterRange(start: IntegerRange, end: bigint, step: IntegerRange): IntegerRange {
  const divisor = gcd(start.divisor, step.divisor);
  const last = end - 1n;
  const excess = divisor > 1 && last > 0n ? last % BigInt(divisor) : 0n;
  return { min: start.min, max: most(start.min, last - excess), divisor };
}
