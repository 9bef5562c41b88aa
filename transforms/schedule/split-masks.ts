/**
 * Splits a loop where a mask hides nothing. If a select's condition compares linear functions of the induction
 * variable and of element indices, the iterations in which it passes every element form an interval; they get a
 * copy of the loop without it.
 */

import type { AffineForm } from "../../analysis/affine.ts";
import { AffineForms } from "../../analysis/affine.ts";
import type { IndexFacts } from "../../analysis/index-facts.ts";
import * as arith from "../../dialects/arith/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { BroadcastOp, SplatOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import {
  Block,
  type Builder,
  collect,
  elementTypeOf,
  i32,
  index,
  type Operation,
  substitute,
  TensorType,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../ir/index.ts";
import { Affine } from "../../numerics/affine.ts";
import type { Context } from "./loops/grid-pass.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";

type Loop = ViewOf<typeof ForOp>;

/** A comparison that has one outcome in every element wherever `margin` and `guards` are not negative. */
interface Settled {
  readonly mask: Value;
  readonly outcome: boolean;
  readonly margin: AffineForm;
  /** That neither side wraps. */
  readonly guards: readonly AffineForm[];
}

/** Keeps every sum of a few products exact in a JavaScript number. */
const LARGEST_FACTOR = 2 ** 16;

/** A value in terms of the loop's counter and of scalars from outside it, exact modulo 2^32. */
type Linearize = (value: Value) => AffineForm | undefined;

function linearizer(loop: Loop, uses: UseIndex, facts: IndexFacts): Linearize {
  const isTerm = (value: Value): boolean =>
    value === loop.body.arguments[0] ||
    (!TensorType.is(value.type) && !uses.ancestors(value).includes(loop.op));
  const forms = new AffineForms(facts, { modulo32: true, isTerm });
  // A tensor of remainders, as of an iota that starts again, counts with its range.
  const loosened = (form: AffineForm, [term, factor]: [Value, number]): AffineForm => {
    const divisor = TensorType.is(term.type) ? uses.producer(term, arith.RemUIOp)?.rhs : undefined;
    const modulus = Number(divisor && arith.uniformConstant(divisor, uses));
    return modulus > 0 ? form.without(term).plus(Affine.between(0, modulus - 1), factor) : form;
  };
  return (value) => {
    const form = [...forms.of(value).terms].reduce(loosened, forms.of(value));
    const isModest = [...form.terms].every(
      ([term, factor]) => isTerm(term) && Math.abs(factor) <= LARGEST_FACTOR,
    );
    return isModest && Math.max(-form.low, form.high) <= 2 ** 32 ? form : undefined;
  };
}

function settle(mask: Value, outcome: boolean, linearize: Linearize, uses: UseIndex): Settled[] {
  const parts = uses.producer(mask, outcome ? arith.AndIOp : arith.OrIOp);
  if (parts) return [parts.lhs, parts.rhs].flatMap((part) => settle(part, outcome, linearize, uses));
  const spread = uses.producer(mask, BroadcastOp);
  // The whole mask is what gets replaced, so that no broadcast of a constant is left to fold.
  const inner = spread ? settle(spread.source, outcome, linearize, uses) : [];
  if (spread) return inner.map((part) => (part.mask === spread.source ? { ...part, mask } : part));
  const comparison = uses.producer(mask, arith.CmpIOp);
  const [, sign, direction, equality] = /^([su])([lg])([te])$/.exec(comparison?.predicate ?? "") ?? [];
  if (!comparison || !sign || elementTypeOf(comparison.lhs.type) !== i32) return [];
  const sides = [comparison.lhs, comparison.rhs].map(linearize);
  const [lesser, greater] = (direction === "l") === outcome ? sides : sides.toReversed();
  if (!lesser || !greater) return [];
  const gap = (equality === "t") === outcome ? 1 : 0;
  const guards = [lesser.minus(sign === "u" ? 0 : -(2 ** 31)), greater.times(-1).plus(2 ** 31 - 1)];
  const margin = greater.minus(lesser).minus(gap);
  // One that always hides something would leave the other masks no iteration.
  return margin.terms.size === 0 && margin.low < 0 ? [] : [{ mask, outcome, margin, guards }];
}

function masksOf(loop: Loop, uses: UseIndex, facts: IndexFacts): Settled[] {
  const linearize = linearizer(loop, uses, facts);
  // A mask passes computed values rather than a filler, or adds zero rather than a penalty.
  const worth = (value: Value): number => {
    if (arith.uniformConstant(value, uses) === 0) return 1;
    return uses.constant(value) || SplatOp.is(uses.definingOp(value)) ? 0 : 2;
  };
  return collect(loop.body, arith.SelectOp).flatMap(({ condition, trueValue, falseValue }) => {
    const preference = worth(trueValue) - worth(falseValue);
    return TensorType.is(condition.type) && preference !== 0
      ? settle(condition, preference > 0, linearize, uses)
      : [];
  });
}

function splitLoop(loop: Loop, masks: readonly Settled[], builder: Builder): readonly Value[] {
  const integers = new Integers(builder);
  const { lowerBound, upperBound, step } = loop;
  const [induction] = loop.body.arguments;
  const slopeOf = ({ terms }: AffineForm): number => terms.get(induction) ?? 0;
  const leastAtZero = ({ terms, low }: AffineForm): Value =>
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

function splitMasks(grid: Grid, context: Context): Operation {
  if (!gridPins.splitMasks.of(grid.op)) return gridPins.splitMasks.set(grid.op, undefined);
  const uses = UseIndex.of(grid.op);
  const movingMasks = (loop: Loop): Settled[] | undefined => {
    if (loop.step.type !== index || loop.unsignedCmp) return undefined;
    const masks = masksOf(loop, uses, context.facts);
    return masks.some(({ margin }) => margin.terms.get(loop.body.arguments[0])) ? masks : undefined;
  };
  const swept = Sweep.over(grid, (op, sweep) => {
    const loop = ForOp.match(op);
    const masks = loop && movingMasks(loop);
    // Only one loop of a nest is split, since each would multiply the code.
    if (!loop || !masks || collect(loop.body, ForOp).some(movingMasks)) return false;
    return sweep.replace(op, splitLoop(loop, masks, sweep.builder));
  });
  return gridPins.splitMasks.set(swept, undefined);
}

export const splitMasksPass = defineGridPass(
  "tile-split-masks",
  "In a grid with `tile.split_masks`, gives the iterations in which a mask hides nothing a loop without it.",
  splitMasks,
);
