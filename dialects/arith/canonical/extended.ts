/** Each pattern replaces an op with two results by ops with one. */
import { definePattern, noMatch, type Pattern, replaceWith } from "../../../ir/index.ts";
import { constant } from "../constant.ts";
import { AddUIExtendedOp, MulSIExtendedOp, MulUIExtendedOp, type WideProductOp } from "../extended-ops.ts";
import { AddIOp, MulIOp, ShRSIOp } from "../integer-ops.ts";
import { integerOf, widthOf } from "./matching.ts";

const dropUnusedCarry = definePattern({
  name: "drop-unused-carry",
  root: AddUIExtendedOp,
  rewrite({ lhs, rhs, overflow }, rewriter) {
    if (rewriter.useCount(overflow) > 0) return noMatch("the carry is used");
    return replaceWith([rewriter.create(AddIOp, { lhs, rhs }).result, overflow]);
  },
});

function dropUnusedHighHalf(root: WideProductOp): Pattern {
  return definePattern({
    name: `drop-unused-high-half ${root.name}`,
    root,
    rewrite({ lhs, rhs, high }, rewriter) {
      if (rewriter.useCount(high) > 0) return noMatch("the high half is used");
      return replaceWith([rewriter.create(MulIOp, { lhs, rhs }).result, high]);
    },
  });
}

/** The high half of x * 1 is zero, or copies of the sign. */
function multiplyByOne(root: WideProductOp): Pattern {
  return definePattern({
    name: `multiply-by-one ${root.name}`,
    root,
    rewrite({ lhs, rhs }, rewriter) {
      // As a signed number, an i1's one is minus one.
      if (integerOf(rhs, rewriter) !== 1n || widthOf(rhs) === 1) return noMatch("the right side is not 1");
      if (root === MulUIExtendedOp) return replaceWith([lhs, constant(rewriter, 0n, lhs.type)]);
      const signBit = constant(rewriter, BigInt(widthOf(lhs) - 1), lhs.type);
      return replaceWith([lhs, rewriter.create(ShRSIOp, { lhs, rhs: signBit }).result]);
    },
  });
}

const WIDE_MULTIPLIES = [MulSIExtendedOp, MulUIExtendedOp];

export const extendedPatterns: readonly Pattern[] = [
  dropUnusedCarry,
  ...WIDE_MULTIPLIES.map(dropUnusedHighHalf),
  ...WIDE_MULTIPLIES.map(multiplyByOne),
];
