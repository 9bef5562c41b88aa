/**
 * Warp specialisation: a new producer role runs the slice of the grid's body that the streams' copies need, and the
 * user's warps run the rest. The two meet only at pipes.
 *
 *   producer, where the copies stood     consumers, around the readers
 *     acquire; copy ...; commit            wait; ... read the slot ...; release
 *
 * Both sides run the same control flow, so they count the same slots whatever the trip counts are. The producer
 * waits only for reads that come before its copy in the serial program, so it cannot hang.
 */

import * as pipe from "../../dialects/pipe/index.ts";
import { GridOp, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { Builder, type Operation, UseIndex, type Value } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { cloneSlice } from "./loops/dependences.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { canMulticast } from "./loops/multicast.ts";
import { gridPins, slotsPin } from "./loops/pins.ts";
import { registersOfConsumers, splitRegisters } from "./loops/registers.ts";
import { RingBuffer } from "./loops/rings.ts";
import { gathers, plannedStreamsOf, runsAhead, type Stream, sliceOf, transportOf } from "./loops/streams.ts";
import { Sweep } from "./loops/sweep.ts";
import { bytesOf, pairOf } from "./loops/transports.ts";

/** Streams that are read over the same stretch of one block, and so share a pipe. */
interface Ring {
  readonly buffers: readonly RingBuffer[];
  readonly pipe: Value;
  readonly byThreads: ReadonlySet<Stream>;
  /** The streams that each block of the cluster loads a share of. */
  readonly shared: ReadonlySet<Stream>;
  readonly lastCopy: Operation;
  readonly firstReader: Operation;
  readonly lastReader: Operation;
}

/** One warp copies this much by `cp.async` in a few instructions. */
const SMALL_COPY_BYTES = 2048;

/** A gather takes instructions for each row, so it gets the whole warpgroup, unless tcgen05 needs warps of it. */
function producerWarpsFor(streams: readonly Stream[], grid: Grid, { target }: Context): number {
  const wanted = limits.warpsPerWarpgroup / (target.features.has("tcgen05") ? 2 : 1);
  return streams.some(gathers) && grid.warps + wanted <= limits.warpsPerBlock ? wanted : 1;
}

function isSmall({ copies }: Stream): boolean {
  return copies.reduce((bytes, copy) => bytes + bytesOf(pairOf(copy)), 0) <= SMALL_COPY_BYTES;
}

export function canLoadInRole(stream: Stream, grid: Grid, context: Context): boolean {
  const transport = runsAhead(stream, grid, grid.op) && transportOf(stream, context);
  return transport === "tma" || (transport === "cp.async" && (gathers(stream) || isSmall(stream)));
}

function allocateRings(builder: Builder, streams: readonly Stream[], grid: Grid, context: Context): Ring[] {
  const areAlike = (a: Stream, b: Stream): boolean =>
    a.block === b.block && slotsPin.of(a.alloc) === slotsPin.of(b.alloc);
  const leaderOf = (stream: Stream): Stream => {
    // A side vector is not worth a pipe. Around another loop's streams, though, moving its wait could hang.
    const isInnermost = !streams.some(({ parent }) =>
      UseIndex.of(grid.op).ancestors(parent).includes(stream.parent),
    );
    const host =
      isSmall(stream) && isInnermost && streams.find((other) => areAlike(other, stream) && !isSmall(other));
    const { firstRead, lastRead } = host || stream;
    return (
      streams.find(
        (other) => areAlike(other, stream) && other.firstRead === firstRead && other.lastRead === lastRead,
      ) ?? stream
    );
  };
  const leaders = [...new Set(streams.map(leaderOf))];
  const blocks = context.target.features.has("multicast") ? (grid.cluster ?? 1) : 1;
  const [rank] = grid.body.arguments;
  return leaders.map((leader) => {
    const members = streams.filter((stream) => leaderOf(stream) === leader);
    const slots = slotsPin.of(leader.alloc) ?? 1;
    const shared = new Set(
      members.filter((it) => blocks > 1 && canMulticast(it, grid, rank, blocks, context)),
    );
    const { operations } = leader.block;
    return {
      buffers: members.map((stream) => new RingBuffer(builder, stream, slots)),
      pipe: builder.create(pipe.CreateOp, { result: pipe.PipeType.get({ slots }) }).result,
      byThreads: new Set(members.filter((it) => transportOf(it, context) !== "tma")),
      shared,
      lastCopy:
        operations[
          Math.max(...members.flatMap(({ copies }) => copies.map(({ op }) => operations.indexOf(op))))
        ],
      firstReader: operations[Math.min(...members.map(({ firstRead }) => firstRead))],
      lastReader: operations[Math.max(...members.map(({ lastRead }) => lastRead))],
    };
  });
}

function issueLoads(builder: Builder, ring: Ring, mapping: ReadonlyMap<Value, Value>): void {
  const { slot } = builder.create(pipe.AcquireOp, { pipe: ring.pipe });
  // TMA goes first: it takes few instructions, and its bytes are then under way.
  const byThreads = ({ stream }: RingBuffer): boolean => ring.byThreads.has(stream);
  for (const buffer of ring.buffers.toSorted((a, b) => Number(byThreads(a)) - Number(byThreads(b)))) {
    const how = { pipe: ring.pipe, threads: byThreads(buffer), multicast: ring.shared.has(buffer.stream) };
    for (const copy of buffer.stream.copies)
      builder.create(
        pipe.CopyOp,
        { ...buffer.copyInto(copy, slot, mapping), ...how },
        { location: copy.op.location },
      );
  }
  builder.create(pipe.CommitOp, { pipe: ring.pipe });
}

function buildProducer(
  builder: Builder,
  grid: Grid,
  rings: readonly Ring[],
  streams: readonly Stream[],
): void {
  const copies = new Set(streams.flatMap((stream) => stream.copies.map(({ op }) => op)));
  const mapping = new Map<Value, Value>();
  cloneSlice(builder, grid.body.operations, sliceOf(streams, grid), mapping, (op) => {
    const ring = rings.find(({ lastCopy }) => lastCopy === op);
    if (ring) issueLoads(builder, ring, mapping);
    return copies.has(op);
  });
}

/** The grid's body with waits and releases in place of the copies. */
function consumerOps(grid: Grid, rings: readonly Ring[], streams: readonly Stream[]): readonly Operation[] {
  const replaced = new Set(streams.flatMap(({ alloc, copies }) => [alloc, ...copies.map(({ op }) => op)]));
  const reading = new Map<Ring, Value>();
  const swept = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    if (replaced.has(op)) return true;
    for (const ring of rings.filter(({ firstReader }) => firstReader === op)) {
      reading.set(ring, builder.create(pipe.WaitOp, { pipe: ring.pipe }).slot);
    }
    let reader = sweep.swept(op);
    for (const [ring, slot] of reading)
      for (const buffer of ring.buffers) reader = buffer.redirect(reader, slot);
    builder.insert(reader);
    for (const [ring, slot] of reading) {
      if (ring.lastReader !== op) continue;
      builder.create(pipe.ReleaseOp, { pipe: ring.pipe, slot });
      reading.delete(ring);
    }
    return true;
  });
  return GridOp.view(swept).body.operations;
}

function specialize(grid: Grid, context: Context): Operation {
  if (gridPins.specialize.of(grid.op) === undefined) return grid.op;
  const unpinned = gridPins.specialize.set(grid.op, undefined);
  if (!gridPins.specialize.of(grid.op)) return unpinned;
  const streams = plannedStreamsOf(grid).filter((it) => canLoadInRole(it, grid, context));
  if (streams.length === 0) return unpinned;

  const builder = new Builder(grid.op.location);
  const producerWarps = producerWarpsFor(streams, grid, context);
  const { warps, handOver } = splitRegisters(
    grid.warps,
    context.target,
    streams.some(gathers) ? 0 : registersOfConsumers(grid, context.target),
  );
  const role = (
    firstWarp: number,
    endWarp: number,
    registers: number | undefined,
    build: () => void,
  ): void => {
    builder.create(RoleOp, { firstWarp, endWarp, registers, body: builder.block([], build) });
  };
  const body = builder.block(grid.body.arguments, () => {
    const rings = allocateRings(builder, streams, grid, context);
    const [first, end] = [grid.warps, grid.warps + producerWarps];
    role(0, first, handOver?.consumer, () => builder.insertAll(consumerOps(grid, rings, streams)));
    role(first, end, handOver?.producer, () => buildProducer(builder, grid, rings, streams));
    if (handOver && end < warps) role(end, warps, handOver.producer, () => {});
  });
  return GridOp.update(unpinned, { warps: Math.max(warps, grid.warps + producerWarps), body });
}

export const partitionPass = defineGridPass(
  "tile-partition",
  "In a grid with `tile.specialize`, gives the copies into buffers with `tile.slots` to a warp of their own.",
  specialize,
);
