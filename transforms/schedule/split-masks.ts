/**
 * Splits a loop where a mask hides nothing. If a select's condition compares linear functions of the induction
 * variable and of element indices, the iterations in which it passes every element form an interval; they get a
 * copy of the loop without it.
 */

import * as arith from "../../dialects/arith/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { SplatOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import {
  Block,
  type Builder,
  collect,
  elementTypeOf,
  findOp,
  i32,
  index,
  LoopLike,
  type Operation,
  substitute,
  TensorType,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../ir/index.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { between, type Linear, linearOf, minus } from "./loops/linear.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";

type Loop = ViewOf<typeof ForOp>;

/** A comparison that has one outcome in every element wherever `margin` and `guards` are not negative. */
interface Settled {
  readonly mask: Value;
  readonly outcome: boolean;
  readonly margin: Linear;
  /** That neither side wraps. */
  readonly guards: readonly Linear[];
}

function settle(mask: Value, outcome: boolean, loop: Loop, uses: UseIndex): Settled[] {
  const parts = uses.producer(mask, outcome ? arith.AndIOp : arith.OrIOp);
  if (parts) return [parts.lhs, parts.rhs].flatMap((part) => settle(part, outcome, loop, uses));
  const comparison = uses.producer(mask, arith.CmpIOp);
  const [, sign, direction, equality] = /^([su])([lg])([te])$/.exec(comparison?.predicate ?? "") ?? [];
  if (!comparison || !sign || elementTypeOf(comparison.lhs.type) !== i32) return [];
  const sides = [comparison.lhs, comparison.rhs].map((side) => linearOf(side, loop.op, uses));
  const [lesser, greater] = (direction === "l") === outcome ? sides : sides.toReversed();
  if (!lesser || !greater) return [];
  const gap = (equality === "t") === outcome ? 1 : 0;
  const guards = [
    minus(lesser, between(sign === "u" ? 0 : -(2 ** 31))),
    minus(between(2 ** 31 - 1), greater),
  ];
  return [{ mask, outcome, margin: minus(minus(greater, lesser), between(gap)), guards }];
}

function masksOf(loop: Loop, uses: UseIndex): Settled[] {
  // A mask passes computed values rather than a filler, or adds zero rather than a penalty.
  const worth = (value: Value): number => {
    if (arith.uniformConstant(value, uses) === 0) return 1;
    return uses.constant(value) || SplatOp.is(uses.definingOp(value)) ? 0 : 2;
  };
  return collect(loop.body, arith.SelectOp).flatMap(({ condition, trueValue, falseValue }) => {
    const preference = worth(trueValue) - worth(falseValue);
    return TensorType.is(condition.type) && preference !== 0
      ? settle(condition, preference > 0, loop, uses)
      : [];
  });
}

function splitLoop(loop: Loop, masks: readonly Settled[], builder: Builder): readonly Value[] {
  const integers = new Integers(builder);
  const { lowerBound, upperBound, step } = loop;
  const [induction] = loop.body.arguments;
  const slopeOf = ({ terms }: Linear): number => terms.get(induction) ?? 0;
  const leastAtZero = ({ terms, low }: Linear): Value =>
    [...terms]
      .filter(([value]) => value !== induction)
      .reduce(
        (sum, [value, factor]) =>
          integers.add(sum, integers.multiply(integers.cast(value, "signed"), factor)),
        integers.value(low),
      );
  const firstIterationFrom = (bound: Value): Value => {
    const distance = integers.max(integers.subtract(integers.min(bound, upperBound), lowerBound), 0);
    return integers.add(lowerBound, integers.multiply(integers.ceilDivide(distance, step), step));
  };

  const rising = masks.map(({ margin }) => margin).filter((margin) => slopeOf(margin) > 0);
  const starts = rising.map((it) =>
    integers.apply(arith.CeilDivSIOp, integers.subtract(0, leastAtZero(it)), slopeOf(it)),
  );
  const start =
    starts.length > 0 ? firstIterationFrom(starts.reduce((a, b) => integers.max(a, b))) : lowerBound;
  let end: Value = upperBound;
  for (const condition of masks.flatMap(({ margin, guards }) => [margin, ...guards])) {
    const [slope, rest] = [slopeOf(condition), leastAtZero(condition)];
    if (slope < 0) end = integers.min(end, integers.add(integers.apply(arith.FloorDivSIOp, rest, -slope), 1));
    else
      end = integers.select(
        integers.compare("sge", integers.add(rest, integers.multiply(start, slope)), 0),
        end,
        start,
      );
  }

  const run = (from: Value, to: Value, inits: readonly Value[], body = loop.body): readonly Value[] =>
    builder.clone(ForOp.update(loop.op, { lowerBound: from, upperBound: to, inits, body })).results;
  const outcomes = new Map(
    masks.map(({ mask, outcome }) => [mask, arith.constant(builder, Number(outcome), mask.type)]),
  );
  const unmasked = new Block(
    loop.body.arguments,
    loop.body.operations.map((op) => substitute(op, outcomes)),
  );
  const before =
    start === lowerBound ? loop.inits : run(lowerBound, integers.min(start, upperBound), loop.inits);
  return run(integers.max(start, firstIterationFrom(end)), upperBound, run(start, end, before, unmasked));
}

function splitMasks(grid: Grid): Operation {
  if (!gridPins.splitMasks.of(grid.op)) return gridPins.splitMasks.set(grid.op, undefined);
  const uses = UseIndex.of(grid.op);
  const swept = Sweep.over(grid, (op, sweep) => {
    const loop = ForOp.match(op);
    if (
      !loop ||
      loop.step.type !== index ||
      loop.unsignedCmp ||
      findOp(loop.body, (it) => it.hasTrait(LoopLike))
    )
      return false;
    const masks = masksOf(loop, uses);
    const moves = masks.some(({ margin }) => margin.terms.get(loop.body.arguments[0]));
    return moves && sweep.replace(op, splitLoop(loop, masks, sweep.builder));
  });
  return gridPins.splitMasks.set(swept, undefined);
}

export const splitMasksPass = defineGridPass(
  "tile-split-masks",
  "In a grid with `tile.split_masks`, gives the iterations in which a mask hides nothing a loop without it.",
  splitMasks,
);
