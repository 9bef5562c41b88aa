/** Shares out shared memory between rings and the staging of stores. */

import { ForOp } from "../../dialects/scf/index.ts";
import { AllocOp, GemmOp, sharedType } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import { collect, emitWarning, type Operation, TensorType, UseIndex, type Value } from "../../ir/index.ts";
import type { Spending } from "./budgets.ts";
import type { Context } from "./loops/grid-pass.ts";
import { slotsPin, stagesPin, stagingPin } from "./loops/pins.ts";
import { isEpilogue, type Store, stagingUnitOf } from "./loops/staging.ts";
import type { Stream } from "./loops/streams.ts";

/** Barriers, and the padding that aligns buffers. */
const OVERHEAD_BYTES = 1024;
const LONG_LOOP_ITERATIONS = 128;

export interface MemoryRequest {
  /** Streams that a loop fills in each iteration. */
  readonly repeated: readonly Stream[];
  /** Streams that a producer fills once for each point. */
  readonly perPoint: readonly Stream[];
  readonly stores: readonly Store[];
  /** Buffers of which each block of a pair holds half. */
  readonly halved: readonly Value[];
  readonly persistent: boolean;
  /** Each consumer group has its own buffers, but for the rings. */
  readonly consumerGroups: number;
  /** The depth of a loop without `tile.stages`, if it fits. */
  readonly stages: number;
  readonly mostStagingBytes: number;
  readonly reservedBytes: number;
}

function wholeBytesOf({ type }: Value): number {
  return sharedLayoutOf(TensorType.is(type) ? sharedType(type.shape, type.element) : type).bytes;
}

const sum = (numbers: readonly number[]): number => numbers.reduce((total, number) => total + number, 0);

/** The nearest `tile.stages` around a stream. */
export function hintedStages({ parent }: Stream, grid: Grid): number | undefined {
  return [parent, ...UseIndex.of(grid.op).ancestors(parent)].map((op) => stagesPin.of(op)).find(Boolean);
}

/** A loop that runs once for each block has no use for more slots than iterations. */
function tripBound({ parent }: Stream, grid: Grid, { facts }: Context): number {
  const loop = UseIndex.of(grid.op).parent(parent) === grid.op ? ForOp.match(parent) : undefined;
  if (!loop) return Infinity;
  const span = facts.range(loop.upperBound).max - facts.range(loop.lowerBound).min;
  return Math.max(1, Math.ceil(span / Math.max(1, facts.range(loop.step).min)));
}

/** Beside such a loop, the wait for a tile's first loads is next to nothing. */
function isLong({ parent }: Stream, { facts }: Context): boolean {
  const loop = ForOp.match(parent);
  if (!loop) return false;
  const span = facts.range(loop.upperBound).min - facts.range(loop.lowerBound).max;
  return span >= LONG_LOOP_ITERATIONS * facts.range(loop.step).max;
}

export interface MemoryPlan {
  /** The pins for the allocations and stores, as changed copies of those ops. */
  readonly pinned: ReadonlyMap<Operation, Operation>;
  readonly spending: Spending;
}

export function planMemory(grid: Grid, request: MemoryRequest, context: Context): MemoryPlan {
  const { repeated, perPoint, stores, persistent, consumerGroups, mostStagingBytes } = request;
  const rings: Value[] = [...repeated, ...perPoint].map(({ buffer }) => buffer);
  const bytesOf = (value: Value): number => wholeBytesOf(value) / (request.halved.includes(value) ? 2 : 1);
  const stagedOperands = collect(grid.body, GemmOp).flatMap(({ b }) =>
    TensorType.is(b.buffer.type) ? [b.buffer] : [],
  );
  const buffers = [...collect(grid.body, AllocOp).map(({ result }) => result), ...stagedOperands];
  const room =
    context.target.sharedBytesPerBlock -
    OVERHEAD_BYTES -
    sum(buffers.map((buffer) => bytesOf(buffer) * (rings.includes(buffer) ? 1 : consumerGroups)));
  let free = room - request.reservedBytes;
  const spent = (): number => room - request.reservedBytes - free;

  const wanted = repeated.map((stream) => {
    const stages = slotsPin.of(stream.alloc) ?? hintedStages(stream, grid);
    return stages ?? Math.min(request.stages, persistent ? Infinity : tripBound(stream, grid, context));
  });
  const costAt = (depth: number): number =>
    sum(repeated.map(({ buffer }, i) => (Math.min(depth, wanted[i]) - 1) * bytesOf(buffer)));
  let depth = 1;
  const deepen = (most: number, sparing: number): void => {
    while (
      depth < Math.min(most, Math.max(...wanted)) &&
      costAt(depth + 1) - costAt(depth) + sparing <= free
    ) {
      free -= costAt(depth + 1) - costAt(depth);
      depth++;
    }
  };
  const pinned = new Map<Operation, Operation>();
  // In order of worth: a second stage, staging in a loop, loading the next tile early, a third stage, staging a chunk,
  // more stages.
  deepen(2, 0);
  const onSecondSlots = spent();
  const stage = (store: Store): void => {
    const chunk = stagingUnitOf(store, grid);
    const most = Math.min(
      Math.max(free, 0) / consumerGroups,
      mostStagingBytes,
      stagingPin.of(store.op) ?? bytesOf(store.value),
    );
    const bytes = Math.floor(most / chunk) * chunk;
    free -= consumerGroups * bytes;
    pinned.set(store.op, stagingPin.set(store.op, bytes));
  };
  const epilogues = stores.filter((store) => isEpilogue(store, grid));
  stores.filter((store) => !epilogues.includes(store)).forEach(stage);
  if (repeated.some((stream) => isLong(stream, context))) deepen(3, 0);
  for (const { alloc, buffer } of perPoint) {
    const doubled = persistent && depth > 1 && bytesOf(buffer) <= free;
    if (doubled) free -= bytesOf(buffer);
    pinned.set(alloc, slotsPin.set(alloc, doubled ? 2 : 1));
  }
  deepen(3, 0);
  deepen(
    Infinity,
    consumerGroups *
      sum(
        epilogues
          .map((store) => stagingUnitOf(store, grid))
          .filter((bytes) => bytes <= Math.min(mostStagingBytes, free)),
      ),
  );

  for (const [i, { alloc }] of repeated.entries())
    pinned.set(alloc, slotsPin.set(alloc, Math.min(depth, wanted[i])));
  for (const loop of new Set(repeated.map(({ parent }) => parent))) {
    const hint = stagesPin.of(loop) ?? 0;
    if (hint > depth)
      emitWarning(
        loop.location,
        `shared memory holds ${depth} of the ${hint} stages that this loop asks for`,
      );
  }
  epilogues.forEach(stage);
  return { pinned, spending: { room, onSecondSlots, total: spent() } };
}
