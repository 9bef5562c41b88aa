/** Scalar instructions and intrinsics. */

import {
  anyOf,
  attr,
  attributeType,
  bf16,
  bitWidth,
  Commutative,
  ConstantLike,
  defineOp,
  exactly,
  f16,
  f32,
  f64,
  IntegerType,
  i1,
  i64,
  NoMemoryEffect,
  type Operation,
  Pure,
  SameOperandsAndResultType,
  type Trait,
  type TypeConstraint,
  typeConstraint,
} from "../../ir/index.ts";
import { defineFlagSet, type FastMathFlag } from "../arith/flags.ts";

const Integer = typeConstraint(
  "a signless integer",
  (type) => IntegerType.is(type) && type.signedness === "signless",
);
const Float = anyOf(exactly(f16), exactly(bf16), exactly(f32), exactly(f64));
export const Scalar = anyOf(Integer, Float);

export const fastMath = defineFlagSet<FastMathFlag>({
  name: "llvm.fastmath",
  summary: "Which departures from IEEE arithmetic an instruction allows.",
  known: ["nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"],
  separator: ", ",
  all: "fast",
});

export function allows(op: Operation, flag: FastMathFlag): boolean {
  const { fastmathFlags } = op.attributes;
  return fastMath.definition.is(fastmathFlags) && fastmathFlags.flags.includes(flag);
}

const floatAttributes = { fastmathFlags: fastMath.defaulted };

export const ConstantOp = defineOp({
  name: "llvm.mlir.constant",
  summary: "An integer or float constant.",
  attributes: { value: attr.any },
  results: { result: Scalar },
  traits: [ConstantLike],
  format: "`(` $value `)` attr-dict `:` type($result)",
  verify({ value, result }, context) {
    if (attributeType(value) !== result.type) context.error(`cannot make ${result.type} from ${value}`);
  },
});

export const PoisonOp = defineOp({
  name: "llvm.mlir.poison",
  summary: "A value that must not matter.",
  results: { result: Scalar },
  traits: [Pure],
  format: "attr-dict `:` type($result)",
});

const BINARY = "$lhs `,` $rhs attr-dict `:` type($result)";
const CALL = "`(` operands `)` attr-dict `:` functional-type(operands, results)";

/** Intrinsics are written like calls, and instructions with their one type. */
function formatFor(name: string, operands: string, instruction: string): string {
  return name.startsWith("intr.") ? CALL.replace("operands", operands) : instruction;
}

function integerBinary(name: string, summary: string, traits: readonly Trait[] = [Pure]) {
  return defineOp({
    name: `llvm.${name}`,
    summary,
    operands: { lhs: Integer, rhs: Integer },
    results: { result: Integer },
    traits: [...traits, SameOperandsAndResultType],
    inferResults: ({ lhs }) => ({ result: lhs.type }),
    format: formatFor(name, "$lhs `,` $rhs", BINARY),
  });
}

function floatBinary(name: string, summary: string) {
  return defineOp({
    name: `llvm.${name}`,
    summary,
    operands: { lhs: Float, rhs: Float },
    attributes: floatAttributes,
    results: { result: Float },
    traits: [Pure, SameOperandsAndResultType],
    inferResults: ({ lhs }) => ({ result: lhs.type }),
    format: formatFor(name, "$lhs `,` $rhs", BINARY),
  });
}

function floatUnary(name: string, summary: string) {
  return defineOp({
    name: `llvm.${name}`,
    summary,
    operands: { operand: Float },
    attributes: floatAttributes,
    results: { result: Float },
    traits: [Pure, SameOperandsAndResultType],
    inferResults: ({ operand }) => ({ result: operand.type }),
    format: formatFor(name, "$operand", "$operand attr-dict `:` type($result)"),
  });
}

function countZeros(name: string, summary: string) {
  return defineOp({
    name: `llvm.intr.${name}`,
    summary,
    operands: { operand: Integer },
    attributes: { is_zero_poison: attr.bool },
    results: { result: Integer },
    traits: [Pure, SameOperandsAndResultType],
    inferResults: ({ operand }) => ({ result: operand.type }),
  });
}

const widthChanges = { wider: 1, "as wide": 0, narrower: -1 } as const;

function cast(
  name: string,
  summary: string,
  from: TypeConstraint,
  to: TypeConstraint,
  width?: keyof typeof widthChanges,
) {
  return defineOp({
    name: `llvm.${name}`,
    summary,
    operands: { operand: from },
    results: { result: to },
    traits: [Pure],
    format: "$operand attr-dict `:` type($operand) `to` type($result)",
    verify({ operand, result }, context) {
      if (width && Math.sign(bitWidth(result.type) - bitWidth(operand.type)) !== widthChanges[width]) {
        context.error(`needs a result that is ${width}, but casts ${operand.type} to ${result.type}`);
      }
    },
  });
}

/** Stored as its position, and written in quotes. */
function predicate<const K extends string>(cases: readonly K[]) {
  return attr.custom<K>({ ...attr.enum(cases, i64).codec, print: (name) => `"${name}"` });
}

export const AddOp = integerBinary("add", "Integer addition.", [Pure, Commutative]);
export const SubOp = integerBinary("sub", "Integer subtraction.");
export const MulOp = integerBinary("mul", "Integer multiplication.", [Pure, Commutative]);
export const SDivOp = integerBinary("sdiv", "Signed division, toward zero.", [NoMemoryEffect]);
export const UDivOp = integerBinary("udiv", "Unsigned division.", [NoMemoryEffect]);
export const SRemOp = integerBinary("srem", "The remainder of `sdiv`.", [NoMemoryEffect]);
export const URemOp = integerBinary("urem", "The remainder of `udiv`.", [NoMemoryEffect]);
export const AndOp = integerBinary("and", "Bitwise and.", [Pure, Commutative]);
export const OrOp = integerBinary("or", "Bitwise or.", [Pure, Commutative]);
export const XOrOp = integerBinary("xor", "Bitwise exclusive or.", [Pure, Commutative]);
export const ShlOp = integerBinary("shl", "Shift left.");
export const LShrOp = integerBinary("lshr", "Shift right, filling with zeros.");
export const AShrOp = integerBinary("ashr", "Shift right, filling with the sign.");
export const SMinOp = integerBinary("intr.smin", "Signed minimum.");
export const SMaxOp = integerBinary("intr.smax", "Signed maximum.");
export const UMinOp = integerBinary("intr.umin", "Unsigned minimum.");
export const UMaxOp = integerBinary("intr.umax", "Unsigned maximum.");
export const CtlzOp = countZeros("ctlz", "Counts leading zeros.");

export const CtPopOp = defineOp({
  name: "llvm.intr.ctpop",
  summary: "Counts set bits.",
  operands: { operand: Integer },
  results: { result: Integer },
  traits: [Pure, SameOperandsAndResultType],
  inferResults: ({ operand }) => ({ result: operand.type }),
  format: formatFor("intr.ctpop", "$operand", ""),
});

export const FAddOp = floatBinary("fadd", "Float addition.");
export const FSubOp = floatBinary("fsub", "Float subtraction.");
export const FMulOp = floatBinary("fmul", "Float multiplication.");
export const FDivOp = floatBinary("fdiv", "Float division.");
export const FRemOp = floatBinary("frem", "The exact remainder, with the dividend's sign.");
export const MinNumOp = floatBinary("intr.minnum", "The minimum, skipping NaN.");
export const MaxNumOp = floatBinary("intr.maxnum", "The maximum, skipping NaN.");
export const MinimumOp = floatBinary("intr.minimum", "The minimum, keeping NaN.");
export const MaximumOp = floatBinary("intr.maximum", "The maximum, keeping NaN.");
export const CopySignOp = floatBinary("intr.copysign", "The first operand with the sign of the second.");
export const FNegOp = floatUnary("fneg", "Turns the sign.");
export const FAbsOp = floatUnary("intr.fabs", "Clears the sign.");
export const SqrtOp = floatUnary("intr.sqrt", "The square root.");
export const FloorOp = floatUnary("intr.floor", "Rounds down to an integer.");
export const CeilOp = floatUnary("intr.ceil", "Rounds up to an integer.");
export const FTruncOp = floatUnary("intr.trunc", "Rounds toward zero to an integer.");
export const RoundEvenOp = floatUnary("intr.roundeven", "Rounds to the nearest integer, ties to even.");

export const FmaOp = defineOp({
  name: "llvm.intr.fma",
  summary: "a * b + c, rounded once.",
  operands: { a: Float, b: Float, c: Float },
  attributes: floatAttributes,
  results: { result: Float },
  traits: [Pure, SameOperandsAndResultType],
  inferResults: ({ a }) => ({ result: a.type }),
  format: formatFor("intr.fma", "$a `,` $b `,` $c", ""),
});

export const TruncOp = cast("trunc", "Drops high bits.", Integer, Integer, "narrower");
export const ZExtOp = cast("zext", "Extends with zeros.", Integer, Integer, "wider");
export const SExtOp = cast("sext", "Extends with the sign.", Integer, Integer, "wider");
export const FPTruncOp = cast("fptrunc", "Rounds to a narrower float.", Float, Float, "narrower");
export const FPExtOp = cast("fpext", "Widens a float.", Float, Float, "wider");
export const FPToSIOp = cast("fptosi", "Float to signed integer, toward zero.", Float, Integer);
export const FPToUIOp = cast("fptoui", "Float to unsigned integer, toward zero.", Float, Integer);
export const SIToFPOp = cast("sitofp", "Signed integer to float.", Integer, Float);
export const UIToFPOp = cast("uitofp", "Unsigned integer to float.", Integer, Float);
export const BitcastOp = cast("bitcast", "The same bits under another type.", Scalar, Scalar, "as wide");

const COMPARISON = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs)";

const SameOperandTypes: Trait = {
  name: "SameTypeOperands",
  verify({ operands: [lhs, rhs] }, context) {
    if (lhs.type !== rhs.type) context.error(`cannot compare ${lhs.type} with ${rhs.type}`);
  },
};

export const ICmpOp = defineOp({
  name: "llvm.icmp",
  summary: "Compares integers.",
  operands: { lhs: Integer, rhs: Integer },
  attributes: { predicate: predicate(["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]) },
  results: { result: exactly(i1) },
  traits: [Pure, SameOperandTypes],
  inferResults: () => ({ result: i1 }),
  format: COMPARISON,
});

export const FCmpOp = defineOp({
  name: "llvm.fcmp",
  summary: "Compares floats. With a NaN, predicates that start with `o` are false and those with `u` true.",
  operands: { lhs: Float, rhs: Float },
  attributes: {
    predicate: predicate([
      ...(["_false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"] as const),
      ...(["ueq", "ugt", "uge", "ult", "ule", "une", "uno", "_true"] as const),
    ]),
    ...floatAttributes,
  },
  results: { result: exactly(i1) },
  traits: [Pure, SameOperandTypes],
  inferResults: () => ({ result: i1 }),
  format: COMPARISON,
});

export const SelectOp = defineOp({
  name: "llvm.select",
  summary: "One of two values.",
  operands: { condition: exactly(i1), trueValue: Scalar, falseValue: Scalar },
  attributes: floatAttributes,
  results: { result: Scalar },
  traits: [Pure],
  inferResults: ({ trueValue }) => ({ result: trueValue.type }),
  format: "$condition `,` $trueValue `,` $falseValue attr-dict `:` type($condition) `,` type($result)",
  verify({ trueValue, falseValue }, context) {
    if (trueValue.type !== falseValue.type)
      context.error(`cannot choose between ${trueValue.type} and ${falseValue.type}`);
  },
});
