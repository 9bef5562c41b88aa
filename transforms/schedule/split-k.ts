/**
 * Shares a long sum of products among several blocks, for a grid with too few points to fill the device. One grid
 * sums a stretch of the loop for each point and part, into a workspace; a second adds the parts, in a fixed order,
 * and runs what followed the loop.
 */

import { indexFacts } from "../../analysis/index-facts.ts";
import { AddFOp, AddIOp, constant } from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import * as memref from "../../dialects/memref/index.ts";
import { buildFor, ForOp, yieldedBy } from "../../dialects/scf/index.ts";
import { assertPositiveSteps } from "../../dialects/tile/grid-steps.ts";
import {
  bufferInfo,
  GemmOp,
  GridOp,
  LoadOp,
  MultiprocessorsOp,
  type RegionOperand,
  StoreOp,
} from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import {
  Builder,
  DYNAMIC,
  effectsOf,
  emitWarning,
  FloatType,
  findOp,
  freeValues,
  hasType,
  index,
  mapOps,
  memrefType,
  type Operation,
  TensorType,
  UseIndex,
  Value,
  type ViewOf,
} from "../../ir/index.ts";
import { definePass, intOption, optionalOption } from "../../pass-manager/index.ts";
import { buffersWrittenBy } from "./loops/dependences.ts";
import { Integers } from "./loops/integers.ts";
import { gridPins } from "./loops/pins.ts";
import { streamsOf } from "./loops/streams.ts";
import { isExplicit } from "./plan-schedule.ts";

/** A part is at least this many iterations long, or the second grid would cost more than it saves. */
const LEAST_ITERATIONS = 16;
/** A grid that is known to have at most this many points leaves most of any large GPU idle. */
const FEW_POINTS = 40;

type Loop = ViewOf<typeof ForOp>;

/** The loop whose iterations add MMAs to one sum and have nothing else to do with each other. */
function summingLoop(grid: Grid): Loop | undefined {
  const uses = UseIndex.of(grid.op);
  const { operations } = grid.body;
  const loop = ForOp.match(
    operations.find((op) => ForOp.is(op) && findOp(op, (nested) => GemmOp.is(nested))),
  );
  if (
    loop?.inits.length !== 1 ||
    loop.step.type !== index ||
    loop.unsignedCmp ||
    findOp(grid.body, isExplicit)
  )
    return undefined;
  let [, sum] = loop.body.arguments;
  while (uses.users(sum).length === 1 && GemmOp.match(uses.users(sum)[0])?.c === sum)
    [sum] = uses.users(sum)[0].results;
  if (uses.users(sum).length !== 1 || sum !== yieldedBy(loop.body)[0]) return undefined;
  const streamed = streamsOf(grid).flatMap(({ parent, buffer }): Value[] =>
    parent === loop.op ? [buffer] : [],
  );
  const leavesTrace = (op: Operation): boolean =>
    !effectsOf(op) ||
    buffersWrittenBy(op).some((buffer) =>
      uses.ancestors(op).includes(loop.op)
        ? !streamed.includes(buffer)
        : bufferInfo(buffer.type)?.space === "global",
    );
  return operations.slice(0, operations.indexOf(loop.op) + 1).some((op) => findOp(op, leavesTrace))
    ? undefined
    : loop;
}

function isSmall(grid: Grid, loop: Loop, func: Operation): boolean {
  const facts = indexFacts(func);
  const points = grid.bounds.reduce<number>(
    (count, bound, axis) => count * Math.ceil(facts.range(bound).max / facts.range(grid.steps[axis]).min),
    1,
  );
  const iterations =
    (facts.range(loop.upperBound).min - facts.range(loop.lowerBound).max) / facts.range(loop.step).max;
  return points <= FEW_POINTS && iterations >= 4 * LEAST_ITERATIONS;
}

/** `requested` is the number of parts; 0 chooses it at run time, to fill the device. */
function split(grid: Grid, loop: Loop, requested: number): Operation[] {
  const builder = new Builder(grid.op.location);
  const integers = new Integers(builder);
  const [sum] = loop.results;
  if (!hasType(sum, TensorType)) return [grid.op];
  assertPositiveSteps(builder, grid.steps);
  const counts = grid.bounds.map((bound, axis) =>
    integers.ceilDivide(integers.max(bound, 0), grid.steps[axis]),
  );
  const points = counts.reduce((product, count) => integers.multiply(product, count));
  const onHost = freeValues(grid.op);
  const bounds = [loop.lowerBound, loop.upperBound, loop.step];
  const iterationsOf = ([from, to, step]: readonly Value[]): Value =>
    integers.ceilDivide(integers.max(integers.subtract(to, from), 0), step);
  let parts = integers.value(requested);
  if (requested === 0) {
    parts = integers.divide(builder.create(MultiprocessorsOp, {}).result, integers.max(points, 1));
    if (bounds.every((bound) => onHost.includes(bound)))
      parts = integers.min(parts, integers.divide(iterationsOf(bounds), LEAST_ITERATIONS));
    parts = integers.max(parts, 1);
  }
  const type = memrefType([DYNAMIC, DYNAMIC, ...sum.type.shape], sum.type.element);
  const workspace = builder.create(
    memref.AllocOp,
    { dynamicSizes: [points, parts], result: type },
    { name: "parts" },
  ).result;
  const partOf = (origins: readonly Value[], part: Value): RegionOperand => {
    const point = grid.steps.reduceRight<Value>(
      (outer, step, axis) =>
        integers.add(integers.multiply(outer, counts[axis]), integers.divide(origins[axis], step)),
      integers.value(0),
    );
    return { buffer: workspace, offsets: [point, part] };
  };
  const { operations } = grid.body;
  const position = operations.indexOf(loop.op);
  const copy = (part: readonly Operation[], mapping: Map<Value, Value>): void => {
    for (const op of part) builder.clone(op, mapping);
  };
  const bind = (origins: readonly Value[]): Map<Value, Value> =>
    new Map(grid.body.arguments.map((origin, axis) => [origin, origins[axis]]));
  const origins = (): Value[] => grid.body.arguments.map(({ name }) => new Value(index, name));

  const summing = builder.block([...origins(), new Value(index, "part")], (own) => {
    const mapping = bind(own);
    const part = own[own.length - 1];
    copy(operations.slice(0, position), mapping);
    const [from, to, step] = bounds.map((bound) => mapping.get(bound) ?? bound);
    const iterations = iterationsOf([from, to, step]);
    const share = integers.ceilDivide(iterations, parts);
    // Counted in iterations, and only then scaled: a bound past the loop's end could wrap.
    const [lowerBound, upperBound] = [part, integers.add(part, 1)].map((earlierParts) => {
      const skipped = integers.multiply(earlierParts, share);
      const start = integers.add(from, integers.multiply(skipped, step));
      return integers.select(integers.compare("slt", skipped, iterations), start, to);
    });
    const stretch = ForOp.update(loop.op, {
      lowerBound,
      upperBound,
      inits: [constant(builder, 0, sum.type)],
    });
    builder.create(StoreOp, {
      value: builder.clone(stretch, mapping).results[0],
      destination: partOf(own, part),
    });
  });
  builder.insert(
    GridOp.update(grid.op, { bounds: [...grid.bounds, parts], steps: [...grid.steps, 1], body: summing }),
  );

  const adding = builder.block(origins(), (own) => {
    const mapping = bind(own);
    copy(operations.slice(0, position), mapping);
    const over = { lowerBound: integers.value(0), upperBound: parts, step: integers.value(1) };
    const [total] = buildFor(builder, over, [mapping.get(loop.inits[0]) ?? loop.inits[0]], (part, [lhs]) => {
      const rhs = builder.create(LoadOp, { source: partOf(own, part), result: sum.type }).result;
      return [
        FloatType.is(sum.type.element)
          ? builder.create(AddFOp, { lhs, rhs }).result
          : builder.create(AddIOp, { lhs, rhs }).result,
      ];
    });
    copy(operations.slice(position + 1), mapping.set(sum, total));
  });
  builder.create(GridOp, { ...grid, body: adding });
  builder.create(memref.DeallocOp, { memref: workspace });
  return builder.take();
}

export const splitKOption = optionalOption(
  intOption(1, "Blocks that share each point's sum of products; 0 for as many as fill the device", {
    min: 0,
  }),
);

export const splitKPass = definePass({
  name: "tile-split-k",
  summary:
    "Carries out `tile.split_k`, or splits a grid that is known to be small: several blocks share each sum of products.",
  anchor: FuncOp,
  options: { splitK: splitKOption },
  run: (func, { splitK }) =>
    mapOps(func, (op) => {
      if (!GridOp.is(op) || gridPins.planned.of(op)) return undefined;
      const grid = GridOp.view(gridPins.splitK.set(op, 1));
      const asked = gridPins.splitK.of(op) ?? splitK;
      const loop = asked === 1 || grid.cluster ? undefined : summingLoop(grid);
      if (loop && (asked !== undefined || isSmall(grid, loop, func))) return split(grid, loop, asked ?? 0);
      if ((gridPins.splitK.of(op) ?? 1) === 1) return undefined;
      emitWarning(op.location, "this grid is not split: it needs a loop that only accumulates MMAs");
      return grid.op;
    }),
});
