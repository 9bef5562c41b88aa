/**
 * The order in which a grid's points are visited, as arithmetic from a position to coordinates.
 *
 *    across ->  0  1  2 | 15 16 17        Groups keep the tiles in flight close together, so that
 *    along      3  4  5 | 12 13 14        they share rows and columns in L2. Every other group
 *      v        6  7  8 |  9 10 11        runs backwards, to start where the last one ended.
 */

import { trendsWith } from "../../../analysis/trends.ts";
import * as arith from "../../../dialects/arith/index.ts";
import { ForOp } from "../../../dialects/scf/index.ts";
import { GetOp } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import type { ViewOf } from "../../../ir/index.ts";
import { type Builder, i32, Operation, UseIndex, type Value } from "../../../ir/index.ts";
import type { Item } from "./dependences.ts";
import { Dependences } from "./dependences.ts";
import type { Context } from "./grid-pass.ts";
import { Integers } from "./integers.ts";
import type { Stream } from "./streams.ts";

export interface Order {
  /** The axes that are cut into groups, as one. */
  readonly across: readonly number[];
  readonly along: number;
  /** Whether the work of a point rises (1) or falls (-1) along a group; 0 if it is even. */
  readonly trend: number;
}

function hasFixedSpan({ lowerBound, upperBound }: ViewOf<typeof ForOp>, grid: Grid): boolean {
  const uses = UseIndex.of(grid.op);
  const sum = arith.AddIOp.match(uses.definingOp(upperBound));
  const isUniform = (value: Value): boolean =>
    !uses.ancestors(value).includes(grid.op) || arith.uniformConstant(value, uses) !== undefined;
  return sum?.op.operands.includes(lowerBound) === true && sum.op.operands.some(isUniform);
}

/** The groups for a grid whose loops load these streams; undefined if the plain order is as good as any. */
export function orderOf(grid: Grid, streams: readonly Stream[], context: Context): Order | undefined {
  const origins = grid.body.arguments;
  const axes = [...origins.keys()];
  const looped = streams.filter(({ parent }) => parent !== grid.op);
  for (const loop of looped.flatMap(({ parent }) => ForOp.match(parent) ?? [])) {
    for (const along of axes) {
      const [from, to] = [loop.lowerBound, loop.upperBound].map(trendsWith(origins[along], context.facts));
      // Bounds that rise together but not in step are a window that is cut off at one end.
      const trend = Math.sign(to - from) || (hasFixedSpan(loop, grid) ? 0 : to);
      if (trend !== 0) return { across: axes.filter((axis) => axis !== along), along, trend };
    }
  }
  // Neighbouring tiles that look their operand up in a table, as by an expert's number, mostly find the same.
  const isLookUp = (item: Item): boolean => item instanceof Operation && GetOp.is(item);
  const slices = looped.map(({ copies }) => {
    const upTo = (stops: (item: Item) => boolean): ReadonlySet<Item> =>
      Dependences.of(grid.op).sliceOf(
        copies.map(({ op }) => op),
        (item) => stops(item) || item === grid.op,
      );
    return { direct: upTo(isLookUp), whole: upTo(() => false) };
  });
  const reusedAlong = (axis: number, other: number): boolean =>
    slices.some(({ direct, whole }) => !direct.has(origins[axis]) && whole.has(origins[other]));
  return axes.length > 1 && reusedAlong(0, 1) && reusedAlong(1, 0)
    ? { across: [0], along: 1, trend: 0 }
    : undefined;
}

/** Decodes positions. The constructor's arithmetic does not depend on the position, and runs on the host. */
export class TileOrder {
  readonly #integers: Integers;
  readonly #groups?: {
    readonly order: Order;
    readonly across: Value;
    readonly width: Value;
    readonly last: Value;
  };

  /** `counts` and `width` are positive i32 values. */
  constructor(
    builder: Builder,
    private readonly counts: readonly Value[],
    order: Order | undefined,
    width: Value,
  ) {
    const integers = new Integers(builder, i32);
    this.#integers = integers;
    if (!order) return;
    const across = order.across.reduce(
      (product, axis) => integers.multiply(product, counts[axis]),
      integers.value(1),
    );
    const groups = integers.ceilDivide(across, width);
    this.#groups = {
      order,
      across,
      width: integers.ceilDivide(across, groups),
      last: integers.subtract(groups, 1),
    };
  }

  coordinates(position: Value): Value[] {
    const integers = this.#integers;
    const { counts } = this;
    const axes = [...counts.keys()];
    const coordinates: Value[] = [];
    const spread = (flat: Value, over: readonly number[]): void => {
      let rest = flat;
      for (const [i, axis] of over.entries()) {
        [rest, coordinates[axis]] = i === over.length - 1 ? [rest, rest] : this.#divide(rest, counts[axis]);
      }
    };
    if (!this.#groups) {
      spread(position, axes);
      return coordinates;
    }
    const { order, across, width, last } = this.#groups;
    const length = counts[order.along];
    const outer = axes.filter((axis) => axis !== order.along && !order.across.includes(axis));
    const [plane, inPlane] =
      outer.length > 0 ? this.#divide(position, integers.multiply(across, length)) : [position, position];
    spread(plane, outer);
    const [group, inGroup] = this.#divide(inPlane, integers.multiply(width, length));
    const start = integers.multiply(group, width);
    const [step, column] = this.#divide(inGroup, integers.min(width, integers.subtract(across, start)));
    spread(integers.add(start, column), order.across);
    // The last group ends with the least work, which evens out the blocks.
    const backwards = integers.isOdd(integers.add(integers.subtract(last, group), order.trend > 0 ? 1 : 0));
    coordinates[order.along] = integers.select(
      backwards,
      integers.subtract(integers.subtract(length, 1), step),
      step,
    );
    return coordinates;
  }

  #divide(dividend: Value, divisor: Value): [quotient: Value, remainder: Value] {
    const integers = this.#integers;
    const quotient = integers.divide(dividend, divisor);
    return [quotient, integers.subtract(dividend, integers.multiply(quotient, divisor))];
  }
}
