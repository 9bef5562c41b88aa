import {
  bitWidth,
  defineOp,
  Elementwise,
  elementTypeOf,
  FloatAttr,
  FloatType,
  type FoldContext,
  type FoldResult,
  floatAttrFromBits,
  index,
  integerAttr,
  type OpDefinition,
  type Operation,
  Pure,
  type Type,
  type TypeConstraint,
  type Value,
  VectorType,
  type VerifyContext,
} from "../../ir/index.ts";
import { floatFromBits, floatToBits } from "../../numerics/index.ts";
import { FixedWidthIntegerLike, FixedWidthLike, FloatLike, IntegerLike, orMemRef } from "./constraints.ts";
import {
  type FastMathFlag,
  fastMath,
  fastMathFormat,
  type OverflowFlag,
  overflow,
  overflowFormat,
  type RoundingMode,
  roundingMode,
} from "./flags.ts";
import { integerRoundedToOdd, truncateToInteger } from "./float-semantics.ts";
import { wrapInteger } from "./integer-semantics.ts";
import {
  constantOfType,
  elementsOf,
  floatFormatOf,
  foldConstants,
  rounderOf,
  type Scalar,
  type ScalarFunction,
  ScalarSemantics,
} from "./scalars.ts";

interface CastView {
  readonly op: Operation;
  readonly source: Value;
  readonly result: Value;
  readonly fastmath?: readonly FastMathFlag[];
  readonly overflowFlags?: readonly OverflowFlag[];
  readonly roundingmode?: RoundingMode;
}

export type CastOp = OpDefinition<
  CastView,
  Omit<CastView, "op" | "result"> & { readonly result: Type | Value }
>;

/** Types here are element types. */
interface Cast {
  readonly from: TypeConstraint;
  readonly to: TypeConstraint;
  readonly flags?: "fastmath" | "overflow" | "rounding";
  readonly rule?: { readonly says: string; holds(from: Type, to: Type): boolean };
  semantics(from: Type, to: Type, mode?: RoundingMode): ScalarFunction | undefined;
  fold?(view: CastView, context: FoldContext): FoldResult;
}

function cast(name: string, summary: string, spec: Cast): CastOp {
  const shared = {
    name: `arith.${name}`,
    summary,
    operands: { source: spec.from },
    results: { result: spec.to },
    traits: [Pure, Elementwise],
    verify({ source, result }: CastView, context: VerifyContext): void {
      const scalableAxes = ({ type }: Value): string => (VectorType.is(type) ? `${type.scalable}` : "");
      if (
        "element" in source.type &&
        (result.type.kind !== source.type.kind || scalableAxes(source) !== scalableAxes(result))
      ) {
        context.error(
          `operand type '${source.type}' and result type '${result.type}' are cast incompatible: only the element type may change`,
        );
      }
      if (spec.rule?.holds(elementTypeOf(source.type), elementTypeOf(result.type)) !== false) return;
      context.error(
        `operand type '${source.type}' and result type '${result.type}' are cast incompatible: ${spec.rule.says}`,
      );
    },
    fold: (view: CastView, context: FoldContext): FoldResult =>
      spec.fold?.(view, context) ?? foldConstants(view.op, context),
  };
  const format = (flags: string): string =>
    `$source ${flags} attr-dict \`:\` type($source) \`to\` type($result)`;
  const variants = {
    none: () => defineOp({ ...shared, attributes: {}, format: format("") }),
    overflow: () =>
      defineOp({
        ...shared,
        attributes: { overflowFlags: overflow.defaulted },
        format: format(overflowFormat),
      }),
    fastmath: () =>
      defineOp({ ...shared, attributes: { fastmath: fastMath.omitted }, format: format(fastMathFormat) }),
    rounding: () =>
      defineOp({
        ...shared,
        attributes: { roundingmode: roundingMode, fastmath: fastMath.omitted },
        format: format(`($roundingmode^)? ${fastMathFormat}`),
      }),
  };
  const definition: CastOp = variants[spec.flags ?? "none"]();
  ScalarSemantics.attach(definition, ({ source, result, roundingmode }) =>
    spec.semantics(elementTypeOf(source.type), elementTypeOf(result.type), roundingmode),
  );
  return definition;
}

type Reading = (value: Scalar, type: Type) => bigint;
const asSigned: Reading = (value, type) => BigInt.asIntN(bitWidth(type), BigInt(value));
const asUnsigned: Reading = (value, type) => BigInt.asUintN(bitWidth(type), BigInt(value));

function resize(read: Reading): Cast["semantics"] {
  return (from, to) => (value) => wrapInteger(read(value, from), bitWidth(to));
}

function toFloat(read: Reading): Cast["semantics"] {
  return (from, to) => {
    const round = rounderOf(to);
    const toDouble = bitWidth(to) === 64 ? Number : integerRoundedToOdd;
    return round && ((value) => round(toDouble(read(value, from))));
  };
}

function toInteger(signed: boolean): Cast["semantics"] {
  return (from, to) => {
    if (!floatFormatOf(from)) return undefined;
    const width = bitWidth(to);
    const min = signed ? -(1n << BigInt(width - 1)) : 0n;
    const max = min + (1n << BigInt(width)) - 1n;
    return (value) => wrapInteger(truncateToInteger(Number(value), min, max), width);
  };
}

const reround: Cast["semantics"] = (from, to, mode) => {
  const round = floatFormatOf(from) && rounderOf(to, mode);
  return round && ((value) => round(Number(value)));
};

const reinterpret: Cast["semantics"] = (from, to) => {
  const [source, result] = [from, to].map(floatFormatOf);
  if ((FloatType.is(from) && !source) || (FloatType.is(to) && !result)) return undefined;
  return (value) => {
    const bits = source ? floatToBits(source, Number(value)) : asUnsigned(value, from);
    return result ? floatFromBits(result, bits) : wrapInteger(bits, bitWidth(to));
  };
};

/** Folds a cast that undoes an earlier one which lost nothing. */
function undoing(...inverses: readonly string[]): Cast["fold"] {
  return ({ source, result }, context) => {
    const earlier = context.definingOp(source);
    if (!earlier || !inverses.includes(earlier.name) || earlier.operands[0].type !== result.type)
      return undefined;
    const lossless = bitWidth(elementTypeOf(source.type)) >= bitWidth(elementTypeOf(result.type));
    return lossless ? earlier.operands[0] : undefined;
  };
}

const widens: Cast["rule"] = {
  says: "the result must be wider",
  holds: (from, to) => bitWidth(to) > bitWidth(from),
};
const narrows: Cast["rule"] = {
  says: "the result must be narrower",
  holds: (from, to) => bitWidth(to) < bitWidth(from),
};
const integers = { from: FixedWidthIntegerLike, to: FixedWidthIntegerLike };
const floats = { from: FloatLike, to: FloatLike, flags: "fastmath", semantics: reround } as const;
const fromInteger = { from: FixedWidthIntegerLike, to: FloatLike };
const fromFloat = { from: FloatLike, to: FixedWidthIntegerLike };
const indexCast = {
  from: orMemRef(IntegerLike),
  to: orMemRef(IntegerLike),
  rule: {
    says: "exactly one must be index",
    holds: (from: Type, to: Type) => (from === index) !== (to === index),
  },
  fold: undoing("arith.index_cast", "arith.index_castui"),
};

export const ExtSIOp = cast("extsi", "Widens a signed integer.", {
  ...integers,
  rule: widens,
  semantics: resize(asSigned),
});
export const ExtUIOp = cast("extui", "Widens an unsigned integer.", {
  ...integers,
  rule: widens,
  semantics: resize(asUnsigned),
});
export const TruncIOp = cast("trunci", "Keeps an integer's low bits.", {
  ...integers,
  flags: "overflow",
  rule: narrows,
  semantics: resize(asSigned),
  fold: undoing("arith.extsi", "arith.extui"),
});
export const ExtFOp = cast("extf", "Widens a float.", { ...floats, rule: widens });
export const TruncFOp = cast(
  "truncf",
  "Narrows a float, by default to nearest even. A conversion to fp8 saturates.",
  {
    ...floats,
    flags: "rounding",
    rule: narrows,
    // Going through a wider type and back changes nothing, except that fp8 saturates its infinities.
    fold: (view, context) =>
      bitWidth(elementTypeOf(view.result.type)) > 8 ? undoing("arith.extf")?.(view, context) : undefined,
  },
);
export const SIToFPOp = cast("sitofp", "Signed integer to float.", {
  ...fromInteger,
  semantics: toFloat(asSigned),
});
export const UIToFPOp = cast("uitofp", "Unsigned integer to float.", {
  ...fromInteger,
  semantics: toFloat(asUnsigned),
});
export const FPToSIOp = cast("fptosi", "Float to signed integer, toward zero.", {
  ...fromFloat,
  semantics: toInteger(true),
});
export const FPToUIOp = cast("fptoui", "Float to unsigned integer, toward zero.", {
  ...fromFloat,
  semantics: toInteger(false),
});
export const IndexCastOp = cast("index_cast", "Between index and a signed integer.", {
  ...indexCast,
  semantics: resize(asSigned),
});
export const IndexCastUIOp = cast("index_castui", "Between index and an unsigned integer.", {
  ...indexCast,
  semantics: resize(asUnsigned),
});

export const BitcastOp = cast("bitcast", "The same bits as another type of the same width.", {
  from: orMemRef(FixedWidthLike),
  to: orMemRef(FixedWidthLike),
  rule: { says: "their widths must be equal", holds: (from, to) => bitWidth(from) === bitWidth(to) },
  semantics: reinterpret,
  fold(view, context) {
    const { source, result } = view;
    if (source.type === result.type) return source;
    // Attributes keep a NaN's payload, which a JavaScript number need not.
    const to = elementTypeOf(result.type);
    const elements = elementsOf(context.constant(source))?.map((element) => {
      const bits = FloatAttr.is(element) ? element.bits : asUnsigned(element.value, element.type);
      return FloatType.is(to) ? floatAttrFromBits(bits, to) : integerAttr(bits, to);
    });
    return elements ? constantOfType(result.type, elements) : undoing("arith.bitcast")?.(view, context);
  },
});
