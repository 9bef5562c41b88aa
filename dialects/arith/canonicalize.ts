/** Each pattern shortens a chain of ops, or moves a constant to the right, so together they end. */
import {
  bitWidth,
  definePattern,
  elementTypeOf,
  noMatch,
  type Operation,
  type Pattern,
  type Rewriter,
  replaceWith,
  updateTo,
  type Value,
} from "../../ir/index.ts";
import {
  BitcastOp,
  type CastOp,
  ExtSIOp,
  ExtUIOp,
  IndexCastOp,
  IndexCastUIOp,
  TruncIOp,
} from "./cast-ops.ts";
import { CmpIOp, SelectOp } from "./compare-ops.ts";
import { constant, uniformConstant } from "./constant.ts";
import { AddIOp, AndIOp, type IntegerBinaryOp, MulIOp, OrIOp, SubIOp, XOrIOp } from "./integer-ops.ts";
import type { IntegerPredicate } from "./integer-semantics.ts";

function integerOf(value: Value, rewriter: Rewriter): bigint | undefined {
  const known = uniformConstant(value, rewriter);
  return typeof known === "bigint" ? known : undefined;
}

const CYCLE = "the chain is a cycle, as a graph region allows";

/** (x op a) op b = x op combine(a, b). The promises not to overflow do not carry over. */
function mergeConstants(root: IntegerBinaryOp, combine: (a: bigint, b: bigint) => bigint): Pattern {
  return definePattern({
    name: `merge-constants ${root.name}`,
    root,
    rewrite({ lhs, rhs }, rewriter) {
      const b = integerOf(rhs, rewriter);
      const earlier = b === undefined ? undefined : rewriter.producer(lhs, root);
      const a = earlier && integerOf(earlier.rhs, rewriter);
      if (!earlier || a === undefined || b === undefined)
        return noMatch("there are not two constants in a row");
      if (earlier.lhs === lhs) return noMatch(CYCLE);
      const both = constant(rewriter, combine(a, b), lhs.type);
      return replaceWith(rewriter.create(root, { lhs: earlier.lhs, rhs: both }).result);
    },
  });
}

/** sign * variable + offset */
interface Shifted {
  readonly sign: bigint;
  readonly variable: Value;
  readonly offset: bigint;
}

function asShifted(op: Operation | undefined, rewriter: Rewriter): Shifted | undefined {
  if (!op || !(AddIOp.is(op) || SubIOp.is(op))) return undefined;
  const sign = AddIOp.is(op) ? 1n : -1n;
  const right = integerOf(op.operands[1], rewriter);
  if (right !== undefined) return { sign: 1n, variable: op.operands[0], offset: sign * right };
  const left = integerOf(op.operands[0], rewriter);
  return left === undefined ? undefined : { sign, variable: op.operands[1], offset: left };
}

/** Two sums or differences with a constant become one. */
function mergeOffsets(root: IntegerBinaryOp): Pattern {
  return definePattern({
    name: `merge-offsets ${root.name}`,
    root,
    rewrite({ op, result }, rewriter) {
      const outer = asShifted(op, rewriter);
      const inner = outer && asShifted(rewriter.definingOp(outer.variable), rewriter);
      if (!outer || !inner) return noMatch("there are not two constants in a row");
      if (inner.variable === outer.variable) return noMatch(CYCLE);
      const offset = constant(rewriter, outer.sign * inner.offset + outer.offset, result.type);
      const merged =
        outer.sign === inner.sign
          ? rewriter.create(AddIOp, { lhs: inner.variable, rhs: offset })
          : rewriter.create(SubIOp, { lhs: offset, rhs: inner.variable });
      return replaceWith(merged.result);
    },
  });
}

/** outer(inner(x)) = merged(x). `pick` may refuse, by the widths of x and of the result. */
function mergeCasts(
  outer: CastOp,
  inner: CastOp,
  pick: (from: number, to: number) => CastOp | undefined = () => inner,
): Pattern {
  const widthOf = ({ type }: Value): number => bitWidth(elementTypeOf(type));
  return definePattern({
    name: `merge-casts ${outer.name}(${inner.name})`,
    root: outer,
    rewrite({ source, result }, rewriter) {
      const earlier = rewriter.producer(source, inner);
      const merged = earlier && earlier.source !== source && pick(widthOf(earlier.source), widthOf(result));
      if (!earlier || !merged) return noMatch(`the source is not a ${inner.name} that can be skipped`);
      return replaceWith(rewriter.create(merged, { source: earlier.source, result }).result);
    },
  });
}

/** A truncation of a widened value is one of the two, or neither, which the folder sees to. */
function truncateWidened(widen: CastOp): Pattern {
  return mergeCasts(TruncIOp, widen, (from, to) => (from < to ? widen : from > to ? TruncIOp : undefined));
}

type PredicateMap = Readonly<Record<IntegerPredicate, IntegerPredicate>>;
const MIRRORED: PredicateMap = {
  eq: "eq",
  ne: "ne",
  slt: "sgt",
  sle: "sge",
  sgt: "slt",
  sge: "sle",
  ult: "ugt",
  ule: "uge",
  ugt: "ult",
  uge: "ule",
};
const NEGATED: PredicateMap = {
  eq: "ne",
  ne: "eq",
  slt: "sge",
  sle: "sgt",
  sgt: "sle",
  sge: "slt",
  ult: "uge",
  ule: "ugt",
  ugt: "ule",
  uge: "ult",
};

const compareWithConstantOnRight = definePattern({
  name: "compare-with-constant-on-right",
  root: CmpIOp,
  rewrite({ op, predicate, lhs, rhs }, rewriter) {
    if (!rewriter.constant(lhs) || rewriter.constant(rhs))
      return noMatch("the left side is not the only constant");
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
    return updateTo(
      SelectOp.update(op, { condition: negation.lhs, trueValue: falseValue, falseValue: trueValue }),
    );
  },
});

const skipRepeatedSelect = definePattern({
  name: "skip-repeated-select",
  root: SelectOp,
  rewrite({ op, condition, trueValue, falseValue }, rewriter) {
    const through = (value: Value, side: "trueValue" | "falseValue"): Value => {
      const earlier = rewriter.producer(value, SelectOp);
      return earlier?.condition === condition ? earlier[side] : value;
    };
    const picked = {
      trueValue: through(trueValue, "trueValue"),
      falseValue: through(falseValue, "falseValue"),
    };
    if (picked.trueValue === trueValue && picked.falseValue === falseValue)
      return noMatch("no operand repeats the choice");
    return updateTo(SelectOp.update(op, picked));
  },
});

export const canonicalizations: readonly Pattern[] = [
  mergeOffsets(AddIOp),
  mergeOffsets(SubIOp),
  mergeConstants(MulIOp, (a, b) => a * b),
  mergeConstants(AndIOp, (a, b) => a & b),
  mergeConstants(OrIOp, (a, b) => a | b),
  mergeConstants(XOrIOp, (a, b) => a ^ b),
  mergeCasts(ExtSIOp, ExtSIOp),
  mergeCasts(ExtSIOp, ExtUIOp),
  mergeCasts(ExtUIOp, ExtUIOp),
  mergeCasts(TruncIOp, TruncIOp),
  mergeCasts(BitcastOp, BitcastOp),
  mergeCasts(IndexCastOp, ExtSIOp, () => IndexCastOp),
  mergeCasts(IndexCastUIOp, ExtUIOp, () => IndexCastUIOp),
  truncateWidened(ExtSIOp),
  truncateWidened(ExtUIOp),
  skipRepeatedSelect,
  compareWithConstantOnRight,
  negateComparison,
  selectByNegation,
];
