/** Ops with a second result or a second input: double-width integer arithmetic, and casts with a scale. */
import {
  bitWidth,
  Commutative,
  defineOp,
  Elementwise,
  elementTypeOf,
  type FoldResult,
  i1,
  integerAttr,
  type OpDefinition,
  type Operation,
  Pure,
  SameOperandsAndResultType,
  type Value,
  type VerifyContext,
  withElementType,
} from "../../ir/index.ts";
import { uniformConstant } from "./constant.ts";
import { BoolLike, FloatLike, IntegerLike } from "./constraints.ts";
import { fastMath, fastMathFormat, type RoundingMode, roundingMode } from "./flags.ts";
import { wrapInteger } from "./integer-semantics.ts";
import {
  constantOfType,
  floatFormatOf,
  foldAllResults,
  ResultSemantics,
  rounderOf,
  type ScalarFunction,
  ScalarSemantics,
} from "./scalars.ts";

const widthOf = ({ type }: Value): number => bitWidth(elementTypeOf(type));

export const AddUIExtendedOp = defineOp({
  name: "arith.addui_extended",
  summary: "Unsigned sum, and whether it overflowed.",
  operands: { lhs: IntegerLike, rhs: IntegerLike },
  results: { sum: IntegerLike, overflow: BoolLike },
  traits: [Pure, Commutative, Elementwise],
  inferResults: ({ lhs }) => ({ sum: lhs.type, overflow: withElementType(lhs.type, i1) }),
  format: "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)",
  verify({ lhs, rhs }, context) {
    if (lhs.type !== rhs.type)
      context.error(`requires operands of one type, but has ${lhs.type} and ${rhs.type}`);
  },
  fold({ op, lhs, rhs, overflow }, context): FoldResult {
    if (uniformConstant(rhs, context) !== 0n) return foldAllResults(op, context);
    return [lhs, constantOfType(overflow.type, [integerAttr(0, i1)])];
  },
});

ResultSemantics.attach(AddUIExtendedOp, ({ sum }) => {
  const width = widthOf(sum);
  const total = (a: bigint, b: bigint): bigint => BigInt.asUintN(width, a) + BigInt.asUintN(width, b);
  return [
    (a, b) => wrapInteger(total(BigInt(a), BigInt(b)), width),
    (a, b) => total(BigInt(a), BigInt(b)) >> BigInt(width),
  ];
});

type Factors = Readonly<Record<"lhs" | "rhs", Value>>;
export type WideProductOp = OpDefinition<
  Factors & Readonly<{ op: Operation; low: Value; high: Value }>,
  Factors
>;

function wideProduct(name: string, summary: string, read: typeof BigInt.asIntN): WideProductOp {
  const definition = defineOp({
    name,
    summary,
    operands: { lhs: IntegerLike, rhs: IntegerLike },
    results: { low: IntegerLike, high: IntegerLike },
    traits: [Pure, Commutative, Elementwise, SameOperandsAndResultType],
    inferResults: ({ lhs }) => ({ low: lhs.type, high: lhs.type }),
    format: "$lhs `,` $rhs attr-dict `:` type($lhs)",
    fold: ({ op, rhs }, context): FoldResult =>
      uniformConstant(rhs, context) === 0n ? [rhs, rhs] : foldAllResults(op, context),
  });
  ResultSemantics.attach(definition, ({ low }) => {
    const width = widthOf(low);
    const half =
      (shift: number): ScalarFunction =>
      (a, b) =>
        wrapInteger((read(width, BigInt(a)) * read(width, BigInt(b))) >> BigInt(shift), width);
    return [half(0), half(width)];
  });
  return definition;
}

export const MulSIExtendedOp = wideProduct(
  "arith.mulsi_extended",
  "Both halves of a signed product.",
  BigInt.asIntN,
);
export const MulUIExtendedOp = wideProduct(
  "arith.mului_extended",
  "Both halves of an unsigned product.",
  BigInt.asUintN,
);

type Scaled = Readonly<Record<"source" | "scale" | "result", Value>> & {
  readonly roundingmode?: RoundingMode;
};

const scaled = {
  operands: { source: FloatLike, scale: FloatLike },
  results: { result: FloatLike },
  traits: [Pure, Elementwise],
};
const SCALED_TYPES = `${fastMathFormat} attr-dict \`:\` type($source) \`,\` type($scale) \`to\` type($result)`;

function requireWidth(
  { source, result }: Scaled,
  change: "wider" | "narrower",
  context: VerifyContext,
): void {
  if (Math.sign(widthOf(result) - widthOf(source)) === (change === "wider" ? 1 : -1)) return;
  context.error(`result type ${result.type} must be ${change} than operand type ${source.type}`);
}

/** Only for scales that already are bare powers of two. */
function applyScale(
  view: Scaled,
  apply: (value: number, scale: number) => number,
): ScalarFunction | undefined {
  const round = rounderOf(view.result.type, view.roundingmode);
  if (!round || !floatFormatOf(view.source.type) || floatFormatOf(view.scale.type) !== "e8m0")
    return undefined;
  return (value, scale) => round(apply(Number(value), Number(scale)));
}

export const ScalingExtFOp = defineOp({
  ...scaled,
  name: "arith.scaling_extf",
  summary: "Widens a float, and multiplies it by a power of two.",
  attributes: { fastmath: fastMath.omitted },
  format: `$source \`,\` $scale ${SCALED_TYPES}`,
  verify: (view, context) => requireWidth(view, "wider", context),
});
ScalarSemantics.attach(ScalingExtFOp, (view) => applyScale(view, (value, scale) => value * scale));

export const ScalingTruncFOp = defineOp({
  ...scaled,
  name: "arith.scaling_truncf",
  summary: "Divides a float by a power of two, and narrows it.",
  attributes: { roundingmode: roundingMode, fastmath: fastMath.omitted },
  format: `$source \`,\` $scale ($roundingmode^)? ${SCALED_TYPES}`,
  verify: (view, context) => requireWidth(view, "narrower", context),
});
ScalarSemantics.attach(ScalingTruncFOp, (view) => applyScale(view, (value, scale) => value / scale));
