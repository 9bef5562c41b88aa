/** Ops that appear on the way from tiles to threads. */

import { type Access, MemoryAccesses } from "../../../interfaces/memory-accesses.ts";
import { resolved, resolveRegion } from "../../../interfaces/regions.ts";
import {
  AnyType,
  attr,
  defineOp,
  elementCount,
  exactly,
  i32,
  Pure,
  type TensorType,
  tensorType,
  type Value,
  withoutEncoding,
} from "../../../ir/index.ts";
import { SharedType, TileType } from "../types.ts";
import { Collective } from "./structure.ts";

export const AddressOp = defineOp({
  name: "tile.address",
  summary: "The shared-memory address that placement gave a buffer or a group of mbarriers.",
  operands: { buffer: AnyType },
  results: { result: exactly(i32) },
  traits: [Pure],
  inferResults: () => ({ result: i32 }),
  format: "$buffer attr-dict `:` type($result)",
});

export const WarpIdOp = defineOp({
  name: "tile.warp_id",
  summary: "The warp's number in its block, worked out once so that it can stay in a uniform register.",
  results: { result: exactly(i32) },
  traits: [Pure],
  inferResults: () => ({ result: i32 }),
  format: "attr-dict `:` type($result)",
});

export const PartialReduceOp = defineOp({
  name: "tile.partial_reduce",
  summary:
    "Reduces within each warp. Along `dim`, the result has one element for each warp that shared the axis.",
  operands: { source: TileType },
  attributes: { kind: attr.enum(["add", "max", "min"]), dim: attr.int },
  results: { result: TileType },
  traits: [Pure, Collective],
  format: "$kind $source `dim` `(` $dim `)` attr-dict `:` type($result)",
  verify({ source: { type }, dim, result }, context) {
    if (dim < 0 || dim >= type.shape.length)
      context.error(`dim(${dim}) is not an axis of ${withoutEncoding(type)}`);
    const expected = tensorType(type.shape.with(dim, result.type.shape[dim] ?? 1), type.element);
    if (withoutEncoding(result.type) !== expected)
      context.error(`gives ${expected}, but its type is ${withoutEncoding(result.type)}`);
  },
});

function flatProblem(tensor: TensorType, buffer: SharedType): string | undefined {
  const fits =
    buffer.shape.length === 1 &&
    buffer.shape[0] === elementCount(tensor.shape) &&
    buffer.element === tensor.element;
  return fits
    ? undefined
    : `needs a one-axis buffer of ${elementCount(tensor.shape)} ${tensor.element} elements, but got ${buffer}`;
}

export const StoreFlatOp = defineOp({
  name: "tile.store_flat",
  summary: "Writes a tensor's elements, in row-major order, to a shared buffer with one axis.",
  operands: { value: TileType, buffer: SharedType },
  traits: [Collective],
  effects: ({ buffer }) => [{ kind: "write", value: buffer }],
  format: "$value `to` $buffer attr-dict",
  verify({ value, buffer }, context) {
    const problem = flatProblem(value.type, buffer.type);
    if (problem) context.error(problem);
  },
});

export const LoadFlatOp = defineOp({
  name: "tile.load_flat",
  summary: "Reads a tensor's elements, in row-major order, from a shared buffer with one axis.",
  operands: { buffer: SharedType },
  results: { result: TileType },
  traits: [Collective],
  effects: ({ buffer }) => [{ kind: "read", value: buffer }],
  format: "$buffer attr-dict `:` type($result)",
  verify({ buffer, result }, context) {
    const problem = flatProblem(result.type, buffer.type);
    if (problem) context.error(problem);
  },
});

const wholeBuffer = (kind: Access["kind"], buffer: Value): Access[] => [
  { kind, region: resolved(resolveRegion({ buffer, offsets: [] })) },
];
MemoryAccesses.attach(StoreFlatOp, ({ buffer }) => wholeBuffer("write", buffer));
MemoryAccesses.attach(LoadFlatOp, ({ buffer }) => wholeBuffer("read", buffer));
