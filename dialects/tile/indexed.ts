/**
 * What an indexed operand means. It has one index for each axis of its buffer: a literal, an index value or a
 * tensor of integers. The index tensors share one shape, which the tile's own shape starts with. The tile's
 * other axes run along the buffer's last ones, from the scalars given for them. For a tile of 16x128:
 *
 *   %X[%rows, %n]         rows is 16:      element (r, c) is X[rows[r], n + c]
 *   %X[%rows, %columns]   both are 16x128: element (r, c) is X[rows[r, c], columns[r, c]]
 *   %X[%m, %n]            no tensor:       element (r, c) is X[m + r, n + c]
 */

import { bufferInfo } from "../../interfaces/buffers.ts";
import type { Index, RegionOperand, ResolvedRegion } from "../../interfaces/regions.ts";
import { resolved, resolveRegion, resolveWith, sizesText, whole } from "../../interfaces/regions.ts";
import {
  type CompositeSpec,
  counted,
  defineOperand,
  elementTypeOf,
  hasType,
  IntegerOrIndexType,
  i1,
  index,
  sameShape,
  TensorType,
  type Type,
  type Value,
  withoutEncoding,
} from "../../ir/index.ts";
import { MemoryRegion } from "./operands.ts";
import { TileType } from "./types.ts";

const { codec } = MemoryRegion(["global", "shared"]);

export const IndexedRegion: CompositeSpec<RegionOperand, false> = defineOperand<RegionOperand>({
  ...codec,
  summary: "a global or shared buffer with an index, a literal or a tensor of integers for each axis",
  verify({ buffer, offsets, sizes }) {
    const problem = codec.verify?.(whole(buffer));
    if (problem) return problem;
    if (offsets.length === 0) return "needs a buffer with at least one axis";
    if (sizes || offsets.length !== bufferInfo(buffer.type)?.shape.length)
      return `needs one index for each axis of ${buffer.type}, and no sizes`;
    const wrong = offsets
      .filter((offset) => typeof offset !== "number")
      .find(({ type }) => type !== index && !isIndexTensor(type));
    return wrong && `takes index values, integer literals and tensors of integers, but got ${wrong.type}`;
  },
});

export function isIndexTensor(type: Type): boolean {
  return TileType.is(type) && IntegerOrIndexType.is(type.element) && type.element !== i1;
}

/** A scalar has no axes. */
export function shapeOf(type: Type): readonly number[] {
  return TensorType.is(type) ? type.shape : [];
}

export function indexTensor(offset: Index): Value<TensorType> | undefined {
  return typeof offset !== "number" && hasType(offset, TensorType) ? offset : undefined;
}

export interface IndexedAccess {
  /** What one index of each tensor selects, as if all were zero. It keeps the axes that the tile runs along. */
  readonly slice: ResolvedRegion;
  /** For each axis of the buffer, its tensor of indices if it has one. */
  readonly indices: readonly (Value<TensorType> | undefined)[];
  /** How many of the tile's axes the index tensors have. */
  readonly indexedRank: number;
  readonly shape: readonly number[];
  /** An i1, or a tensor of them with the tile's first axes. */
  readonly mask?: Value;
}

function leads(part: readonly number[], shape: readonly number[]): boolean {
  return sameShape(part, shape.slice(0, part.length));
}

/** `moved` is the type of the tensor or scalar that is read or written. */
export function resolveIndexed(operand: RegionOperand, moved: Type, mask?: Value): IndexedAccess | string {
  const { buffer, offsets } = operand;
  const shape = shapeOf(moved);
  const indices = offsets.map(indexTensor);
  const [first, ...others] = indices.filter((tensor) => tensor !== undefined);
  const indexed = first?.type.shape ?? [];
  const unlike = others.find(({ type }) => !sameShape(type.shape, indexed));
  if (unlike)
    return `needs index tensors of one shape, but got ${sizesText(indexed)} and ${sizesText(unlike.type.shape)}; broadcast them`;
  if (!leads(indexed, shape) || (first && !TensorType.is(moved)))
    return `has indices of shape ${sizesText(indexed)}, so it moves a tensor whose shape starts with that, but got ${withoutEncoding(moved)}`;
  const runs = shape.slice(indexed.length);
  const free = offsets.length - 1 - indices.findLastIndex((tensor) => tensor !== undefined);
  if (runs.length > free) {
    const after = first ? " after the last tensor of indices" : "";
    return `needs ${counted(runs.length, "scalar offset")}${after} for ${sizesText(runs)} elements to run along, but has ${free}`;
  }
  if (mask && (elementTypeOf(mask.type) !== i1 || !leads(shapeOf(mask.type), shape)))
    return `needs a mask of i1 whose axes are the first of ${withoutEncoding(moved)}, but got ${withoutEncoding(mask.type)}`;
  if (mask && TensorType.is(mask.type) && !TensorType.is(moved))
    return `moves a scalar, so its mask must be an i1, but got ${withoutEncoding(mask.type)}`;
  const corner = { buffer, offsets: offsets.map((offset, axis) => (indices[axis] ? 0 : offset)) };
  const slice = resolveWith(corner, runs, runs.length);
  return typeof slice === "string" ? slice : { slice, indices, indexedRank: indexed.length, shape, mask };
}

/** All that the access could touch: any place along an axis that a tensor indexes. */
export function reachOf({ slice, indices }: IndexedAccess): ResolvedRegion {
  const all = resolved(resolveRegion(whole(slice.buffer))).sizes;
  return { ...slice, sizes: slice.sizes.map((size, axis) => (indices[axis] ? all[axis] : size)) };
}
