import {
  bitWidth,
  defineOp,
  Elementwise,
  elementTypeOf,
  type FoldResult,
  i1,
  type OpDefinition,
  type Operation,
  Pure,
  SameOperandsAndResultType,
  type Type,
  type Value,
  withElementType,
} from "../../ir/index.ts";
import { addToOdd, floatFormats, fmaF64 } from "../../numerics/index.ts";
import {
  BoolLike,
  defineFloatBinary,
  defineFloatUnary,
  FloatLike,
  type FloatUnaryOp,
  fastMath,
  fastMathFormat,
  floatFormatOf,
  foldConstants,
  IntegerLike,
  rounderOf,
  ScalarSemantics,
  wrapInteger,
} from "../arith/index.ts";
import { copySign, erf, erfc, power, roundHalfAway, roundHalfEven } from "./special-functions.ts";

function unary(
  name: string,
  summary: string,
  compute: (x: number) => number,
  twice?: "idempotent",
): FloatUnaryOp {
  return defineFloatUnary(`math.${name}`, summary, compute, twice);
}

export const AbsFOp = unary("absf", "Absolute value of a float.", Math.abs, "idempotent");
export const CeilOp = unary("ceil", "Rounds up to an integer.", Math.ceil, "idempotent");
export const FloorOp = unary("floor", "Rounds down to an integer.", Math.floor, "idempotent");
export const TruncOp = unary("trunc", "Rounds toward zero to an integer.", Math.trunc, "idempotent");
export const RoundOp = unary(
  "round",
  "Rounds to an integer, ties away from zero.",
  roundHalfAway,
  "idempotent",
);
export const RoundEvenOp = unary(
  "roundeven",
  "Rounds to an integer, ties to even.",
  roundHalfEven,
  "idempotent",
);
export const SqrtOp = unary("sqrt", "Square root.", Math.sqrt);
export const RsqrtOp = unary("rsqrt", "One over the square root.", (x) => 1 / Math.sqrt(x));
export const ExpOp = unary("exp", "e to a power.", Math.exp);
export const Exp2Op = unary("exp2", "2 to a power.", (x) => 2 ** x);
export const ExpM1Op = unary("expm1", "e to a power, less 1.", Math.expm1);
export const LogOp = unary("log", "Natural logarithm.", Math.log);
export const Log2Op = unary("log2", "Logarithm to base 2.", Math.log2);
export const Log10Op = unary("log10", "Logarithm to base 10.", Math.log10);
export const Log1pOp = unary("log1p", "Natural logarithm of 1 plus the operand.", Math.log1p);
export const SinOp = unary("sin", "Sine.", Math.sin);
export const CosOp = unary("cos", "Cosine.", Math.cos);
export const TanOp = unary("tan", "Tangent.", Math.tan);
export const AtanOp = unary("atan", "Inverse tangent.", Math.atan);
export const TanhOp = unary("tanh", "Hyperbolic tangent.", Math.tanh);
export const AsinOp = unary("asin", "Inverse sine.", Math.asin);
export const AcosOp = unary("acos", "Inverse cosine.", Math.acos);
export const SinhOp = unary("sinh", "Hyperbolic sine.", Math.sinh);
export const CoshOp = unary("cosh", "Hyperbolic cosine.", Math.cosh);
export const AsinhOp = unary("asinh", "Inverse hyperbolic sine.", Math.asinh);
export const AcoshOp = unary("acosh", "Inverse hyperbolic cosine.", Math.acosh);
export const AtanhOp = unary("atanh", "Inverse hyperbolic tangent.", Math.atanh);
export const CbrtOp = unary("cbrt", "Cube root.", Math.cbrt);
export const ErfOp = unary("erf", "The error function.", erf);
export const ErfcOp = unary("erfc", "1 less the error function.", erfc);

export const PowFOp = defineFloatBinary("math.powf", "A float to a float power.", power);
export const Atan2Op = defineFloatBinary("math.atan2", "The angle of the point (rhs, lhs).", Math.atan2);
export const CopySignOp = defineFloatBinary(
  "math.copysign",
  "The size of lhs with the sign of rhs.",
  copySign,
);

export const FmaOp = defineOp({
  name: "math.fma",
  summary: "a * b + c, rounded once.",
  operands: { a: FloatLike, b: FloatLike, c: FloatLike },
  attributes: { fastmath: fastMath.defaulted },
  results: { result: FloatLike },
  traits: [Pure, SameOperandsAndResultType, Elementwise],
  inferResults: ({ a }) => ({ result: a.type }),
  format: `$a \`,\` $b \`,\` $c ${fastMathFormat} attr-dict \`:\` type($result)`,
  fold: ({ op }, context): FoldResult => foldConstants(op, context),
});

ScalarSemantics.attach(FmaOp, ({ result }) => {
  if (floatFormatOf(result.type) === "f64") return (a, b, c) => fmaF64(Number(a), Number(b), Number(c));
  const round = rounderOf(result.type);
  return round && ((a, b, c) => round(addToOdd(Number(a) * Number(b), Number(c))));
});

export type UnaryOp = OpDefinition<
  { readonly op: Operation; readonly operand: Value; readonly result: Value },
  { readonly operand: Value; readonly result?: Type | Value }
>;

function classification(
  name: string,
  summary: string,
  test: (x: number, smallestNormal: number) => boolean,
): UnaryOp {
  const definition = defineOp({
    name: `math.${name}`,
    summary,
    operands: { operand: FloatLike },
    attributes: { fastmath: fastMath.defaulted },
    results: { result: BoolLike },
    traits: [Pure, Elementwise],
    inferResults: ({ operand }) => ({ result: withElementType(operand.type, i1) }),
    format: "$operand attr-dict `:` type($operand)",
    fold: ({ op }, context): FoldResult => foldConstants(op, context),
  });
  ScalarSemantics.attach(definition, ({ operand }) => {
    const format = floatFormatOf(operand.type);
    if (!format) return undefined;
    const smallestNormal = 2 ** (format === "f64" ? -1022 : floatFormats[format].minExponent);
    return (x) => (test(Number(x), smallestNormal) ? 1n : 0n);
  });
  return definition;
}

export const IsNaNOp = classification("isnan", "Whether a float is NaN.", Number.isNaN);
export const IsInfOp = classification(
  "isinf",
  "Whether a float is infinite.",
  (x) => Math.abs(x) === Infinity,
);
export const IsFiniteOp = classification(
  "isfinite",
  "Whether a float is neither infinite nor NaN.",
  Number.isFinite,
);
export const IsNormalOp = classification(
  "isnormal",
  "Whether a float is finite, and neither zero nor subnormal.",
  (x, smallestNormal) => Number.isFinite(x) && Math.abs(x) >= smallestNormal,
);

function integerUnary(name: string, summary: string, compute: (x: bigint, width: number) => bigint): UnaryOp {
  const definition = defineOp({
    name: `math.${name}`,
    summary,
    operands: { operand: IntegerLike },
    results: { result: IntegerLike },
    traits: [Pure, SameOperandsAndResultType, Elementwise],
    inferResults: ({ operand }) => ({ result: operand.type }),
    format: "$operand attr-dict `:` type($result)",
    fold: ({ op }, context): FoldResult => foldConstants(op, context),
  });
  ScalarSemantics.attach(definition, ({ result }) => {
    const width = bitWidth(elementTypeOf(result.type));
    return (x) => wrapInteger(compute(BigInt(x), width), width);
  });
  return definition;
}

/** Counts what is left of the binary digits once `removed` is taken out. */
function countBits(removed: RegExp): (x: bigint, width: number) => bigint {
  return (x, width) =>
    BigInt(BigInt.asUintN(width, x).toString(2).padStart(width, "0").replace(removed, "").length);
}

export const AbsIOp = integerUnary("absi", "Absolute value of an integer.", (x) => (x < 0n ? -x : x));
export const CtPopOp = integerUnary("ctpop", "The number of set bits.", countBits(/0/g));
export const CountLeadingZerosOp = integerUnary("ctlz", "The number of leading zero bits.", countBits(/1.*/));
export const CountTrailingZerosOp = integerUnary(
  "cttz",
  "The number of trailing zero bits.",
  countBits(/.*1/),
);
