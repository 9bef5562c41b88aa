/** What the flags `nsw`, `nuw` and `exact` promise. Where a promise is broken, the result is poison. */
import { bitWidth, defineInterface, elementTypeOf, type Value } from "../../ir/index.ts";
import { TruncIOp } from "./cast-ops.ts";
import type { OverflowFlag } from "./flags.ts";
import { AddIOp, DivSIOp, DivUIOp, MulIOp, ShLIOp, ShRSIOp, ShRUIOp, SubIOp } from "./integer-ops.ts";
import type { Scalar } from "./scalars.ts";

/** The flag that one element of each operand belies, for operands on which the op is otherwise defined. */
export type BrokenPromise = (lhs: Scalar, rhs: Scalar) => string | undefined;

/** An op without such flags gives no function. */
export const Promises = defineInterface<BrokenPromise | undefined>("Promises");

type Exact = (lhs: bigint, rhs: bigint) => bigint;

const READINGS = { nsw: BigInt.asIntN, nuw: BigInt.asUintN };
const widthOf = ({ type }: Value): number => bitWidth(elementTypeOf(type));

function overflows(flags: readonly OverflowFlag[] = [], from: Value, to: Value, compute: Exact) {
  if (flags.length === 0) return undefined;
  const [given, kept] = [from, to].map(widthOf);
  return (lhs: Scalar, rhs: Scalar): OverflowFlag | undefined =>
    flags.find((flag) => {
      const read = READINGS[flag];
      const exact = compute(read(given, BigInt(lhs)), read(given, BigInt(rhs)));
      return read(kept, exact) !== exact;
    });
}

for (const [definition, compute] of [
  [AddIOp, (a, b) => a + b],
  [SubIOp, (a, b) => a - b],
  [MulIOp, (a, b) => a * b],
  [ShLIOp, (a, b) => a << b],
] satisfies [unknown, Exact][]) {
  Promises.attach(definition, ({ overflowFlags, result }) =>
    overflows(overflowFlags, result, result, compute),
  );
}

Promises.attach(TruncIOp, ({ overflowFlags, source, result }) =>
  overflows(overflowFlags, source, result, (a) => a),
);

const shiftedOut: Exact = (a, b) => a % (1n << b);
const remainder: Exact = (a, b) => a % b;

for (const [definition, read, lost] of [
  [DivSIOp, BigInt.asIntN, remainder],
  [DivUIOp, BigInt.asUintN, remainder],
  [ShRSIOp, BigInt.asIntN, shiftedOut],
  [ShRUIOp, BigInt.asUintN, shiftedOut],
] as const) {
  Promises.attach(definition, ({ isExact, result }) => {
    if (!isExact) return undefined;
    const width = widthOf(result);
    return (lhs, rhs) => (lost(read(width, BigInt(lhs)), read(width, BigInt(rhs))) ? "exact" : undefined);
  });
}
