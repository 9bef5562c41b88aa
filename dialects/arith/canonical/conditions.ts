/** Each pattern removes an op from a comparison or a select, or moves a constant to the right. */
import {
  definePattern,
  elementTypeOf,
  IntegerType,
  noMatch,
  type Pattern,
  replaceWith,
  updateTo,
  type Value,
  withElementType,
} from "../../../ir/index.ts";
import { ExtSIOp, ExtUIOp } from "../cast-ops.ts";
import { CmpIOp, SelectOp } from "../compare-ops.ts";
import { MIRRORED, NEGATED, negatedOperand } from "../conditions.ts";
import { constant } from "../constant.ts";
import { AddIOp, MaxSIOp, MaxUIOp, MinSIOp, MinUIOp, XOrIOp } from "../integer-ops.ts";
import { compareIntegers, wrapInteger } from "../integer-semantics.ts";
import { CYCLE, integerOf, widthOf } from "./matching.ts";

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
    const positive = negatedOperand(condition, rewriter);
    if (!positive) return noMatch("the condition is not negated");
    return updateTo(
      SelectOp.update(op, { condition: positive, trueValue: falseValue, falseValue: trueValue }),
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

/** An ordering that gives one answer at both ends of the range gives it everywhere, as `x uge 0` does. */
const compareWithLimit = definePattern({
  name: "compare-with-limit",
  root: CmpIOp,
  rewrite({ predicate, lhs, rhs, result }, rewriter) {
    const [limit, width] = [integerOf(rhs, rewriter), widthOf(lhs)];
    if (limit === undefined || width === 0 || predicate === "eq" || predicate === "ne")
      return noMatch("it is not an ordering with a constant");
    const least = predicate.startsWith("s") ? 1n << BigInt(width - 1) : 0n;
    const [low, high] = [least, least - 1n].map((end) =>
      compareIntegers[predicate](wrapInteger(end, width), limit, width),
    );
    if (low !== high) return noMatch("the answer depends on the left side");
    return replaceWith(constant(rewriter, BigInt(low), result.type));
  },
});

/** x + a == b is x == b - a. */
const compareWithoutOffset = definePattern({
  name: "compare-without-offset",
  root: CmpIOp,
  rewrite({ op, predicate, lhs, rhs }, rewriter) {
    const b = predicate === "eq" || predicate === "ne" ? integerOf(rhs, rewriter) : undefined;
    const sum = b === undefined ? undefined : rewriter.producer(lhs, AddIOp);
    const a = sum && integerOf(sum.rhs, rewriter);
    if (!sum || a === undefined || b === undefined)
      return noMatch("it does not equate x + a with a constant");
    if (sum.lhs === lhs) return noMatch(CYCLE);
    return updateTo(CmpIOp.update(op, { lhs: sum.lhs, rhs: constant(rewriter, b - a, rhs.type) }));
  },
});

/** Widening keeps equality, and the order that has its own signedness. */
const compareBeforeWidening = definePattern({
  name: "compare-before-widening",
  root: CmpIOp,
  rewrite({ op, predicate, lhs, rhs }, rewriter) {
    const widenings = predicate.startsWith("s") ? [ExtSIOp] : [ExtSIOp, ExtUIOp];
    for (const widen of widenings) {
      const x = rewriter.producer(lhs, widen)?.source;
      const y = x && rewriter.producer(rhs, widen)?.source;
      if (x && x.type === y?.type) return updateTo(CmpIOp.update(op, { lhs: x, rhs: y }));
    }
    return noMatch("the operands are not widened alike");
  },
});

/** select(c, 1, 0) is c widened, and select(c, 0, 1) its negation widened. */
const selectToWidening = definePattern({
  name: "select-to-widening",
  root: SelectOp,
  rewrite({ condition, trueValue, falseValue, result }, rewriter) {
    const [a, b] = [integerOf(trueValue, rewriter), integerOf(falseValue, rewriter)];
    const element = elementTypeOf(result.type);
    const picksBit = (a === 1n && b === 0n) || (a === 0n && b === 1n);
    if (!picksBit || !IntegerType.is(element) || withElementType(condition.type, element) !== result.type)
      return noMatch("it does not pick 0 or 1 for each condition");
    const source =
      a === 1n
        ? condition
        : rewriter.create(XOrIOp, { lhs: condition, rhs: constant(rewriter, 1n, condition.type) }).result;
    return replaceWith(element.width === 1 ? source : rewriter.create(ExtUIOp, { source, result }).result);
  },
});

const selectToExtremum = definePattern({
  name: "select-to-extremum",
  root: SelectOp,
  rewrite({ condition, trueValue, falseValue }, rewriter) {
    const test = rewriter.producer(condition, CmpIOp);
    const inOrder = test?.lhs === trueValue && test.rhs === falseValue;
    const swapped = test?.lhs === falseValue && test.rhs === trueValue;
    if (!test || !(inOrder || swapped) || test.predicate === "eq" || test.predicate === "ne")
      return noMatch("it does not pick the lesser or greater of two integers");
    const [least, most] = test.predicate.startsWith("s") ? [MinSIOp, MaxSIOp] : [MinUIOp, MaxUIOp];
    const extremum = (test.predicate[1] === "l") === inOrder ? least : most;
    return replaceWith(rewriter.create(extremum, { lhs: trueValue, rhs: falseValue }).result);
  },
});

export const conditionPatterns: readonly Pattern[] = [
  compareWithConstantOnRight,
  compareWithLimit,
  compareWithoutOffset,
  compareBeforeWidening,
  negateComparison,
  skipRepeatedSelect,
  selectByNegation,
  selectToWidening,
  selectToExtremum,
];
