/** How a tensor is cut into chunks of columns on its way to global memory by TMA. */

import { TmaStoreCommitOp, TmaStoreOp, TmaStoreWaitOp } from "../../../dialects/nvgpu/index.ts";
import {
  AllocOp,
  AtomicAddOp,
  type Index,
  keptSizes,
  PermuteOp,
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
  bf16,
  bitWidth,
  Elementwise,
  elementCount,
  f16,
  f32,
  findOp,
  hasType,
  i32,
  LoopLike,
  type Operation,
  substitute,
  TensorType,
  type Type,
  tensorType,
  UseIndex,
  Value,
  walk,
} from "../../../ir/index.ts";
import { LINE_BYTES } from "../../../layout/index.ts";
import type { Context } from "./grid-pass.ts";
import { Integers } from "./integers.ts";
import { objectionToLateWrite, objectionToTma, pairOf, REWRITTEN } from "./transports.ts";

/** A `tile.store`, or a `tile.atomic_add` of a tensor. */
export interface Store {
  readonly op: Operation;
  readonly value: Value<TensorType>;
  readonly destination: RegionOperand;
  readonly adds: boolean;
}

/** Of an accumulator. */
const ROWS_PER_WARP = 16;

const PAST_ANY_TENSOR = 2 ** 31;

/** What a TMA reduction can add. */
const ADDABLE: readonly Type[] = [f16, bf16, f32, i32];

export function asStore(op: Operation): Store | undefined {
  const [store, add] = [StoreOp.match(op), AtomicAddOp.match(op)];
  if (store) return { op, value: store.value, destination: store.destination, adds: false };
  const value = add?.source.buffer;
  return add && value && hasType(value, TensorType)
    ? { op, value, destination: add.destination, adds: true }
    : undefined;
}

export function storesOf(grid: Grid): Store[] {
  const stores: Store[] = [];
  walk(grid.body, (op) => {
    const store = asStore(op);
    if (store) stores.push(store);
  });
  return stores;
}

const columnCount = ({ value: { type } }: Store): number => type.shape.at(-1) ?? 1;
const withColumns = ({ value: { type } }: Store, columns: number): number[] => [
  ...type.shape.slice(0, -1),
  columns,
];

/** Of one swizzled slab, which is one TMA instruction. */
function chunkColumns(store: Store): number {
  return Math.min(columnCount(store), (LINE_BYTES * 8) / bitWidth(store.value.type.element));
}

export function chunkBytesOf(store: Store): number {
  return (elementCount(withColumns(store, chunkColumns(store))) * bitWidth(store.value.type.element)) / 8;
}

/** Whether a tensor's columns were rows before some element-wise ops. Warps divide an accumulator by its rows. */
function isTransposed(tensor: Value, uses: UseIndex): boolean {
  const sources = new Set([tensor]);
  for (const source of sources) {
    const op = uses.definingOp(source);
    const order = PermuteOp.match(op)?.order;
    if (order && order.at(-1) !== order.length - 1) return true;
    if (op?.hasTrait(Elementwise)) for (const operand of op.operands) sources.add(operand);
  }
  return false;
}

/** The least staging that helps. Where warps share a row, a chunk lies in only some of them, so the tensor goes whole. */
export function stagingUnitOf(store: Store, grid: Grid): number {
  const rows = elementCount(withColumns(store, 1));
  const sharesRows = rows < ROWS_PER_WARP * grid.warps || isTransposed(store.value, UseIndex.of(grid.op));
  const chunks = sharesRows ? Math.floor(columnCount(store) / chunkColumns(store)) : 1;
  return chunks * chunkBytesOf(store);
}

/** Some columns of the store's destination. `shift` moves its column offset. */
function columnsOf(
  { value, destination }: Store,
  count: number,
  shift: (offset: Index) => Index,
): RegionOperand | undefined {
  const { region } = resolved(resolveTensorAccess(destination, value.type.shape));
  const rank = value.type.shape.length;
  const hasRows = rank >= 2 && region.kept.length === rank && region.space === "global";
  if (!hasRows || keptSizes(region).some((size) => typeof size !== "number")) return undefined;
  const axis = region.kept[rank - 1];
  return toOperand({
    ...region,
    offsets: region.offsets.with(axis, shift(region.offsets[axis])),
    sizes: region.sizes.with(axis, count),
  });
}

export function canStage(store: Store, grid: Grid, context: Context): boolean {
  const destination = columnsOf(store, chunkColumns(store), (offset) => offset);
  if (!destination || !context.target.features.has("tma")) return false;
  if (store.adds && !ADDABLE.includes(store.value.type.element)) return false;
  const source = whole(
    new Value(sharedType(withColumns(store, chunkColumns(store)), store.value.type.element)),
  );
  const objection = objectionToLateWrite(store.op, destination.buffer, grid);
  // Columns that go straight from registers would not wait for the TMA stores of an earlier iteration.
  const isAllStaged = columnCount(store) % chunkColumns(store) === 0;
  const canWait = objection === REWRITTEN && isAllStaged && isEpilogue(store, grid);
  return !objectionToTma(pairOf({ source, destination }), context) && (!objection || canWait);
}

/** Whether the store is in no loop, or shares its loop with an inner loop, as in a loop over tiles. */
export function isEpilogue({ op }: Store, grid: Grid): boolean {
  const loop = UseIndex.of(grid.op)
    .ancestors(op)
    .find((outer) => outer.hasTrait(LoopLike));
  const isInnerLoop = (inner: Operation): boolean => inner !== loop && inner.hasTrait(LoopLike);
  return !loop || !!findOp(loop, isInnerLoop);
}

/** A store's shared buffers. The tensor goes out in batches of columns, and batch i uses slot i modulo `slots`. */
export class Staging {
  readonly batches: number;
  readonly slots: number;
  readonly #width: number;
  readonly #buffer: Value;
  /** A chunk's offset is a sum, and TMA needs proof that it is not negative. */
  readonly #mayWrap: boolean;
  /** TMA's stores land in any order, so each run of the store waits for the one before, which is long done. */
  readonly #isRewritten: boolean;

  constructor(
    private readonly builder: Builder,
    readonly store: Store,
    bytes: number,
    grid: Grid,
    { facts }: Context,
  ) {
    this.#isRewritten = objectionToLateWrite(store.op, store.destination.buffer, grid) === REWRITTEN;
    this.#mayWrap = store.destination.offsets.some((offset) => facts.range(offset).max === Infinity);
    const width = chunkColumns(store);
    const chunks = Math.floor(columnCount(store) / width);
    const room = Math.floor(bytes / chunkBytesOf(store));
    // If there is room for every chunk, one hand-over serves them all.
    [this.batches, this.slots, this.#width] = room >= chunks ? [1, 1, chunks * width] : [chunks, room, width];
    const result = sharedType([this.slots, ...withColumns(store, this.#width)], store.value.type.element);
    this.#buffer = builder.create(AllocOp, { result }, { name: "staging" }).result;
  }

  get batchType(): TensorType {
    return tensorType(withColumns(this.store, this.#width), this.store.value.type.element);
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
      asStore(substitute(this.store.op, mapping)) ?? this.store,
      batch * this.#width,
      this.#width,
    );
    if (batch === 0 && this.#isRewritten) this.builder.create(TmaStoreWaitOp, { pending: 0 });
    this.builder.create(TmaStoreOp, {
      source: this.#slotOf(batch),
      destination,
      reduce: this.store.adds ? "add" : undefined,
    });
    this.builder.create(TmaStoreCommitOp, {});
  }

  /** The columns that do not fill a chunk go straight from registers. */
  storeRest(): void {
    const columns = columnCount(this.store);
    const rest = columns % this.#width;
    if (rest === 0) return;
    const start = columns - rest;
    const [value, destination] = [this.#slice(start, rest), this.#target(this.store, start, rest)];
    if (this.store.adds) this.builder.create(AtomicAddOp, { source: whole(value), destination });
    else this.builder.create(StoreOp, { value, destination });
  }

  #slotOf(batch: number): RegionOperand {
    return { buffer: this.#buffer, offsets: [batch % this.slots] };
  }

  #slice(start: number, columns: number): Value {
    const { value } = this.store;
    const { shape, element } = value.type;
    if (columns === shape.at(-1)) return value;
    return this.builder.create(SliceOp, {
      source: value,
      offsets: shape.map(() => 0).with(-1, start),
      result: tensorType(withColumns(this.store, columns), element),
    }).result;
  }

  #target(store: Store, start: number, columns: number): RegionOperand {
    const integers = new Integers(this.builder);
    const shift = (offset: Index): Index =>
      integers.offset(
        this.#mayWrap && typeof offset !== "number" ? integers.min(offset, PAST_ANY_TENSOR) : offset,
        start,
      );
    return columnsOf(store, columns, shift) ?? store.destination;
  }
}
