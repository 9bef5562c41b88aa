/**
 * Sends a tensor to global memory by TMA, a chunk of columns at a time, through a few shared buffers taken in
 * turn. Nothing waits for a chunk until its buffer is needed again, so the writes overlap the next point's work.
 */
import { bitWidth, tensorType, Value, type ViewOf } from "../../../../ir/index.ts";
import { LINE_BYTES } from "../../../../layout/index.ts";
import { TmaStoreCommitOp, TmaStoreOp, TmaStoreWaitOp } from "../../../nvgpu/index.ts";
import type { Grid } from "../../analysis/scope.ts";
import {
  AllocOp,
  type Index,
  keptSizes,
  type RegionOperand,
  resolved,
  resolveTensorAccess,
  SliceOp,
  StoreOp,
  sharedType,
  toOperand,
  whole,
} from "../../index.ts";
import { objectionToLateWrite } from "./select-copies.ts";
import { type Context, defineGridPass } from "./support/grid-pass.ts";
import { Integers } from "./support/integers.ts";
import { stagingPin } from "./support/pins.ts";
import { Sweep } from "./support/sweep.ts";
import { objectionToTma, pairOf } from "./support/transports.ts";

export type Store = ViewOf<typeof StoreOp>;

/** One swizzled slab, which is one TMA instruction. */
function chunkShape({ value: { type } }: Store): [rows: number, columns: number] {
  return [type.shape[0], Math.min(type.shape[1], (LINE_BYTES * 8) / bitWidth(type.element))];
}

export function chunkBytesOf(store: Store): number {
  const [rows, columns] = chunkShape(store);
  return (rows * columns * bitWidth(store.value.type.element)) / 8;
}

/** Some columns of the store's destination. `shift` moves its column offset. */
function columnsOf(
  { value, destination }: Store,
  count: number,
  shift: (offset: Index) => Index,
): RegionOperand | undefined {
  const { region } = resolved(resolveTensorAccess(destination, value.type.shape));
  const isMatrix = value.type.shape.length === 2 && region.kept.length === 2 && region.space === "global";
  if (!isMatrix || keptSizes(region).some((size) => typeof size !== "number")) return undefined;
  const [, axis] = region.kept;
  return toOperand({
    ...region,
    offsets: region.offsets.with(axis, shift(region.offsets[axis])),
    sizes: region.sizes.with(axis, count),
  });
}

export function canStage(store: Store, grid: Grid, context: Context): boolean {
  const destination = columnsOf(store, chunkShape(store)[1], (offset) => offset);
  if (!destination || !context.target.features.has("tma")) return false;
  const source = whole(new Value(sharedType(chunkShape(store), store.value.type.element)));
  return (
    !objectionToTma(pairOf({ source, destination }), context) &&
    !objectionToLateWrite(store.op, destination.buffer, grid)
  );
}

function stageStore(store: Store, bytes: number, sweep: Sweep): void {
  const { builder } = sweep;
  const { shape, element } = store.value.type;
  const [rows, width] = chunkShape(store);
  const chunks = Math.floor(shape[1] / width);
  const slots = Math.min(chunks, Math.floor(bytes / chunkBytesOf(store)));
  const type = sharedType([slots, rows, width], element);
  const buffer = sweep.beforeScope(
    () => builder.create(AllocOp, { result: type }, { name: "staging" }).result,
  );
  const slice = (start: number, columns: number): Value =>
    columns === shape[1]
      ? store.value
      : builder.create(SliceOp, {
          source: store.value,
          offsets: [0, start],
          result: tensorType([rows, columns], element),
        }).result;
  const target = (start: number, columns: number): RegionOperand =>
    columnsOf(store, columns, (offset) => new Integers(builder).offset(offset, start)) ?? store.destination;

  // If every chunk has a buffer, one barrier serves them all.
  const batch = slots === chunks ? chunks : 1;
  for (let first = 0; first < chunks; first += batch) {
    const members = Array.from({ length: batch }, (_, i) => first + i);
    const slotOf = (chunk: number): RegionOperand => ({ buffer, offsets: [chunk % slots] });
    if (first === 0 || first >= slots)
      builder.create(TmaStoreWaitOp, { pending: first === 0 ? 0 : slots - 1, read: true });
    for (const chunk of members)
      builder.create(StoreOp, { value: slice(chunk * width, width), destination: slotOf(chunk) });
    for (const chunk of members)
      builder.create(TmaStoreOp, { source: slotOf(chunk), destination: target(chunk * width, width) });
    builder.create(TmaStoreCommitOp, {});
  }
  const [start, rest] = [chunks * width, shape[1] % width];
  if (rest > 0) builder.create(StoreOp, { value: slice(start, rest), destination: target(start, rest) });
  sweep.atScopeEnd(() => builder.create(TmaStoreWaitOp, { pending: 0, read: true }));
}

export const stageStoresPass = defineGridPass(
  "tile-stage-stores",
  "Sends each tile.store with `tile.staging` through shared memory and TMA, without waiting for it.",
  (grid, context) =>
    Sweep.over(grid, (op, sweep) => {
      const bytes = StoreOp.is(op) ? stagingPin.of(op) : undefined;
      if (bytes === undefined) return false;
      const store = StoreOp.view(op);
      if (canStage(store, grid, context) && bytes >= chunkBytesOf(store)) stageStore(store, bytes, sweep);
      else sweep.builder.insert(stagingPin.set(op, undefined));
      return true;
    }),
);
