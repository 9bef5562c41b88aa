/** What the integer ops compute. Results are not yet wrapped to the op's width. */

/** Gives undefined where MLIR leaves the result undefined, as for a division by zero. */
export type IntegerFunction = (lhs: bigint, rhs: bigint, width: number) => bigint | undefined;

/** The one spelling of an integer of this width: signed, except that an i1 is 0 or 1. */
export function wrapInteger(value: bigint, width: number): bigint {
  return width === 1 ? value & 1n : BigInt.asIntN(width, value);
}

type OnWidth<Result> = (lhs: bigint, rhs: bigint, width: number) => Result;

export function signed<Result>(compute: OnWidth<Result>): OnWidth<Result> {
  return (lhs, rhs, width) => (width === 1 ? compute(-lhs, -rhs, width) : compute(lhs, rhs, width));
}

export function unsigned<Result>(compute: OnWidth<Result>): OnWidth<Result> {
  return (lhs, rhs, width) => compute(BigInt.asUintN(width, lhs), BigInt.asUintN(width, rhs), width);
}

export function division(compute: (lhs: bigint, rhs: bigint) => bigint): IntegerFunction {
  return (lhs, rhs) => (rhs === 0n ? undefined : compute(lhs, rhs));
}

/** The least integer divided by -1 has a quotient that does not fit, and is undefined too. */
export function signedDivision(compute: (lhs: bigint, rhs: bigint) => bigint): IntegerFunction {
  const divide = division(compute);
  return signed((lhs, rhs, width) =>
    rhs === -1n && lhs === -1n << BigInt(width - 1) ? undefined : divide(lhs, rhs, width),
  );
}

export function shift(compute: OnWidth<bigint>): IntegerFunction {
  return (lhs, rhs, width) => (rhs < 0n || rhs >= BigInt(width) ? undefined : compute(lhs, rhs, width));
}

export const integerPredicates = [
  "eq",
  "ne",
  "slt",
  "sle",
  "sgt",
  "sge",
  "ult",
  "ule",
  "ugt",
  "uge",
] as const;
export type IntegerPredicate = (typeof integerPredicates)[number];

export const compareIntegers: Readonly<Record<IntegerPredicate, OnWidth<boolean>>> = {
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  slt: signed((a, b) => a < b),
  sle: signed((a, b) => a <= b),
  sgt: signed((a, b) => a > b),
  sge: signed((a, b) => a >= b),
  ult: unsigned((a, b) => a < b),
  ule: unsigned((a, b) => a <= b),
  ugt: unsigned((a, b) => a > b),
  uge: unsigned((a, b) => a >= b),
};
