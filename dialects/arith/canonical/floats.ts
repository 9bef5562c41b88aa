/** Each pattern removes a negation. None reassociates, so every result keeps its bits, a NaN's sign aside. */
import { definePattern, noMatch, type Pattern, replaceWith, updateTo } from "../../../ir/index.ts";
import { AddFOp, DivFOp, type FloatBinaryOp, MulFOp, NegFOp, SubFOp } from "../float-ops.ts";

/** -x * -y = x * y, and likewise for a quotient. */
function cancelNegations(root: FloatBinaryOp): Pattern {
  return definePattern({
    name: `cancel-negations ${root.name}`,
    root,
    rewrite({ op, lhs, rhs }, rewriter) {
      const x = rewriter.producer(lhs, NegFOp)?.operand;
      const y = x && rewriter.producer(rhs, NegFOp)?.operand;
      if (!x || !y || x === lhs) return noMatch("the operands are not both negated");
      return updateTo(root.update(op, { lhs: x, rhs: y }));
    },
  });
}

/** x + -y = x - y, and x - -y = x + y. */
function absorbNegation(root: FloatBinaryOp, opposite: FloatBinaryOp): Pattern {
  return definePattern({
    name: `absorb-negation ${root.name}`,
    root,
    rewrite({ lhs, rhs, fastmath }, rewriter) {
      const y = rewriter.producer(rhs, NegFOp)?.operand;
      if (!y || y === rhs) return noMatch("the right side is not negated");
      return replaceWith(rewriter.create(opposite, { lhs, rhs: y, fastmath }).result);
    },
  });
}

export const floatPatterns: readonly Pattern[] = [
  cancelNegations(MulFOp),
  cancelNegations(DivFOp),
  absorbNegation(AddFOp, SubFOp),
  absorbNegation(SubFOp, AddFOp),
];
