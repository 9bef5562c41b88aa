/** Each pattern shortens a chain of ops, or moves a constant to the right, so together they end. */
import { definePattern, noMatch, type Pattern, type Rewriter, replaceWith, updateTo, type Value } from "../../ir/index.ts";
import { type CastOp, ExtSIOp, ExtUIOp, TruncIOp } from "./cast-ops.ts";
import { CmpIOp, SelectOp } from "./compare-ops.ts";
import { constant, uniformConstant } from "./constant.ts";
import { AddIOp, AndIOp, type IntegerBinaryOp, MulIOp, OrIOp, SubIOp, XOrIOp } from "./integer-ops.ts";
import type { IntegerPredicate } from "./integer-semantics.ts";

function integerOf(value: Value, rewriter: Rewriter): bigint | undefined {
  const known = uniformConstant(value, rewriter);
  return typeof known === "bigint" ? known : undefined;
}

/** (x inner a) outer b = x merged combine(a, b). The promises not to overflow do not carry over. */
function mergeConstants(
  outer: IntegerBinaryOp,
  inner: IntegerBinaryOp,
  merged: IntegerBinaryOp,
  combine: (a: bigint, b: bigint) => bigint,
): Pattern {
  return definePattern({
    name: `merge-constants ${outer.name}(${inner.name})`,
    root: outer,
    rewrite({ lhs, rhs }, rewriter) {
      const b = integerOf(rhs, rewriter);
      const earlier = b === undefined ? undefined : rewriter.producer(lhs, inner);
      const a = earlier && integerOf(earlier.rhs, rewriter);
      if (!earlier || a === undefined || b === undefined) return noMatch("there are not two constants in a row");
      if (earlier.lhs === lhs) return noMatch("the chain is a cycle, as a graph region allows");
      const both = constant(rewriter, combine(a, b), lhs.type);
      return replaceWith(rewriter.create(merged, { lhs: earlier.lhs, rhs: both }).result);
    },
  });
}

/** outer(inner(x)) = inner(x), taken to the outer type at once. */
function mergeCasts(outer: CastOp, inner: CastOp): Pattern {
  return definePattern({
    name: `merge-casts ${outer.name}(${inner.name})`,
    root: outer,
    rewrite({ source, result }, rewriter) {
      const earlier = rewriter.producer(source, inner);
      if (!earlier) return noMatch(`the source is not a ${inner.name}`);
      return replaceWith(rewriter.create(inner, { source: earlier.source, result }).result);
    },
  });
}

type PredicateMap = Readonly<Record<IntegerPredicate, IntegerPredicate>>;
const MIRRORED: PredicateMap = { eq: "eq", ne: "ne", slt: "sgt", sle: "sge", sgt: "slt", sge: "sle", ult: "ugt", ule: "uge", ugt: "ult", uge: "ule" };
const NEGATED: PredicateMap = { eq: "ne", ne: "eq", slt: "sge", sle: "sgt", sgt: "sle", sge: "slt", ult: "uge", ule: "ugt", ugt: "ule", uge: "ult" };

const compareWithConstantOnRight = definePattern({
  name: "compare-with-constant-on-right",
  root: CmpIOp,
  rewrite({ op, predicate, lhs, rhs }, rewriter) {
    if (!rewriter.constant(lhs) || rewriter.constant(rhs)) return noMatch("the left side is not the only constant");
    return updateTo(CmpIOp.update(op, { predicate: MIRRORED[predicate], lhs: rhs, rhs: lhs }));
  },
});

const negateComparison = definePattern({
  name: "negate-comparison",
  root: XOrIOp,
  rewrite({ lhs, rhs }, rewriter) {
    const test = integerOf(rhs, rewriter) === 1n ? rewriter.producer(lhs, CmpIOp) : undefined;
    if (!test) return noMatch("it does not negate a comparison");
    return replaceWith(rewriter.create(CmpIOp, { ...test, predicate: NEGATED[test.predicate] }).result);
  },
});

const selectByNegation = definePattern({
  name: "select-by-negation",
  root: SelectOp,
  rewrite({ op, condition, trueValue, falseValue }, rewriter) {
    const negation = rewriter.producer(condition, XOrIOp);
    if (!negation || integerOf(negation.rhs, rewriter) !== 1n) return noMatch("the condition is not negated");
    return updateTo(SelectOp.update(op, { condition: negation.lhs, trueValue: falseValue, falseValue: trueValue }));
  },
});

export const canonicalizations: readonly Pattern[] = [
  mergeConstants(AddIOp, AddIOp, AddIOp, (a, b) => a + b),
  mergeConstants(AddIOp, SubIOp, AddIOp, (a, b) => b - a),
  mergeConstants(SubIOp, AddIOp, AddIOp, (a, b) => a - b),
  mergeConstants(SubIOp, SubIOp, SubIOp, (a, b) => a + b),
  mergeConstants(MulIOp, MulIOp, MulIOp, (a, b) => a * b),
  mergeConstants(AndIOp, AndIOp, AndIOp, (a, b) => a & b),
  mergeConstants(OrIOp, OrIOp, OrIOp, (a, b) => a | b),
  mergeConstants(XOrIOp, XOrIOp, XOrIOp, (a, b) => a ^ b),
  mergeCasts(ExtSIOp, ExtSIOp),
  mergeCasts(ExtSIOp, ExtUIOp),
  mergeCasts(ExtUIOp, ExtUIOp),
  mergeCasts(TruncIOp, TruncIOp),
  compareWithConstantOnRight,
  negateComparison,
  selectByNegation,
];
