/** The range and divisor of each integer op's result. */
import { InfersRanges } from "../../interfaces/integer-ranges.ts";
import { bitWidth } from "../../ir/index.ts";
import { ceilDivide, floorDivide, gcd } from "../../numerics/integers.ts";
import {
  asUnsigned,
  constantRange,
  corners,
  hull,
  type IntegerRange,
  least,
  most,
  powerOfTwoIn,
} from "../../numerics/ranges.ts";
import * as casts from "./cast-ops.ts";
import { SelectOp } from "./compare-ops.ts";
import * as ops from "./integer-ops.ts";

type Rule = (a: IntegerRange, b: IntegerRange, width: number) => IntegerRange | undefined;

const common = (a: IntegerRange, b: IntegerRange): number => gcd(a.divisor, b.divisor);
const isConstant = ({ min, max }: IntegerRange): boolean => min === max;

function unsigned(rule: Rule): Rule {
  return (a, b, width) => rule(asUnsigned(a, width), asUnsigned(b, width), width);
}

function multiply(a: IntegerRange, b: IntegerRange): IntegerRange {
  const divisor = a.divisor * b.divisor;
  return corners(
    a,
    b,
    (x, y) => x * y,
    Number.isSafeInteger(divisor) ? divisor : Math.max(a.divisor, b.divisor),
  );
}

/** Dividing by zero is undefined, so a divisor that is not negative may be taken to be positive. */
function byPositive(rule: (a: IntegerRange, b: IntegerRange) => IntegerRange): Rule {
  return (a, b) => (b.min < 0n ? undefined : rule(a, { ...b, min: most(b.min, 1n), max: most(b.max, 1n) }));
}

function divide(quotient: (x: bigint, y: bigint) => bigint): Rule {
  return byPositive((a, b) => {
    const isExact = isConstant(b) && a.divisor % Number(b.min) === 0;
    return corners(a, b, quotient, isExact ? a.divisor / Number(b.min) : 1);
  });
}

const truncating = divide((x, y) => x / y);

/** With the dividend's sign. */
const remainder = byPositive((a, b) => {
  if (isConstant(a) && isConstant(b)) return constantRange(a.min % b.min);
  if (a.min > -b.min && a.max < b.min) return a;
  return {
    min: most(least(a.min, 0n), 1n - b.max),
    max: least(most(a.max, 0n), b.max - 1n),
    divisor: common(a, b),
  };
});

/** A shift by the width or more is undefined. */
function shift(byPowerOfTwo: Rule): Rule {
  return (a, count, width) => {
    const last = BigInt(width - 1);
    const [low, high] = count.min < 0n ? [0n, last] : [least(count.min, last), least(count.max, last)];
    return byPowerOfTwo(
      a,
      { min: 1n << low, max: 1n << high, divisor: constantRange(1n << low).divisor },
      width,
    );
  };
}

const mask: Rule = (a, b) => ({
  min: 0n,
  max: least(a.max, b.max),
  divisor: Math.max(powerOfTwoIn(a.divisor), powerOfTwoIn(b.divisor)),
});

const anyBits: Rule = (a, b) => ({
  min: 0n,
  max: (1n << BigInt(most(a.max, b.max).toString(2).length)) - 1n,
  divisor: powerOfTwoIn(common(a, b)),
});

const minimum: Rule = (a, b) => corners(a, b, least, common(a, b));
const maximum: Rule = (a, b) => corners(a, b, most, common(a, b));
const shiftRight = shift(divide(floorDivide));

const rules: readonly [ops.IntegerBinaryOp, Rule][] = [
  [ops.AddIOp, (a, b) => ({ min: a.min + b.min, max: a.max + b.max, divisor: common(a, b) })],
  [ops.SubIOp, (a, b) => ({ min: a.min - b.max, max: a.max - b.min, divisor: common(a, b) })],
  [ops.MulIOp, multiply],
  [ops.DivSIOp, truncating],
  [ops.DivUIOp, unsigned(truncating)],
  [ops.FloorDivSIOp, divide(floorDivide)],
  [ops.CeilDivSIOp, divide(ceilDivide)],
  [ops.CeilDivUIOp, unsigned(divide(ceilDivide))],
  [ops.RemSIOp, remainder],
  [ops.RemUIOp, unsigned(remainder)],
  [ops.MinSIOp, minimum],
  [ops.MinUIOp, unsigned(minimum)],
  [ops.MaxSIOp, maximum],
  [ops.MaxUIOp, unsigned(maximum)],
  [ops.AndIOp, unsigned(mask)],
  [ops.OrIOp, unsigned(anyBits)],
  [ops.XOrIOp, unsigned(anyBits)],
  [ops.ShLIOp, shift(multiply)],
  [ops.ShRSIOp, shiftRight],
  [ops.ShRUIOp, (a, count, width) => shiftRight(asUnsigned(a, width), count, width)],
];

for (const [definition, rule] of rules) {
  InfersRanges.attach(
    definition,
    ({ lhs, rhs, result }) =>
      (ranges) =>
        ranges.set(result, rule(ranges.of(lhs), ranges.of(rhs), bitWidth(result.type))),
  );
}

for (const definition of [casts.ExtSIOp, casts.TruncIOp, casts.IndexCastOp]) {
  InfersRanges.attach(
    definition,
    ({ source, result }) =>
      (ranges) =>
        ranges.set(result, ranges.of(source)),
  );
}

for (const definition of [casts.ExtUIOp, casts.IndexCastUIOp]) {
  InfersRanges.attach(
    definition,
    ({ source, result }) =>
      (ranges) =>
        ranges.set(result, asUnsigned(ranges.of(source), bitWidth(source.type))),
  );
}

InfersRanges.attach(
  SelectOp,
  ({ trueValue, falseValue, result }) =>
    (ranges) =>
      ranges.set(result, hull(ranges.of(trueValue), ranges.of(falseValue))),
);
