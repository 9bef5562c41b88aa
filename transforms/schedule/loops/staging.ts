/** How a tensor is cut into chunks of columns on its way to global memory by TMA. */

import { TmaStoreCommitOp, TmaStoreOp } from "../../../dialects/nvgpu/index.ts";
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
} from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import {
  type Builder,
  bitWidth,
  substitute,
  type TensorType,
  tensorType,
  Value,
  type ViewOf,
} from "../../../ir/index.ts";
import { LINE_BYTES } from "../../../layout/index.ts";
import type { Context } from "./grid-pass.ts";
import { Integers } from "./integers.ts";
import { objectionToLateWrite, objectionToTma, pairOf } from "./transports.ts";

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
  // Each chunk's offset is a sum, which must be known not to wrap.
  if (destination.offsets.some((offset) => context.facts.range(offset).max === Infinity)) return false;
  const source = whole(new Value(sharedType(chunkShape(store), store.value.type.element)));
  return (
    !objectionToTma(pairOf({ source, destination }), context) &&
    !objectionToLateWrite(store.op, destination.buffer, grid)
  );
}

/** A store's shared buffers. The tensor goes out in batches of columns, and batch i uses slot i modulo `slots`. */
export class Staging {
  readonly batches: number;
  readonly slots: number;
  readonly #width: number;
  readonly #buffer: Value;

  constructor(
    private readonly builder: Builder,
    readonly store: Store,
    bytes: number,
  ) {
    const { shape, element } = store.value.type;
    const [rows, width] = chunkShape(store);
    const chunks = Math.floor(shape[1] / width);
    const room = Math.floor(bytes / chunkBytesOf(store));
    // If there is room for every chunk, one hand-over serves them all.
    [this.batches, this.slots, this.#width] = room >= chunks ? [1, 1, chunks * width] : [chunks, room, width];
    const result = sharedType([this.slots, rows, this.#width], element);
    this.#buffer = builder.create(AllocOp, { result }, { name: "staging" }).result;
  }

  get batchType(): TensorType {
    const { shape, element } = this.store.value.type;
    return tensorType([shape[0], this.#width], element);
  }

  columnsOf(batch: number): Value {
    return this.#slice(batch * this.#width, this.#width);
  }

  fill(batch: number, value: Value): void {
    this.builder.create(StoreOp, { value, destination: this.#slotOf(batch) });
  }

  /** Starts the batch's TMA store, as one group. The destination's offsets go through `mapping`. */
  send(batch: number, mapping: ReadonlyMap<Value, Value> = new Map()): void {
    const destination = this.#target(
      StoreOp.view(substitute(this.store.op, mapping)),
      batch * this.#width,
      this.#width,
    );
    this.builder.create(TmaStoreOp, { source: this.#slotOf(batch), destination });
    this.builder.create(TmaStoreCommitOp, {});
  }

  /** The columns that do not fill a chunk go straight from registers. */
  storeRest(): void {
    const [, columns] = this.store.value.type.shape;
    const rest = columns % this.#width;
    if (rest === 0) return;
    const start = columns - rest;
    this.builder.create(StoreOp, {
      value: this.#slice(start, rest),
      destination: this.#target(this.store, start, rest),
    });
  }

  #slotOf(batch: number): RegionOperand {
    return { buffer: this.#buffer, offsets: [batch % this.slots] };
  }

  #slice(start: number, columns: number): Value {
    const { value } = this.store;
    const { shape, element } = value.type;
    if (columns === shape[1]) return value;
    return this.builder.create(SliceOp, {
      source: value,
      offsets: [0, start],
      result: tensorType([shape[0], columns], element),
    }).result;
  }

  #target(store: Store, start: number, columns: number): RegionOperand {
    return (
      columnsOf(store, columns, (offset) => new Integers(this.builder).offset(offset, start)) ??
      store.destination
    );
  }
}
