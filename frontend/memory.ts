/** Buffers in global and shared memory, their regions, and what moves between them. */

import * as memref from "../dialects/memref/index.ts";
import * as tile from "../dialects/tile/index.ts";
import {
  DYNAMIC,
  index,
  isStaticShape,
  MemRefType,
  memrefType,
  type Type,
  tensorType,
  type Value,
} from "../ir/index.ts";
import { emit, fail, traced, traceMembers } from "./context.ts";
import { Expr, type IndexLike, type Operand, toIndex, valueOfType } from "./expr.ts";
import { Indexed } from "./indexed.ts";

/** Part of a buffer. Without sizes, it takes those of whatever it is copied to or from. */
export class Region {
  readonly element: Type;

  constructor(readonly operand: tile.RegionOperand) {
    this.element = tile.elementOf(operand);
  }

  /** Gives a size for each offset. Run-time sizes limit what an op touches. */
  sized(...sizes: readonly IndexLike[]): Region {
    return new Region({ ...this.operand, sizes: sizes.map(toIndex) });
  }

  /** Elements outside the region or the buffer are zero. */
  load(shape: readonly number[]): Expr {
    return new Expr(
      emit(tile.LoadOp, { source: this.operand, result: tensorType(shape, this.element) }).result,
    );
  }

  /** Converts a tensor to the buffer's element type, and writes it. */
  store(tensor: Expr): void {
    emit(tile.StoreOp, { value: tensor.to(this.element).value, destination: this.operand });
  }

  /** Row r of the result starts at this corner, moved by `rows[r]` along the last axis but one. */
  gather(rows: Expr, columns: number): Expr {
    const result = tensorType([...rows.shape, columns], this.element);
    return new Expr(emit(tile.GatherOp, { source: this.operand, rows: rows.value, result }).result);
  }

  /** The one element at this corner. */
  get(): Expr {
    return new Expr(emit(tile.GetOp, { source: this.operand }).result);
  }

  set(scalar: Operand): void {
    emit(tile.SetOp, { value: valueOfType(scalar, this.element), destination: this.operand });
  }

  fill(scalar: Operand): void {
    emit(tile.FillOp, { value: valueOfType(scalar, this.element), destination: this.operand });
  }

  atomicAdd(addend: Region | Operand): void {
    const value = (operand: Operand): Value =>
      operand instanceof Expr ? operand.value : valueOfType(operand, this.element);
    const source = addend instanceof Region ? addend.operand : tile.whole(value(addend));
    emit(tile.AtomicAddOp, { source, destination: this.operand });
  }
}
traceMembers(Region);

/** A whole buffer. */
export class Buffer extends Region {
  constructor(readonly value: Value) {
    super(tile.whole(value));
  }

  /** A corner, or with fewer offsets than axes, a selection along the leading ones. */
  at(...offsets: readonly IndexLike[]): Region {
    return new Region({ buffer: this.value, offsets: offsets.map(toIndex) });
  }

  /** One index for each axis: a scalar, or a tensor of integers. */
  indexed(...indices: readonly IndexLike[]): Indexed {
    const offsets = indices.map((item) =>
      item instanceof Expr && item.shape.length > 0 ? item.value : toIndex(item),
    );
    return new Indexed({ buffer: this.value, offsets });
  }

  /** Without a shape, all of a buffer whose shape is static. */
  override load(shape?: readonly number[]): Expr {
    const whole = shape ?? tile.bufferInfo(this.value.type)?.shape ?? [];
    return isStaticShape(whole) ? super.load(whole) : fail(`give the shape to load from ${this.value.type}`);
  }

  /** The extents, as index values. */
  get shape(): Expr[] {
    const source = this.value;
    if (MemRefType.is(source.type))
      return emit(tile.ShapeOp, { source }).extents.map((extent) => new Expr(extent));
    return (tile.bufferInfo(source.type)?.shape ?? []).map((extent) => new Expr(valueOfType(extent, index)));
  }
}
traceMembers(Buffer);

/** A buffer in the block's shared memory, undefined until written. */
export const shared = traced(
  (shape: readonly number[], element: Type): Buffer =>
    new Buffer(emit(tile.AllocOp, { result: tile.sharedType(shape, element) }).result),
);

/** A buffer in global memory that lasts for one call, so that one grid can hand results to the next. */
export const workspace = traced((shape: readonly IndexLike[], element: Type): Buffer => {
  const extents = shape.map(toIndex);
  const dynamicSizes = extents.filter((extent) => typeof extent !== "number");
  const staticShape = extents.map((extent) => (typeof extent === "number" ? extent : DYNAMIC));
  return new Buffer(emit(memref.AllocOp, { dynamicSizes, result: memrefType(staticShape, element) }).result);
});

/** Copies between any memories, converting between float types. */
export const copy = traced((source: Region, destination: Region): void => {
  emit(tile.CopyOp, { source: source.operand, destination: destination.operand });
});

/** Copies with the last two axes swapped. */
export const transpose = traced((source: Region, destination: Region): void => {
  emit(tile.TransposeOp, { source: source.operand, destination: destination.operand });
});
