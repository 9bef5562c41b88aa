/** What the float ops compute, in double precision. The op rounds the result to its type. */

export const floatPredicates = [
  "false",
  "oeq",
  "ogt",
  "oge",
  "olt",
  "ole",
  "one",
  "ord",
  "ueq",
  "ugt",
  "uge",
  "ult",
  "ule",
  "une",
  "uno",
  "true",
] as const;
export type FloatPredicate = (typeof floatPredicates)[number];

const unordered = (a: number, b: number): boolean => Number.isNaN(a) || Number.isNaN(b);

export const compareFloats: Readonly<Record<FloatPredicate, (lhs: number, rhs: number) => boolean>> = {
  false: () => false,
  oeq: (a, b) => a === b,
  ogt: (a, b) => a > b,
  oge: (a, b) => a >= b,
  olt: (a, b) => a < b,
  ole: (a, b) => a <= b,
  one: (a, b) => a < b || a > b,
  ord: (a, b) => !unordered(a, b),
  ueq: (a, b) => !(a < b || a > b),
  ugt: (a, b) => !(a <= b),
  uge: (a, b) => !(a < b),
  ult: (a, b) => !(a >= b),
  ule: (a, b) => !(a > b),
  une: (a, b) => a !== b,
  uno: unordered,
  true: () => true,
};

export function maxSkippingNaN(a: number, b: number): number {
  return Number.isNaN(a) ? b : Number.isNaN(b) ? a : Math.max(a, b);
}

export function minSkippingNaN(a: number, b: number): number {
  return Number.isNaN(a) ? b : Number.isNaN(b) ? a : Math.min(a, b);
}

/** A double that rounds to any format of at most 50 bits as the integer itself would. */
export function integerRoundedToOdd(value: bigint): number {
  const nearest = Number(value);
  if (Number.isSafeInteger(nearest)) return nearest;
  const magnitude = value < 0n ? -value : value;
  const dropped = BigInt(magnitude.toString(2).length - 53);
  const sticky = magnitude % (1n << dropped) === 0n ? 0n : 1n;
  return Math.sign(nearest) * Number(((magnitude >> dropped) | sticky) << dropped);
}

/** Truncates toward zero. MLIR leaves values out of range undefined; we saturate, and NaN gives 0, as the GPU does. */
export function truncateToInteger(value: number, min: bigint, max: bigint): bigint {
  if (Number.isNaN(value)) return 0n;
  return value <= min ? min : value >= max ? max : BigInt(Math.trunc(value));
}
