/**
 * A GPU has 32-bit arithmetic: a 64-bit sum takes two instructions and a division a subroutine. This pass
 * redoes in i32 each 64-bit op whose ranges allow it, and extends the result, which the next op that is
 * narrowed looks through.
 */

import { IntegerRanges } from "../../analysis/integer-ranges.ts";
import * as arith from "../../dialects/arith/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  bitWidth,
  IntegerAttr,
  IntegerOrIndexType,
  i32,
  index,
  noMatch,
  type Operation,
  type RewriteResult,
  replaceWith,
  updateTo,
  type Value,
} from "../../ir/index.ts";
import { type IntegerRange, integerRange, signedRange, within } from "../../numerics/ranges.ts";
import {
  applyConversion,
  type ConversionPattern,
  type ConversionRewriter,
  defineConversion,
} from "../../rewrites/index.ts";
import { defineKernelPass } from "../kernel-pass.ts";
import { withCounter } from "./retyping.ts";

const SIGNED = signedRange(32);
const UNSIGNED = integerRange(0, 0xffff_ffff);
const NATURAL = integerRange(0, 1n << 63n);
const SHIFT_COUNTS = integerRange(0, 31);
/** The lowest i32 divided by -1 would overflow. */
const SYMMETRIC = integerRange(-SIGNED.max, SIGNED.max);
const shifts = [arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp];
const integerCasts = [arith.ExtSIOp, arith.ExtUIOp, arith.IndexCastOp, arith.IndexCastUIOp, arith.TruncIOp];

/** Their low bits depend only on the operands' low bits. */
const wrapping = [
  arith.AddIOp,
  arith.SubIOp,
  arith.MulIOp,
  arith.AndIOp,
  arith.OrIOp,
  arith.XOrIOp,
  arith.ShLIOp,
];

const unsignedTwins: readonly [signed: arith.IntegerBinaryOp, unsigned: arith.IntegerBinaryOp][] = [
  [arith.DivSIOp, arith.DivUIOp],
  [arith.FloorDivSIOp, arith.DivUIOp],
  [arith.CeilDivSIOp, arith.CeilDivUIOp],
  [arith.RemSIOp, arith.RemUIOp],
  [arith.ShRSIOp, arith.ShRUIOp],
  [arith.MinSIOp, arith.MinUIOp],
  [arith.MaxSIOp, arith.MaxUIOp],
];

const unsignedPredicates = { slt: "ult", sle: "ule", sgt: "ugt", sge: "uge" } as const;

const isWide = ({ type }: Value): boolean => IntegerOrIndexType.is(type) && bitWidth(type) === 64;
const TOO_WIDE = noMatch("it may need more than 32 bits");

/** The low 32 bits of a 64-bit value. */
function low(value: Value, rewriter: ConversionRewriter): Value {
  const constant = rewriter.constant(value);
  if (IntegerAttr.is(constant)) return arith.constant(rewriter, constant.value, i32);
  const source = castSource(value, rewriter);
  if (source) return source.type === i32 ? source : low(source, rewriter);
  return rewriter.create(value.type === index ? arith.IndexCastOp : arith.TruncIOp, {
    source: value,
    result: i32,
  }).result;
}

function castSource(value: Value, rewriter: ConversionRewriter): Value | undefined {
  const op = rewriter.definingOp(value);
  const source = integerCasts.some((cast) => cast.is(op)) ? op?.operands[0] : undefined;
  return source && (source.type === i32 || isWide(source)) ? source : undefined;
}

function patternsFor(ranges: IntegerRanges): ConversionPattern[] {
  const all = (range: IntegerRange, ...values: readonly Value[]): boolean =>
    values.every((value) => within(ranges.of(value), range));
  const fits = (value: Value): boolean => isWide(value) && (all(SIGNED, value) || all(UNSIGNED, value));
  const shiftsTooFar = (op: Operation): boolean =>
    shifts.some((shift) => shift.is(op)) && !all(SHIFT_COUNTS, op.operands[1]);

  const extend = (source: Value, like: Value, rewriter: ConversionRewriter): Value => {
    const casts =
      like.type === index ? [arith.IndexCastUIOp, arith.IndexCastOp] : [arith.ExtUIOp, arith.ExtSIOp];
    const { result } = rewriter.create(casts[all(UNSIGNED, like) ? 0 : 1], { source, result: like.type });
    ranges.set(result, ranges.of(like));
    return result;
  };

  const narrowTo = (
    definition: arith.IntegerBinaryOp,
    op: Operation,
    rewriter: ConversionRewriter,
  ): RewriteResult => {
    const [lhs, rhs] = op.operands.map((value) => low(value, rewriter));
    return replaceWith(extend(rewriter.create(definition, { lhs, rhs }).result, op.results[0], rewriter));
  };

  const binary = (
    root: arith.IntegerBinaryOp,
    rewrite: (op: Operation, rewriter: ConversionRewriter) => RewriteResult,
  ): ConversionPattern =>
    defineConversion({
      name: `narrow-${root.name}`,
      root,
      rewrite: ({ op }, rewriter) => rewrite(op, rewriter),
    });

  return [
    ...wrapping.map((root) =>
      binary(root, (op, rewriter) =>
        fits(op.results[0]) && !shiftsTooFar(op) ? narrowTo(root, op, rewriter) : TOO_WIDE,
      ),
    ),
    ...[...new Set(unsignedTwins.map(([, twin]) => twin))].map((root) =>
      binary(root, (op, rewriter) =>
        fits(op.results[0]) && all(UNSIGNED, ...op.operands) && !shiftsTooFar(op)
          ? narrowTo(root, op, rewriter)
          : TOO_WIDE,
      ),
    ),
    ...unsignedTwins.map(([root, twin]) =>
      binary(root, (op, rewriter) => {
        const [[lhs, rhs], [result]] = [op.operands, op.results];
        if (all(NATURAL, lhs, rhs)) {
          const natural = rewriter.create(twin, { lhs, rhs }).result;
          ranges.set(natural, ranges.of(result));
          return replaceWith(natural);
        }
        const safe = isWide(result) && all(SYMMETRIC, lhs, rhs, result) && !shiftsTooFar(op);
        return safe ? narrowTo(root, op, rewriter) : TOO_WIDE;
      }),
    ),
    ...[arith.IndexCastOp, arith.IndexCastUIOp, arith.TruncIOp].map((root) =>
      defineConversion({
        name: "narrow-cast",
        root,
        rewrite({ source, result }, rewriter) {
          if (result.type !== i32 || !isWide(source) || !castSource(source, rewriter))
            return noMatch("nothing to look through");
          return replaceWith(low(source, rewriter));
        },
      }),
    ),
    defineConversion({
      name: "narrow-comparison",
      root: arith.CmpIOp,
      rewrite({ predicate, lhs, rhs }, rewriter) {
        const signed = isWide(lhs) && all(SIGNED, lhs, rhs);
        if (!signed && !(isWide(lhs) && all(UNSIGNED, lhs, rhs))) return TOO_WIDE;
        const twin = Object.entries(unsignedPredicates).find(([name]) => name === predicate)?.[1];
        const fields = {
          predicate: (!signed && twin) || predicate,
          lhs: low(lhs, rewriter),
          rhs: low(rhs, rewriter),
        };
        return replaceWith(rewriter.create(arith.CmpIOp, fields).result);
      },
    }),
    defineConversion({
      name: "narrow-select",
      root: arith.SelectOp,
      rewrite({ condition, trueValue, falseValue, result }, rewriter) {
        if (!fits(result)) return TOO_WIDE;
        const fields = {
          condition,
          trueValue: low(trueValue, rewriter),
          falseValue: low(falseValue, rewriter),
        };
        return replaceWith(extend(rewriter.create(arith.SelectOp, fields).result, result, rewriter));
      },
    }),
    defineConversion({
      name: "narrow-loop-counter",
      root: scf.ForOp,
      rewrite(loop, rewriter) {
        const { lowerBound, upperBound, step } = loop;
        if (!isWide(step)) return TOO_WIDE;
        // The counter's last value may pass the bound by almost a step.
        const holds = (range: IntegerRange): boolean =>
          all(range, lowerBound, upperBound, step) &&
          ranges.of(upperBound).max + ranges.of(step).max - 1n <= range.max;
        const unsignedCmp = holds(UNSIGNED);
        if (!unsignedCmp && (loop.unsignedCmp || !holds(SIGNED))) return TOO_WIDE;
        const widen = (counter: Value): Value => extend(counter, loop.body.arguments[0], rewriter);
        const narrowed = withCounter(loop, rewriter, (bound) => low(bound, rewriter), widen);
        return updateTo(scf.ForOp.update(narrowed, { unsignedCmp }));
      },
    }),
  ];
}

export const narrowIndexPass = defineKernelPass({
  name: "arith-narrow-index",
  summary: "Does a kernel's 64-bit integer arithmetic and loop counting in i32 where their ranges allow it.",
  run(kernel) {
    const patterns = patternsFor(new IntegerRanges(kernel));
    const roots = new Set(patterns.map(({ root }) => root));
    return applyConversion(kernel, {
      patterns,
      illegal: () => false,
      legal: ({ operands, definition }) =>
        !roots.has(definition) || !IntegerOrIndexType.is(operands[0]?.type),
    });
  },
});
