/** Which loads the blocks of a cluster have in common, and each block's share of them. */

import {
  accessesOf,
  type Index,
  type RegionOperand,
  type ResolvedRegion,
  toOperand,
} from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { effectsOf, findOp, type Operation, UseIndex, type Value } from "../../../ir/index.ts";
import { Dependences } from "./dependences.ts";
import type { Context } from "./grid-pass.ts";
import { gridPins } from "./pins.ts";
import { copiesIntoRing, gathers, type Stream, sliceOf } from "./streams.ts";
import { bytesOf, objectionToTma, pairOf, type Regions } from "./transports.ts";

/** Part of a copy, cut along its outermost axis. `shift` moves an offset to the start of that part. */
export function shareOf(
  copy: Regions,
  parts: number,
  shift: (offset: Index, size: number) => Index,
): Regions | undefined {
  const cut = (region: ResolvedRegion): RegionOperand | undefined => {
    const [axis] = region.kept;
    const size = Number(region.sizes[axis]) / parts;
    if (!Number.isInteger(size) || size < 2) return undefined;
    const offsets = region.offsets.with(axis, shift(region.offsets[axis], size));
    return toOperand({ ...region, offsets, sizes: region.sizes.with(axis, size) });
  };
  const pair = pairOf(copy);
  const [source, destination] = [cut(pair.source), cut(pair.destination)];
  return source && destination && { source, destination };
}

/** Whether blocks that differ only in `origin` make the same copies, and each can make one of `parts` of them. */
export function canMulticast(
  stream: Stream,
  grid: Grid,
  origin: Value,
  parts: number,
  context: Context,
): boolean {
  if (gathers(stream) || sliceOf([stream], grid).has(origin)) return false;
  return copiesIntoRing(stream).every((copy) => {
    const second = shareOf(copy, parts, (offset, size) =>
      typeof offset === "number" ? offset + size : offset,
    );
    return second !== undefined && !objectionToTma(pairOf(second), context, stream.buffer);
  });
}

export interface Sharing {
  readonly axis: number;
  /** The bytes of one run of each stream that the cluster has in common. */
  readonly bytes: number;
  readonly copies: number;
  /** How many of the grid's ops a block without a point of its own must still run, for its peers' sake. */
  readonly sharedOps: number;
}

/** The axis along which clusters of so many blocks would have the most loads in common. */
export function bestSharing(
  grid: Grid,
  streams: readonly Stream[],
  blocks: number,
  context: Context,
): Sharing | undefined {
  const uses = UseIndex.of(grid.op);
  const dependences = Dependences.of(grid.op);
  const { operations } = grid.body;
  const isVisible = (op: Operation): boolean =>
    (op.regions.length === 0 && effectsOf(op) === undefined) ||
    accessesOf(op).some(
      ({ region }) => region.space === "global" && dependences.writersOf(region.buffer).length > 0,
    );
  const sharings = grid.body.arguments.flatMap((origin, axis): Sharing[] => {
    if (axis !== (gridPins.multicastAxis.of(grid.op) ?? axis)) return [];
    const shared = streams.filter((stream) => canMulticast(stream, grid, origin, blocks, context));
    const readers = shared.flatMap((stream) => stream.readers).flatMap((op) => [op, ...uses.ancestors(op)]);
    const sharedOps = operations.findLastIndex((op) => readers.includes(op)) + 1;
    const repeated = shared.filter(({ parent }) => parent !== grid.op).flatMap(({ copies }) => copies);
    const bytes = repeated.reduce((sum, copy) => sum + bytesOf(pairOf(copy)), 0);
    const harmless = !operations.slice(0, sharedOps).some((op) => findOp(op, isVisible));
    return bytes > 0 && harmless ? [{ axis, bytes, copies: repeated.length, sharedOps }] : [];
  });
  // Each CTA takes a part of each shared copy, so few large ones are better than many small ones.
  return sharings.toSorted((a, b) => b.bytes - a.bytes || a.copies - b.copies).at(0);
}
