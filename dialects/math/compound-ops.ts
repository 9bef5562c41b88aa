/** The ops of math that fit no family. */
import {
  bitWidth,
  defineOp,
  Elementwise,
  elementTypeOf,
  type FoldResult,
  Pure,
  SameOperandsAndResultType,
} from "../../ir/index.ts";
import {
  FloatLike,
  fastMath,
  fastMathFormat,
  foldAllResults,
  foldConstants,
  IntegerLike,
  ResultSemantics,
  rounderOf,
  ScalarSemantics,
  wrapInteger,
} from "../arith/index.ts";
import { power } from "./special-functions.ts";

const traits = [Pure, SameOperandsAndResultType, Elementwise];
const attributes = { fastmath: fastMath.defaulted };

export const ClampFOp = defineOp({
  name: "math.clampf",
  summary: "Limits a float to a range.",
  operands: { value: FloatLike, min: FloatLike, max: FloatLike },
  attributes,
  results: { result: FloatLike },
  traits,
  inferResults: ({ value }) => ({ result: value.type }),
  format: `$value \`to\` \` \` \`[\` $min \`,\` $max \`]\` ${fastMathFormat} attr-dict \`:\` type($result)`,
  fold: ({ op }, context): FoldResult => foldConstants(op, context),
});
ScalarSemantics.attach(
  ClampFOp,
  ({ result }) =>
    rounderOf(result.type) &&
    ((value, min, max) => Math.max(Math.min(Number(value), Number(max)), Number(min))),
);

export const SincosOp = defineOp({
  name: "math.sincos",
  summary: "Sine and cosine together.",
  operands: { operand: FloatLike },
  attributes,
  results: { sin: FloatLike, cos: FloatLike },
  traits,
  inferResults: ({ operand }) => ({ sin: operand.type, cos: operand.type }),
  format: `$operand ${fastMathFormat} attr-dict \`:\` type($operand)`,
  fold: ({ op }, context): FoldResult => foldAllResults(op, context),
});
ResultSemantics.attach(SincosOp, ({ sin }) => {
  const round = rounderOf(sin.type);
  return round && [(x) => round(Math.sin(Number(x))), (x) => round(Math.cos(Number(x)))];
});

export const FPowIOp = defineOp({
  name: "math.fpowi",
  summary: "A float to a signed integer power.",
  operands: { lhs: FloatLike, rhs: IntegerLike },
  attributes,
  results: { result: FloatLike },
  traits: [Pure, Elementwise],
  inferResults: ({ lhs }) => ({ result: lhs.type }),
  format: `$lhs \`,\` $rhs ${fastMathFormat} attr-dict \`:\` type($lhs) \`,\` type($rhs)`,
  verify({ lhs, rhs }, context) {
    if ("element" in lhs.type !== "element" in rhs.type) {
      context.error(
        `requires the same shape for all operands and results, but has ${lhs.type} and ${rhs.type}`,
      );
    }
  },
  fold: ({ op }, context): FoldResult => foldConstants(op, context),
});
ScalarSemantics.attach(FPowIOp, ({ rhs, result }) => {
  const round = rounderOf(result.type);
  const width = bitWidth(elementTypeOf(rhs.type));
  return (
    round && ((base, exponent) => round(power(Number(base), Number(BigInt.asIntN(width, BigInt(exponent))))))
  );
});

/** A negative power is the truncated reciprocal, which is undefined for a base of zero. */
function integerPower(base: bigint, exponent: bigint, width: number): bigint | undefined {
  if (exponent < 0n && base * base !== 1n) return base === 0n ? undefined : 0n;
  let [result, square] = [1n, base];
  for (let rest = exponent < 0n ? -exponent : exponent; rest > 0n; rest >>= 1n) {
    if (rest & 1n) result = wrapInteger(result * square, width);
    square = wrapInteger(square * square, width);
  }
  return result;
}

export const IPowIOp = defineOp({
  name: "math.ipowi",
  summary: "A signed integer to a signed integer power.",
  operands: { lhs: IntegerLike, rhs: IntegerLike },
  results: { result: IntegerLike },
  traits,
  inferResults: ({ lhs }) => ({ result: lhs.type }),
  format: "$lhs `,` $rhs attr-dict `:` type($result)",
  fold: ({ op }, context): FoldResult => foldConstants(op, context),
});
ScalarSemantics.attach(IPowIOp, ({ result }) => {
  const width = bitWidth(elementTypeOf(result.type));
  return (base, exponent) =>
    integerPower(BigInt.asIntN(width, BigInt(base)), BigInt.asIntN(width, BigInt(exponent)), width);
});
