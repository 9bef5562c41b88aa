/** Whole-number arithmetic that JavaScript lacks. */

/** Never negative. Zero is a multiple of everything, so gcd(0, n) is |n|. */
export function gcd(a: number, b: number): number {
  return b === 0 ? Math.abs(a) : gcd(b, a % b);
}

/** 1, 2, 4, ... */
export function isPowerOfTwo(value: number): boolean {
  return Number.isInteger(value) && value > 0 && 2 ** Math.round(Math.log2(value)) === value;
}

/** The least multiple of `alignment` that is not below `value`. */
export function alignUp(value: number, alignment: number): number {
  return Math.ceil(value / alignment) * alignment;
}

export function floorDivide(lhs: bigint, rhs: bigint): bigint {
  const quotient = lhs / rhs;
  return lhs % rhs !== 0n && lhs < 0n !== rhs < 0n ? quotient - 1n : quotient;
}

export function ceilDivide(lhs: bigint, rhs: bigint): bigint {
  return -floorDivide(-lhs, rhs);
}
