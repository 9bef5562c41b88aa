import {
  AnyType,
  attr,
  bitWidth,
  boolAttr,
  defineOp,
  Elementwise,
  elementTypeOf,
  type FoldContext,
  type FoldResult,
  i1,
  i64,
  Pure,
  type Value,
  type VerifyContext,
  withElementType,
} from "../../ir/index.ts";
import { isPoison } from "../ub/index.ts";
import { ExtSIOp, ExtUIOp } from "./cast-ops.ts";
import { uniformConstant } from "./constant.ts";
import { BoolLike, FloatLike, IntegerLike } from "./constraints.ts";
import { fastMath, fastMathFormat } from "./flags.ts";
import { compareFloats, floatPredicates } from "./float-semantics.ts";
import { compareIntegers, type IntegerPredicate, integerPredicates } from "./integer-semantics.ts";
import { constantOfType, floatFormatOf, foldConstants, ScalarSemantics } from "./scalars.ts";

function requireSameType(first: Value, second: Value, context: VerifyContext): void {
  if (first.type !== second.type) {
    context.error(`requires all operands to have the same type, but has ${first.type} and ${second.type}`);
  }
}

/** The condition c of `c == true` or `c != 0`, where c may have been widened. */
function conditionTested(
  predicate: IntegerPredicate,
  lhs: Value,
  rhs: Value,
  context: FoldContext,
): Value | undefined {
  const known = uniformConstant(rhs, context);
  const isCondition = ({ type }: Value): boolean => elementTypeOf(type) === i1;
  if (predicate === "eq") return known === 1n && isCondition(lhs) ? lhs : undefined;
  if (predicate !== "ne" || known !== 0n) return undefined;
  const tested = (context.producer(lhs, ExtUIOp) ?? context.producer(lhs, ExtSIOp))?.source ?? lhs;
  return isCondition(tested) ? tested : undefined;
}

export const CmpIOp = defineOp({
  name: "arith.cmpi",
  summary: "Compares integers.",
  operands: { lhs: IntegerLike, rhs: IntegerLike },
  attributes: { predicate: attr.enum(integerPredicates, i64) },
  results: { result: BoolLike },
  traits: [Pure, Elementwise],
  inferResults: ({ lhs }) => ({ result: withElementType(lhs.type, i1) }),
  format: "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)",
  verify: ({ lhs, rhs }, context) => requireSameType(lhs, rhs, context),
  fold({ op, predicate, lhs, rhs, result }, context): FoldResult {
    if (lhs !== rhs) return foldConstants(op, context) ?? conditionTested(predicate, lhs, rhs, context);
    return constantOfType(result.type, [boolAttr(compareIntegers[predicate](0n, 0n, 1))]);
  },
});

ScalarSemantics.attach(CmpIOp, ({ predicate, lhs }) => {
  const width = bitWidth(elementTypeOf(lhs.type));
  const compare = compareIntegers[predicate];
  return (a, b) => (compare(BigInt(a), BigInt(b), width) ? 1n : 0n);
});

export const CmpFOp = defineOp({
  name: "arith.cmpf",
  summary: "Compares floats. With a NaN, predicates that start with `o` fail and those with `u` hold.",
  operands: { lhs: FloatLike, rhs: FloatLike },
  attributes: { predicate: attr.enum(floatPredicates, i64), fastmath: fastMath.defaulted },
  results: { result: BoolLike },
  traits: [Pure, Elementwise],
  inferResults: ({ lhs }) => ({ result: withElementType(lhs.type, i1) }),
  format: `$predicate \`,\` $lhs \`,\` $rhs ${fastMathFormat} attr-dict \`:\` type($lhs)`,
  verify: ({ lhs, rhs }, context) => requireSameType(lhs, rhs, context),
  fold({ op, predicate, result }, context): FoldResult {
    if (!op.operands.some((operand) => Number.isNaN(uniformConstant(operand, context))))
      return foldConstants(op, context);
    return constantOfType(result.type, [boolAttr(compareFloats[predicate](Number.NaN, 0))]);
  },
});

ScalarSemantics.attach(CmpFOp, ({ predicate, lhs }) => {
  if (!floatFormatOf(lhs.type)) return undefined;
  const compare = compareFloats[predicate];
  return (a, b) => (compare(Number(a), Number(b)) ? 1n : 0n);
});

export const SelectOp = defineOp({
  name: "arith.select",
  summary: "Picks one of two values, as a whole or element by element.",
  operands: { condition: BoolLike, trueValue: AnyType, falseValue: AnyType },
  results: { result: AnyType },
  traits: [Pure, Elementwise],
  inferResults: ({ trueValue }) => ({ result: trueValue.type }),
  parse(parser) {
    const operands = parser.operands();
    if (operands.length !== 3) parser.fail(`expected 3 operands, got ${operands.length}`);
    parser.attributeDictionary();
    parser.expect(":");
    const first = parser.type();
    const [conditionType, type] = parser.accept(",") ? [first, parser.type()] : [i1, first];
    parser.expectTypes(operands, [conditionType, type, type]);
    return { condition: operands[0], trueValue: operands[1], falseValue: operands[2], result: type };
  },
  print({ op, condition, result }, printer) {
    printer.write(` ${printer.values(op.operands)}`);
    printer.attributeDictionary();
    printer.write(condition.type === i1 ? ` : ${result.type}` : ` : ${condition.type}, ${result.type}`);
  },
  verify({ condition, trueValue, falseValue }, context) {
    requireSameType(trueValue, falseValue, context);
    if (condition.type !== i1 && condition.type.kind !== trueValue.type.kind) {
      context.error(
        `expected condition to be an i1 or to have the shape of ${trueValue.type}, but got ${condition.type}`,
      );
    }
  },
  fold({ op, condition, trueValue, falseValue }, context): FoldResult {
    const known = uniformConstant(condition, context);
    if (known !== undefined || trueValue === falseValue) return known === 0n ? falseValue : trueValue;
    if (isPoison(condition, context) || isPoison(falseValue, context)) return trueValue;
    if (isPoison(trueValue, context)) return falseValue;
    const isCondition =
      uniformConstant(trueValue, context) === 1n && uniformConstant(falseValue, context) === 0n;
    if (isCondition && trueValue.type === condition.type) return condition;
    // Where the two are equal, it does not matter which one is picked.
    const test = context.producer(condition, CmpIOp);
    if (test?.op.operands.includes(trueValue) && test.op.operands.includes(falseValue)) {
      if (test.predicate === "eq" || test.predicate === "ne")
        return test.predicate === "eq" ? falseValue : trueValue;
    }
    return foldConstants(op, context);
  },
});

ScalarSemantics.attach(SelectOp, () => (condition, a, b) => (condition === 0n ? b : a));
