/**
 * A stream is a shared buffer that each run of one block fills from global memory and then reads, or patches.
 * Its copies need nothing but scalars and memory that the grid never writes, so they can run ahead of
 * the readers once the buffer has a slot for each copy under way.
 */

import {
  AllocOp,
  CopyOp,
  FillOp,
  type Index,
  keptSizes,
  type RegionOperand,
  type SharedType,
  StoreOp,
  sharedType,
} from "../../../dialects/tile/index.ts";
import { CopyRowsOp } from "../../../dialects/tile/ops/memory.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import {
  type Block,
  collect,
  elementCount,
  hasType,
  IntegerOrIndexType,
  type Operation,
  TensorType,
  UseIndex,
  Value,
  type ViewOf,
} from "../../../ir/index.ts";
import { buffersReadBy, Dependences, type Item } from "./dependences.ts";
import type { Context } from "./grid-pass.ts";
import { slotsPin } from "./pins.ts";
import {
  canCopyAsync,
  GATHER_OBJECTION,
  isLoad,
  objectionToTma,
  pairOf,
  type Regions,
  type Transport,
} from "./transports.ts";

export interface Copy extends Regions {
  readonly op: Operation;
}

export function asCopy(op: Operation): Copy | undefined {
  return CopyOp.match(op) ?? CopyRowsOp.match(op);
}

export function gathers({ copies }: Stream): boolean {
  return copies.some(({ rows }) => rows !== undefined);
}

export interface Stream {
  readonly alloc: Operation;
  readonly buffer: Value<SharedType>;
  readonly copies: readonly Copy[];
  /** The other ops that use the buffer, at any depth. */
  readonly readers: readonly Operation[];
  /** The block of the copies, and the op that holds it. */
  readonly block: Block;
  readonly parent: Operation;
  /** Positions in the block, of the first and last ops that are or hold a reader. */
  readonly firstRead: number;
  readonly lastRead: number;
}

/** Writing the same elements each time, a copy leaves nothing over from the time before. */
function fillsFixedRegion(copy: Copy): boolean {
  const pair = pairOf(copy);
  const parts = [...pair.destination.offsets, ...keptSizes(pair.destination), ...keptSizes(pair.source)];
  return isLoad(pair) && parts.every((part) => typeof part === "number");
}

function elementsCopied(copy: Copy): number {
  const { source, destination } = pairOf(copy);
  const room = destination.kept.map((axis) => destination.shape[axis] - Number(destination.offsets[axis]));
  const starts = destination.offsets.map(Number);
  if (starts.some((start, axis) => start < 0 || start >= destination.shape[axis])) return 0;
  return elementCount(
    room.map((most, i) => Math.min(most, Number(keptSizes(source)[i]), Number(keptSizes(destination)[i]))),
  );
}

function overlap(first: Copy, second: Copy): boolean {
  const [a, b] = [first, second].map((copy) => pairOf(copy).destination);
  const before = (x: typeof a, y: typeof a, axis: number): boolean =>
    Number(x.offsets[axis]) + Number(x.sizes[axis]) <= Number(y.offsets[axis]);
  return a.shape.every((_, axis) => !before(a, b, axis) && !before(b, a, axis));
}

function streamOf(alloc: ViewOf<typeof AllocOp>, grid: Grid): Stream | undefined {
  const uses = UseIndex.of(grid.op);
  const buffer = alloc.result;
  const writers = Dependences.of(grid.op).writersOf(buffer);
  const copies = writers.flatMap((op) => asCopy(op) ?? []);
  const place = copies.length > 0 ? uses.placeOf(copies[0].op) : undefined;
  if (!place || !copies.every(fillsFixedRegion)) return undefined;
  // What a patch writes must not be left over for the slot's next use.
  const patches = writers.filter((op) => !asCopy(op));
  const copied = copies.reduce((sum, copy) => sum + elementsCopied(copy), 0);
  const isPatch = (op: Operation): boolean => FillOp.is(op) || StoreOp.is(op);
  if (patches.length > 0 && (copied < elementCount(buffer.type.shape) || !patches.every(isPatch)))
    return undefined;
  if (copies.some((copy, i) => copies.slice(0, i).some((earlier) => overlap(earlier, copy))))
    return undefined;

  const { block, parent } = place;
  const readers = [...new Set(uses.users(buffer))].filter((op) => !copies.some((copy) => copy.op === op));
  const positionOf = (op: Operation): number =>
    Math.max(...[op, ...uses.ancestors(op)].map((holder) => block.operations.indexOf(holder)));
  const writes = copies.map(({ op }) => block.operations.indexOf(op));
  const reads = readers.map(positionOf);
  const [firstRead, lastRead] = [Math.min(...reads), Math.max(...reads)];
  const ordered = readers.length > 0 && Math.min(...writes) >= 0 && Math.max(...writes) < firstRead;
  if (!ordered || !readers.every((op) => patches.includes(op) || buffersReadBy(op).includes(buffer)))
    return undefined;
  return { alloc: alloc.op, buffer, copies, readers, block, parent, firstRead, lastRead };
}

/** The buffers that are filled, then read, in one block. Whether a copy can run ahead is for `runsAhead` to say. */
export function streamsOf(grid: Grid): Stream[] {
  return collect(grid.body, AllocOp).flatMap((alloc) => streamOf(alloc, grid) ?? []);
}

/** The streams whose buffers have `tile.slots`. */
export function plannedStreamsOf(grid: Grid): Stream[] {
  return collect(grid.body, AllocOp).flatMap((alloc) =>
    slotsPin.of(alloc.op) ? (streamOf(alloc, grid) ?? []) : [],
  );
}

/** What the copies need: all that lies inside `scope`, a loop or the grid, and the values that it takes from outside. */
export function sliceOf(streams: readonly Stream[], grid: Grid, scope: Operation = grid.op): Set<Item> {
  const copies = streams.flatMap(({ copies }) => copies.map(({ op }) => op));
  return Dependences.of(grid.op).sliceOf(copies, (item) => !isInside(item, grid, scope));
}

function isInside(item: Item, grid: Grid, scope: Operation): boolean {
  return UseIndex.of(grid.op).ancestors(item).includes(scope);
}

const MOST_INDICES = 2048;

/** A vector, or a small matrix of integers, that any number of warps can hold, as the rows of a gather must be. */
export function isRowIndices(item: Item): boolean {
  if (!(item instanceof Value) || !hasType(item, TensorType) || item.type.encoding) return false;
  const { shape, element } = item.type;
  return shape.length === 1 || (IntegerOrIndexType.is(element) && elementCount(shape) <= MOST_INDICES);
}

export function runsAhead(stream: Stream, grid: Grid, scope: Operation): boolean {
  const dependences = Dependences.of(grid.op);
  const isOwn = (item: Item): boolean => stream.copies.some(({ op }) => op === item);
  return (
    stream.copies.every(({ source }) => dependences.writersOf(source.buffer).length === 0) &&
    [...sliceOf([stream], grid, scope)].every(
      (item) =>
        isOwn(item) ||
        !isInside(item, grid, scope) ||
        dependences.isRepeatable(item) ||
        (gathers(stream) && isRowIndices(item)),
    )
  );
}

/** The slots come first. A vector gets a row axis too, so that no layout treats slots as its rows. */
export function ringType({ shape, element, layout }: SharedType, slots: number): SharedType {
  return sharedType(shape.length === 1 ? [slots, 1, ...shape] : [slots, ...shape], element, layout);
}

/** The same region, in one slot of the ring that stands for its buffer. */
export function inSlot(
  { offsets, sizes }: RegionOperand,
  ring: Value<SharedType>,
  slot: Index,
  rank: number,
): RegionOperand {
  const leading = ring.type.shape.length - rank === 2 ? [slot, 0] : [slot];
  return {
    buffer: ring,
    offsets: [...leading, ...offsets],
    sizes: sizes && [...leading.map(() => 1), ...sizes],
  };
}

/** The stream's copies as they would be with a ring, whose slot is not known. */
export function copiesIntoRing({ buffer, copies }: Stream): Regions[] {
  const ring = new Value(ringType(buffer.type, 2));
  return copies.map(({ source, destination, rows }) => ({
    source,
    rows,
    destination: inSlot(destination, ring, 1, buffer.type.shape.length),
  }));
}

export function objectionToTmaStream(stream: Stream, context: Context): string | undefined {
  return copiesIntoRing(stream)
    .map((copy) => (copy.rows ? GATHER_OBJECTION : objectionToTma(pairOf(copy), context, stream.buffer)))
    .find(Boolean);
}

export function transportOf(stream: Stream, context: Context): Transport | undefined {
  if (context.target.features.has("tma") && !objectionToTmaStream(stream, context)) return "tma";
  return copiesIntoRing(stream).every((copy) => canCopyAsync(pairOf(copy), context)) ? "cp.async" : undefined;
}
