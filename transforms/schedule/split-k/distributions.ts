/** Two ways to hand stretches of a loop to CTAs. Both merge in a fixed order, so every run gives the same bits. */

import * as memref from "../../../dialects/memref/index.ts";
import { buildFor } from "../../../dialects/scf/index.ts";
import { assertPositiveSteps } from "../../../dialects/tile/grid-steps.ts";
import { GridOp, MultiprocessorsOp } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { Builder, freeValues, index, type Operation, Value } from "../../../ir/index.ts";
import { Integers } from "../loops/integers.ts";
import type { DivisibleLoop } from "./divisible-loop.ts";

/** A part is at least this many iterations long, or the merging grid would cost more than it saves. */
export const LEAST_ITERATIONS = 16;
/** A last wave that fills this many eighths of the device runs as it is. */
const FULL_EIGHTHS = 6;

function pointCounts(builder: Builder, { bounds, steps }: Grid): Value[] {
  const integers = new Integers(builder);
  assertPositiveSteps(builder, steps);
  return bounds.map((bound, axis) => integers.ceilDivide(integers.max(bound, 0), steps[axis]));
}

/** Axis 0 runs fastest. */
function pointAt(
  integers: Integers,
  { steps }: Grid,
  counts: readonly Value[],
  origins: readonly Value[],
): Value {
  return steps.reduceRight<Value>(
    (outer, step, axis) =>
      integers.add(integers.multiply(outer, counts[axis]), integers.divide(origins[axis], step)),
    integers.value(0),
  );
}

function originsOf(integers: Integers, { steps }: Grid, counts: readonly Value[], point: Value): Value[] {
  let rest = point;
  return steps.map((step, axis) => {
    const count = integers.max(counts[axis], 1);
    const coordinate = integers.remainder(rest, count);
    rest = integers.divide(rest, count);
    return integers.multiply(coordinate, step);
  });
}

/** The loop's length, if the host knows it. */
function iterationsOnHost(builder: Builder, divisible: DivisibleLoop): Value | undefined {
  const { lowerBound, upperBound, step } = divisible.loop;
  const onHost = freeValues(divisible.grid.op);
  return [lowerBound, upperBound, step].every((it) => onHost.includes(it))
    ? divisible.iterations(builder)
    : undefined;
}

const freshOrigins = ({ body }: Grid): Value[] => body.arguments.map(({ name }) => new Value(index, name));

/** Over these points, and over the strips of each if it has several. */
function buildMergingGrid(
  builder: Builder,
  { grid, stripCount }: DivisibleLoop,
  { bounds, steps }: Pick<Grid, "bounds" | "steps">,
  build: (origins: readonly Value[], strip: Value) => void,
): void {
  const strips = stripCount > 1 ? [stripCount] : [];
  const body = builder.block(
    [...bounds, ...strips].map(() => index),
    (own) => build(own.slice(0, bounds.length), own[bounds.length] ?? new Integers(builder).value(0)),
  );
  builder.create(GridOp, {
    ...grid,
    bounds: [...bounds, ...strips],
    steps: [...steps, ...strips.map(() => 1)],
    body,
  });
}

/** Split-K: every point has the same number of parts. If `requested` is 0, as many as fill the device. */
export function splitEvenly(divisible: DivisibleLoop, requested: number): Operation[] {
  const { grid } = divisible;
  const builder = new Builder(grid.op.location);
  const integers = new Integers(builder);
  const counts = pointCounts(builder, grid);
  const points = counts.reduce((product, count) => integers.multiply(product, count));
  let parts = integers.value(requested);
  if (requested === 0) {
    parts = integers.divide(builder.create(MultiprocessorsOp, {}).result, integers.max(points, 1));
    const iterations = iterationsOnHost(builder, divisible);
    if (iterations) parts = integers.min(parts, integers.divide(iterations, LEAST_ITERATIONS));
    parts = integers.max(parts, 1);
  }
  const workspace = divisible.allocate(builder, integers.multiply(points, parts));
  const firstSlot = (origins: readonly Value[]): Value =>
    integers.multiply(pointAt(integers, grid, counts, origins), parts);

  const running = builder.block([...freshOrigins(grid), new Value(index, "part")], (own) => {
    const part = own[own.length - 1];
    const stretch = { begin: part, end: integers.add(part, 1), whole: parts };
    divisible.runStretch(builder, own, stretch, { workspace, slot: integers.add(firstSlot(own), part) });
  });
  builder.insert(
    GridOp.update(grid.op, { bounds: [...grid.bounds, parts], steps: [...grid.steps, 1], body: running }),
  );

  buildMergingGrid(builder, divisible, grid, (own, strip) => {
    const first = firstSlot(own);
    divisible.finish(builder, own, strip, workspace, [first, integers.add(first, parts)]);
  });
  for (const buffer of workspace) builder.create(memref.DeallocOp, { memref: buffer });
  return builder.take();
}

/**
 * Stream-K: the whole waves run as they are. The work of the `left` points after them is laid end to end, with
 * `ctas` shares to a point, and each CTA takes `left` shares, whichever points they belong to:
 *
 *     point  |0        |1        |
 *     CTA    |0    |1      |2    |
 *     slot   |0    |1  |2  |3    |     a stretch's slot is its point plus its CTA
 */
export function streamLastWave(divisible: DivisibleLoop): Operation[] {
  const { grid } = divisible;
  const builder = new Builder(grid.op.location);
  const integers = new Integers(builder);
  const counts = pointCounts(builder, grid);
  const sms = builder.create(MultiprocessorsOp, {}).result;

  // The grid is cut across its last axis, so that what runs whole is still a box, with its order and its clusters.
  const last = counts.length - 1;
  const slice = counts
    .slice(0, last)
    .reduce((product, count) => integers.multiply(product, count), integers.value(1));
  const points = integers.multiply(slice, counts[last]);
  const lastWave = integers.remainder(points, sms);
  const isFull = integers.compare(
    "sge",
    integers.multiply(lastWave, 8),
    integers.multiply(sms, FULL_EIGHTHS),
  );
  const inWholeWaves = integers.select(isFull, points, integers.subtract(points, lastWave));
  const wholeSlices = integers.divide(inWholeWaves, integers.max(slice, 1));
  const firstLeft = integers.multiply(wholeSlices, slice);
  const left = integers.subtract(points, firstLeft);
  const cut = integers.min(integers.multiply(wholeSlices, grid.steps[last]), grid.bounds[last]);
  builder.insert(GridOp.update(grid.op, { bounds: grid.bounds.with(last, cut) }));

  const iterations = iterationsOnHost(builder, divisible);
  const busy = iterations && integers.divide(integers.multiply(left, iterations), LEAST_ITERATIONS);
  const ctas = busy ? integers.min(sms, integers.max(busy, integers.max(left, 1))) : sms;
  const workspace = divisible.allocate(builder, integers.add(left, ctas));
  const originsOfLeft = (point: Value): Value[] =>
    originsOf(integers, grid, counts, integers.add(firstLeft, point));

  const running = builder.block([new Value(index, "cta")], ([cta]) => {
    const mapping = divisible.allocateShared(builder);
    const begin = integers.multiply(cta, left);
    const end = integers.add(begin, left);
    const touched = {
      lowerBound: integers.divide(begin, ctas),
      upperBound: integers.ceilDivide(end, ctas),
      step: integers.value(1),
    };
    buildFor(builder, touched, [], (point) => {
      const start = integers.multiply(point, ctas);
      const stretch = {
        begin: integers.max(integers.subtract(begin, start), 0),
        end: integers.min(integers.subtract(end, start), ctas),
        whole: ctas,
      };
      divisible.runStretch(
        builder,
        originsOfLeft(point),
        stretch,
        { workspace, slot: integers.add(point, cta) },
        mapping,
      );
      return [];
    });
  });
  const working = integers.select(integers.compare("sgt", left, 0), ctas, 0);
  builder.create(GridOp, { ...grid, bounds: [working], steps: [1], body: running });

  buildMergingGrid(builder, divisible, { bounds: [left], steps: [1] }, ([point], strip) => {
    const firstCta = integers.divide(integers.multiply(point, ctas), left);
    const endCta = integers.ceilDivide(integers.multiply(integers.add(point, 1), ctas), left);
    const slots = [firstCta, endCta].map((cta) => integers.add(point, cta));
    divisible.finish(builder, originsOfLeft(point), strip, workspace, slots);
  });
  for (const buffer of workspace) builder.create(memref.DeallocOp, { memref: buffer });
  return builder.take();
}
