/**
 * Decides which block runs which point. The result is an ordinary grid over blocks, whose body works out its
 * point from its position in the order of tile-order.ts, and, if it is persistent, loops over positions.
 */

import { MinUIOp } from "../../dialects/arith/index.ts";
import { AssertOp } from "../../dialects/cf/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { buildFor, buildWhen } from "../../dialects/scf/index.ts";
import { assertPositiveSteps } from "../../dialects/tile/grid-steps.ts";
import { GridOp, MultiprocessorsOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { Builder, i32, index, mapOps, type Operation, substitute, type Value } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { limits } from "../../targets/index.ts";
import { targetOption } from "../target-option.ts";
import { type Context, contextOf } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { bestSharing } from "./loops/multicast.ts";
import { gridPins, pointsPin } from "./loops/pins.ts";
import { plannedStreamsOf } from "./loops/streams.ts";
import { orderOf, TileOrder } from "./loops/tile-order.ts";
import { holdsB } from "./mma-warps/pairs.ts";

/** With uneven work, a group lasts at least this many rounds, so that each block gets long and short points alike. */
const ROUNDS_PER_UNEVEN_GROUP = 4;

/** Runs `visit` on each of a block's positions. With `alternate`, every other round deals them out backwards. */
function forEachPosition(
  builder: Builder,
  block: Value,
  blocks: Value,
  positions: Value,
  alternate: boolean,
  visit: (position: Value) => void,
): void {
  const integers = new Integers(builder, i32);
  const options = { attributes: pointsPin.attributes(true) };
  if (!alternate) {
    buildFor(
      builder,
      { lowerBound: block, upperBound: positions, step: blocks },
      [],
      (position) => void visit(position),
      options,
    );
    return;
  }
  const mirrored = integers.subtract(integers.subtract(blocks, 1), block);
  const positionIn = (round: Value): Value =>
    integers.add(integers.multiply(round, blocks), integers.select(integers.isOdd(round), mirrored, block));
  const full = integers.divide(positions, blocks);
  const upperBound = integers.select(
    integers.compare("ult", positionIn(full), positions),
    integers.add(full, 1),
    full,
  );
  const bounds = { lowerBound: integers.value(0), upperBound, step: integers.value(1) };
  buildFor(builder, bounds, [], (round) => void visit(positionIn(round)), options);
}

function scheduleGrid(grid: Grid, context: Context): Operation[] {
  const { persistent, multicast, multicastAxis, rasterWidth } = gridPins;
  const unpinned = [persistent, multicast, multicastAxis, rasterWidth].reduce(
    (op, pin) => pin.set(op, undefined),
    grid.op,
  );
  if (unpinned === grid.op) return [grid.op];
  const streams = plannedStreamsOf(grid);
  const wanted = grid.cluster === undefined ? (multicast.of(grid.op) ?? 1) : 1;
  const sharing =
    wanted > 1
      ? bestSharing(grid, gridPins.pair.of(grid.op) ? streams.filter(holdsB) : streams, wanted, context)
      : undefined;
  const cluster = sharing ? wanted : (grid.cluster ?? 1);
  const clusterAxis = sharing?.axis ?? 0;
  const order = rasterWidth.of(grid.op) ? orderOf(grid, streams, context) : undefined;
  const persists = persistent.of(grid.op);
  if (!persists && !sharing && !order) return [unpinned];

  const builder = new Builder(grid.op.location);
  const [wide, narrow] = [new Integers(builder), new Integers(builder, i32)];
  assertPositiveSteps(builder, grid.steps);
  // Capping the counts keeps their MMAs from wrapping, and gives the analyses a range for each origin.
  const tooMany = limits.maxDimension + 1;
  const points = grid.bounds.map((bound, axis) =>
    wide.apply(MinUIOp, wide.ceilDivide(wide.max(bound, 0), grid.steps[axis]), tooMany),
  );
  const groups = points.map((count, axis) =>
    axis === clusterAxis ? wide.ceilDivide(count, cluster) : count,
  );

  const total = groups.reduce(
    (product, count) => wide.min(wide.multiply(product, count), tooMany),
    wide.value(1),
  );
  const mostPositions = tooMany / (2 * cluster);
  builder.create(AssertOp, {
    arg: wide.compare("sle", total, mostPositions),
    msg: `the grid has more than ${mostPositions} tiles`,
  });

  let blocks = total;
  const room = wide.max(wide.divide(builder.create(MultiprocessorsOp, {}).result, cluster), 1);
  // Until `tile-steal-work`, such a grid has a block for each position, and its loop runs once.
  const steals = gridPins.stealWork.of(grid.op);
  if (persists && !steals) {
    // With even work, no more blocks than it takes to finish in the same number of rounds.
    blocks = order?.trend
      ? wide.min(total, room)
      : wide.ceilDivide(total, wide.max(wide.ceilDivide(total, room), 1));
  }
  const counts = groups.map((count) => wide.max(count, 1));
  const width = order?.trend
    ? wide.ceilDivide(wide.multiply(room, ROUNDS_PER_UNEVEN_GROUP), counts[order.along])
    : wide.value(Math.ceil((rasterWidth.of(grid.op) || 1) / (clusterAxis === 0 ? cluster : 1)));
  const tileOrder = new TileOrder(
    builder,
    counts.map((count) => narrow.cast(count)),
    order,
    narrow.cast(width),
  );
  const lastGroups = counts.map((count) => wide.subtract(count, 1));
  const lastPoint = wide.subtract(wide.max(points[clusterAxis], 1), 1);
  const [blockCount, positions] = [narrow.cast(blocks), narrow.cast(total)];

  function runPoint(position: Value, rank: Value | undefined): void {
    // The minimum changes nothing, but lets the analyses see each coordinate's range.
    const coordinates = tileOrder
      .coordinates(position)
      .map((it, axis) => wide.apply(MinUIOp, wide.cast(it), lastGroups[axis]));
    const own = rank
      ? wide.add(wide.multiply(coordinates[clusterAxis], cluster), rank)
      : coordinates[clusterAxis];
    // A block past the end repeats the last point, as far as its peers need its loads.
    coordinates[clusterAxis] = sharing ? wide.min(own, lastPoint) : own;
    const origins = new Map(
      grid.body.arguments.map((origin, axis) => [origin, wide.multiply(coordinates[axis], grid.steps[axis])]),
    );
    const operations = grid.body.operations.map((op) => substitute(op, origins));
    builder.insertAll(operations.slice(0, sharing?.sharedOps));
    if (sharing)
      buildWhen(builder, wide.compare("sle", own, lastPoint), () =>
        builder.insertAll(operations.slice(sharing.sharedOps)),
      );
  }

  const bounds = cluster > 1 ? [cluster, blocks] : [blocks];
  const body = builder.block(
    bounds.map(() => index),
    (origins) => {
      const block = narrow.cast(origins[origins.length - 1]);
      const visit = (position: Value): void => runPoint(position, cluster > 1 ? origins[0] : undefined);
      if (persists)
        forEachPosition(builder, block, blockCount, positions, Boolean(order?.trend) && !steals, visit);
      else visit(block);
    },
  );
  builder.insert(
    GridOp.update(unpinned, {
      bounds,
      steps: bounds.map(() => 1),
      cluster: cluster > 1 ? cluster : undefined,
      body,
    }),
  );
  return builder.take();
}

export const scheduleGridPass = definePass({
  name: "tile-schedule-grid",
  summary:
    "Carries out `tile.persistent`, `tile.raster_width` and `tile.multicast`: which block runs which tiles, in what order.",
  anchor: FuncOp,
  options: { target: targetOption },
  run: (func, { target }) =>
    mapOps(func, (op) =>
      GridOp.is(op) ? scheduleGrid(GridOp.view(op), contextOf(func, target)) : undefined,
    ),
});
