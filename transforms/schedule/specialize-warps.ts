/**
 * Warp specialisation: a new warp runs the slice of the grid's body that the streams' copies need, and the
 * user's warps run the rest. The two meet only at each ring's barriers.
 *
 *   loader, where the copies stood       workers, around the readers
 *     wait  empty[slot]                    wait   full[slot]
 *     arrive full[slot] expect(bytes)      ... read the slot ...
 *     tma_load ... signal full[slot]       arrive empty[slot]
 *
 * Both sides run the same control flow, so they count the same slots whatever the trip counts are. The loader
 * waits only for reads that come before its copy in the serial program, so it cannot hang.
 */

import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
import { ClusterRankOp, ClusterSyncOp, TmaLoadOp } from "../../dialects/nvgpu/index.ts";
import { buildFor } from "../../dialects/scf/index.ts";
import { GridOp, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { Builder, type Operation, type Value } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { cloneSlice } from "./loops/dependences.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { canMulticast, shareOf } from "./loops/multicast.ts";
import { gridPins, slackPin, slotsPin } from "./loops/pins.ts";
import { registersOfLoneProduct, splitRegisters } from "./loops/registers.ts";
import { Cursor, RingBuffer } from "./loops/rings.ts";
import { plannedStreamsOf, runsAhead, type Stream, sliceOf, transportOf } from "./loops/streams.ts";
import { Sweep } from "./loops/sweep.ts";
import { bytesOf, pairOf } from "./loops/transports.ts";
import { promoteVariables } from "./loops/variables.ts";

/** Streams that are read over the same stretch of one block, and so share barriers. */
interface Ring {
  readonly buffers: readonly RingBuffer[];
  readonly slots: number;
  readonly full: Value;
  readonly empty: Value;
  /** The streams that each block of the cluster loads a share of. */
  readonly shared: ReadonlySet<Stream>;
  readonly lastCopy: Operation;
  readonly firstReader: Operation;
  readonly lastReader: Operation;
}

export function canLoadInRole(stream: Stream, grid: Grid, context: Context): boolean {
  return runsAhead(stream, grid, grid.op) && transportOf(stream, context) === "tma";
}

function allocateRings(builder: Builder, streams: readonly Stream[], grid: Grid, context: Context): Ring[] {
  const together = (a: Stream, b: Stream): boolean =>
    a.block === b.block &&
    a.firstRead === b.firstRead &&
    a.lastRead === b.lastRead &&
    slotsPin.of(a.alloc) === slotsPin.of(b.alloc);
  const leaders = streams.filter((stream, i) => streams.findIndex((other) => together(other, stream)) === i);
  const blocks = context.target.features.has("multicast") ? (grid.cluster ?? 1) : 1;
  const [rank] = grid.body.arguments;
  return leaders.map((leader) => {
    const members = streams.filter((stream) => together(stream, leader));
    const slots = slotsPin.of(leader.alloc) ?? 1;
    const shared = new Set(
      members.filter((it) => blocks > 1 && canMulticast(it, grid, rank, blocks, context)),
    );
    const cluster = shared.size > 0;
    const barriers = (name: string, count: number): Value => {
      const fields = { count, cluster, result: MbarrierGroupType.get({ size: slots }) };
      return builder.create(MbarrierAllocOp, fields, {
        name,
        attributes: slackPin.attributes(slots > 1 || undefined),
      }).result;
    };
    const { operations } = leader.block;
    return {
      buffers: members.map((stream) => new RingBuffer(builder, stream, slots)),
      slots,
      full: barriers("full", 1),
      empty: barriers("empty", grid.warps * (cluster ? blocks : 1)),
      shared,
      lastCopy:
        operations[
          Math.max(...members.flatMap(({ copies }) => copies.map(({ op }) => operations.indexOf(op))))
        ],
      firstReader: operations[leader.firstRead],
      lastReader: operations[leader.lastRead],
    };
  });
}

function issueLoads(
  builder: Builder,
  ring: Ring,
  cursor: Cursor,
  blocks: number,
  mapping: ReadonlyMap<Value, Value>,
): void {
  const integers = new Integers(builder);
  const slot = cursor.slot();
  const barrier = { group: ring.full, slot };
  const copies = ring.buffers.flatMap((buffer) => buffer.stream.copies.map((copy) => ({ buffer, copy })));
  builder.create(MbarrierWaitOp, { group: ring.empty, slot, parity: cursor.phase() });
  builder.create(MbarrierArriveOp, {
    ...barrier,
    expect: copies.reduce((sum, { copy }) => sum + bytesOf(pairOf(copy)), 0),
  });
  for (const { buffer, copy } of copies) {
    const regions = buffer.copyInto(copy, slot, mapping);
    const rank = ring.shared.has(buffer.stream) ? builder.create(ClusterRankOp, {}).result : undefined;
    const share =
      rank &&
      shareOf(regions, blocks, (offset, size) => integers.offset(offset, integers.multiply(rank, size)));
    const fields = share ? { ...share, multicast: 2 ** blocks - 1 } : regions;
    builder.create(TmaLoadOp, { ...fields, ...barrier }, { location: copy.op.location });
  }
  cursor.advance();
}

function buildLoader(builder: Builder, grid: Grid, rings: readonly Ring[], streams: readonly Stream[]): void {
  // A fresh barrier passes an odd parity, so the first lap finds every slot empty.
  const cursors = rings.map(({ slots }) => new Cursor(builder, slots, 1));
  const copies = new Set(streams.flatMap((stream) => stream.copies.map(({ op }) => op)));
  const mapping = new Map<Value, Value>();
  cloneSlice(builder, grid.body.operations, sliceOf(streams, grid), mapping, (op) => {
    const position = rings.findIndex(({ lastCopy }) => lastCopy === op);
    if (position >= 0) issueLoads(builder, rings[position], cursors[position], grid.cluster ?? 1, mapping);
    return copies.has(op);
  });
  // No block may exit while a peer's release is on its way to it, so the loader waits for the last lap's.
  // That goes for rings that are not shared too: a pair's products release them in both blocks.
  if (rings.every(({ shared }) => shared.size === 0)) return;
  for (const [i, { empty, slots }] of rings.entries()) {
    const [lowerBound, upperBound, step] = [0, slots, 1].map((bound) => new Integers(builder).value(bound));
    buildFor(builder, { lowerBound, upperBound, step }, [], () => {
      builder.create(MbarrierWaitOp, { group: empty, slot: cursors[i].slot(), parity: cursors[i].phase() });
      cursors[i].advance();
      return [];
    });
  }
}

/** The grid's body with waits and releases in place of the copies. */
function workerOps(grid: Grid, rings: readonly Ring[], streams: readonly Stream[]): readonly Operation[] {
  const replaced = new Set(streams.flatMap(({ alloc, copies }) => [alloc, ...copies.map(({ op }) => op)]));
  const reading = new Map<Ring, { readonly cursor: Cursor; readonly slot: Value }>();
  const swept = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    if (replaced.has(op)) return true;
    for (const ring of rings.filter(({ firstReader }) => firstReader === op)) {
      const cursor = sweep.atScopeStart(() => new Cursor(builder, ring.slots));
      const slot = cursor.slot();
      builder.create(MbarrierWaitOp, { group: ring.full, slot, parity: cursor.phase() });
      reading.set(ring, { cursor, slot });
    }
    let reader = sweep.swept(op);
    for (const [ring, { slot }] of reading)
      for (const buffer of ring.buffers) reader = buffer.redirect(reader, slot);
    builder.insert(reader);
    for (const [ring, { cursor, slot }] of reading) {
      if (ring.lastReader !== op) continue;
      const loaders = ring.shared.size > 0 ? [...Array(grid.cluster).keys()] : [undefined];
      for (const remote of loaders)
        builder.create(MbarrierArriveOp, { group: ring.empty, slot, per: "warp", remote });
      cursor.advance();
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
  const { warps, handOver } = splitRegisters(
    grid.warps,
    context.target,
    registersOfLoneProduct(grid, context.target),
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
    const loader = grid.warps;
    role(0, loader, handOver?.worker, () => builder.insertAll(workerOps(grid, rings, streams)));
    role(loader, loader + 1, handOver?.loader, () => buildLoader(builder, grid, rings, streams));
    if (handOver) role(loader + 1, loader + limits.warpsPerWarpgroup, handOver.loader, () => {});
    if (rings.some(({ shared }) => shared.size > 0)) builder.create(ClusterSyncOp, { relaxed: true });
  });
  return promoteVariables(GridOp.update(unpinned, { warps, body }));
}

export const specializeWarpsPass = defineGridPass(
  "tile-specialize-warps",
  "In a grid with `tile.specialize`, gives the copies into buffers with `tile.slots` to a warp of their own.",
  specialize,
);
