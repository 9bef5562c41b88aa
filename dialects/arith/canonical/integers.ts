/** Each pattern shortens a chain of integer ops. */
import {
  definePattern,
  noMatch,
  type Operation,
  type Pattern,
  type Rewriter,
  replaceWith,
  type Value,
} from "../../../ir/index.ts";
import { constant } from "../constant.ts";
import * as integers from "../integer-ops.ts";
import { AddIOp, type IntegerBinaryOp, MulIOp, SubIOp } from "../integer-ops.ts";
import { wrapInteger } from "../integer-semantics.ts";
import { CYCLE, integerOf, widthOf } from "./matching.ts";

/** Undefined where no one constant stands for both. */
type Combine = (a: bigint, b: bigint, width: number) => bigint | undefined;

/** (x op a) op b = x op combine(a, b). The promises not to overflow do not carry over. */
function mergeConstants(root: IntegerBinaryOp, combine: Combine): Pattern {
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
      const combined = combine(a, b, widthOf(lhs));
      if (combined === undefined) return noMatch("no one constant stands for both");
      const both = constant(rewriter, combined, lhs.type);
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

const totalShift: Combine = (a, b, width) => (a >= 0n && b >= 0n && a + b < width ? a + b : undefined);
const totalDivisor: Combine = (a, b, width) =>
  a > 0n && b > 0n && a * b < 1n << BigInt(width - 1) ? a * b : undefined;
const smallerModulus: Combine = (a, b) =>
  a > 0n && b > 0n ? (a % b === 0n ? b : a <= b ? a : undefined) : undefined;

function extremum(read: (width: number, value: bigint) => bigint, sign: bigint): Combine {
  return (a, b, width) => (sign * read(width, a) > sign * read(width, b) ? a : b);
}

/** x + y * -1 = x - y, and x - y * -1 = x + y. Likewise for 0 - y. */
function absorbNegation(root: IntegerBinaryOp, opposite: IntegerBinaryOp): Pattern {
  const negated = (value: Value, rewriter: Rewriter): Value | undefined => {
    const producer = rewriter.definingOp(value);
    if (!producer || producer.operands.includes(value)) return undefined;
    const [left, right] = [producer.operands[0], producer.operands[1]];
    if (MulIOp.is(producer)) return integerOf(right, rewriter) === -1n ? left : undefined;
    return SubIOp.is(producer) && integerOf(left, rewriter) === 0n ? right : undefined;
  };
  return definePattern({
    name: `absorb-negation ${root.name}`,
    root,
    rewrite({ lhs, rhs }, rewriter) {
      const right = negated(rhs, rewriter);
      if (right) return replaceWith(rewriter.create(opposite, { lhs, rhs: right }).result);
      const left = root === AddIOp ? negated(lhs, rewriter) : undefined;
      if (!left) return noMatch("no operand is negated");
      return replaceWith(rewriter.create(SubIOp, { lhs: rhs, rhs: left }).result);
    },
  });
}

/** A term that both sides of a difference have drops out: (x + a) - (x + b) = a - b, x - (x - b) = b. */
const cancelCommonTerm = definePattern({
  name: "cancel-common-term",
  root: SubIOp,
  rewrite({ op, lhs, rhs, result }, rewriter) {
    const [left, right] = [rewriter.definingOp(lhs), rewriter.definingOp(rhs)];
    const difference = (a: Value | undefined, b: Value): Value =>
      rewriter.create(SubIOp, { lhs: a ?? constant(rewriter, 0n, result.type), rhs: b }).result;
    const termsOf = (sum: Operation | undefined): readonly Value[] =>
      sum && AddIOp.is(sum) ? sum.operands : [];
    if (op.operands.includes(result)) return noMatch(CYCLE);
    if (right && SubIOp.is(right) && right.operands[0] === lhs) return replaceWith(right.operands[1]);
    if (left && SubIOp.is(left) && left.operands[0] === rhs)
      return replaceWith(difference(undefined, left.operands[1]));
    const [added, subtracted] = [termsOf(left), termsOf(right)];
    if (added.includes(lhs) || subtracted.includes(rhs)) return noMatch(CYCLE);
    const common = subtracted.findIndex((term) => term === lhs || added.includes(term));
    if (common < 0) return noMatch("the two sides share no term");
    const rest = subtracted[common] === lhs ? undefined : added[1 - added.indexOf(subtracted[common])];
    return replaceWith(difference(rest, subtracted[1 - common]));
  },
});

/** x * y / y = x and x * y % y = 0, if the multiplication promises not to wrap. */
function divideMultiple(
  root: IntegerBinaryOp,
  promise: "nsw" | "nuw",
  gives: "quotient" | "remainder",
): Pattern {
  return definePattern({
    name: `divide-multiple ${root.name}`,
    root,
    rewrite({ lhs, rhs, result }, rewriter) {
      const multiple = rewriter.producer(lhs, MulIOp);
      if (!multiple?.overflowFlags?.includes(promise) || !multiple.op.operands.includes(rhs))
        return noMatch(`the dividend is not an ${promise} multiple of the divisor`);
      const quotient = multiple.rhs === rhs ? multiple.lhs : multiple.rhs;
      if (quotient === result) return noMatch(CYCLE);
      return replaceWith(gives === "quotient" ? quotient : constant(rewriter, 0n, result.type));
    },
  });
}

const REMAINDER_OF_QUOTIENT = new Map([
  [integers.DivSIOp.name, integers.RemSIOp],
  [integers.DivUIOp.name, integers.RemUIOp],
]);

/** x / y * y + x % y = x: an index that was split into two and joined again. */
const rejoinIndex = definePattern({
  name: "rejoin-index",
  root: AddIOp,
  rewrite({ lhs, rhs, result }, rewriter) {
    const joined = (high: Value, low: Value): Value | undefined => {
      const product = rewriter.producer(high, MulIOp);
      if (!product) return undefined;
      for (const [position, factor] of product.op.operands.entries()) {
        const quotient = rewriter.definingOp(factor);
        const remainderOp = quotient && REMAINDER_OF_QUOTIENT.get(quotient.name);
        const remainder = remainderOp && rewriter.producer(low, remainderOp);
        if (!remainder || remainder.rhs !== product.op.operands[1 - position]) continue;
        if (quotient.operands[0] === remainder.lhs && quotient.operands[1] === remainder.rhs)
          return remainder.lhs;
      }
      return undefined;
    };
    const whole = joined(lhs, rhs) ?? joined(rhs, lhs);
    return whole && whole !== result
      ? replaceWith(whole)
      : noMatch("it does not join a quotient and its remainder");
  },
});

/** x & ~x = 0 and x | ~x = -1; x & (x | y) = x and x | (x & y) = x. */
function absorbOperand(root: IntegerBinaryOp, dual: IntegerBinaryOp, withComplement: bigint): Pattern {
  return definePattern({
    name: `absorb-operand ${root.name}`,
    root,
    rewrite({ lhs, rhs, result }, rewriter) {
      const absorbed = (x: Value, other: Value): Value | undefined => {
        const producer = rewriter.definingOp(other);
        if (!producer?.operands.includes(x) || x === result) return undefined;
        if (dual.is(producer)) return x;
        if (!integers.XOrIOp.is(producer) || producer.operands[0] !== x) return undefined;
        const isComplement = integerOf(producer.operands[1], rewriter) === wrapInteger(-1n, widthOf(x));
        return isComplement ? constant(rewriter, withComplement, x.type) : undefined;
      };
      const value = absorbed(lhs, rhs) ?? absorbed(rhs, lhs);
      return value ? replaceWith(value) : noMatch("neither operand is made from the other");
    },
  });
}

export const integerPatterns: readonly Pattern[] = [
  mergeOffsets(AddIOp),
  mergeOffsets(SubIOp),
  mergeConstants(MulIOp, (a, b) => a * b),
  mergeConstants(integers.AndIOp, (a, b) => a & b),
  mergeConstants(integers.OrIOp, (a, b) => a | b),
  mergeConstants(integers.XOrIOp, (a, b) => a ^ b),
  mergeConstants(integers.MaxSIOp, extremum(BigInt.asIntN, 1n)),
  mergeConstants(integers.MinSIOp, extremum(BigInt.asIntN, -1n)),
  mergeConstants(integers.MaxUIOp, extremum(BigInt.asUintN, 1n)),
  mergeConstants(integers.MinUIOp, extremum(BigInt.asUintN, -1n)),
  ...[integers.ShLIOp, integers.ShRSIOp, integers.ShRUIOp].map((root) => mergeConstants(root, totalShift)),
  ...[
    integers.DivSIOp,
    integers.DivUIOp,
    integers.FloorDivSIOp,
    integers.CeilDivSIOp,
    integers.CeilDivUIOp,
  ].map((root) => mergeConstants(root, totalDivisor)),
  ...[integers.RemSIOp, integers.RemUIOp].map((root) => mergeConstants(root, smallerModulus)),
  absorbNegation(AddIOp, SubIOp),
  absorbNegation(SubIOp, AddIOp),
  cancelCommonTerm,
  divideMultiple(integers.DivSIOp, "nsw", "quotient"),
  divideMultiple(integers.DivUIOp, "nuw", "quotient"),
  divideMultiple(integers.RemSIOp, "nsw", "remainder"),
  divideMultiple(integers.RemUIOp, "nuw", "remainder"),
  rejoinIndex,
  absorbOperand(integers.AndIOp, integers.OrIOp, 0n),
  absorbOperand(integers.OrIOp, integers.AndIOp, -1n),
];
