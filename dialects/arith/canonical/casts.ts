/** Each pattern removes a cast, or moves one past an op that then works on narrower values. */
import { definePattern, noMatch, type Pattern, replaceWith } from "../../../ir/index.ts";
import {
  BitcastOp,
  type CastOp,
  ExtSIOp,
  ExtUIOp,
  IndexCastOp,
  IndexCastUIOp,
  SIToFPOp,
  TruncIOp,
  UIToFPOp,
} from "../cast-ops.ts";
import { AndIOp, type IntegerBinaryOp, OrIOp, XOrIOp } from "../integer-ops.ts";
import { widthOf } from "./matching.ts";

/** outer(inner(x)) = merged(x). `pick` may refuse, by the widths of x and of the result. */
function mergeCasts(
  outer: CastOp,
  inner: CastOp,
  pick: (from: number, to: number) => CastOp | undefined = () => inner,
): Pattern {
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

/** ext(x) op ext(y) = ext(x op y), for an op that treats each bit alone. */
function widenLast(root: IntegerBinaryOp): Pattern {
  return definePattern({
    name: `widen-last ${root.name}`,
    root,
    rewrite({ lhs, rhs, result }, rewriter) {
      const left = rewriter.definingOp(lhs);
      const widen = ExtSIOp.is(left) ? ExtSIOp : ExtUIOp;
      const x = widen.match(left)?.source;
      const y = x && rewriter.producer(rhs, widen)?.source;
      if (!x || x.type !== y?.type) return noMatch("the operands are not widened alike");
      const source = rewriter.create(root, { lhs: x, rhs: y }).result;
      return replaceWith(rewriter.create(widen, { source, result }).result);
    },
  });
}

export const castPatterns: readonly Pattern[] = [
  mergeCasts(ExtSIOp, ExtSIOp),
  mergeCasts(ExtSIOp, ExtUIOp),
  mergeCasts(ExtUIOp, ExtUIOp),
  mergeCasts(TruncIOp, TruncIOp),
  mergeCasts(BitcastOp, BitcastOp),
  mergeCasts(IndexCastOp, ExtSIOp, () => IndexCastOp),
  mergeCasts(IndexCastUIOp, ExtUIOp, () => IndexCastUIOp),
  mergeCasts(SIToFPOp, ExtSIOp, () => SIToFPOp),
  mergeCasts(SIToFPOp, ExtUIOp, () => UIToFPOp),
  mergeCasts(UIToFPOp, ExtUIOp, () => UIToFPOp),
  truncateWidened(ExtSIOp),
  truncateWidened(ExtUIOp),
  ...[AndIOp, OrIOp, XOrIOp].map(widenLast),
];
