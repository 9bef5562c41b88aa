/** The ops that pick elements out of a tensor, or bring all of it down to one scalar. */
import {
  attr,
  counted,
  defineOp,
  type FoldResult,
  i32,
  NoMemoryEffect,
  Pure,
  ScalarType,
  sameShape,
  tensorType,
  withoutEncoding,
} from "../../../ir/index.ts";
import { isIndexTensor } from "../indexed.ts";
import { IndexList } from "../operands.ts";
import { TileType } from "../types.ts";
import { Collective } from "./structure.ts";
import { DIM, requireAxis, requireSignless, SplatOp, TYPED } from "./tensor.ts";

export const ExtractOp = defineOp({
  name: "tile.extract",
  summary: "One element of a tensor, as a scalar.",
  operands: { source: TileType, indices: IndexList },
  results: { result: ScalarType },
  traits: [NoMemoryEffect, Collective],
  inferResults: ({ source }) => ({ result: source.type.element }),
  format: `$source \`\` \`[\` $indices \`]\` ${TYPED}`,
  verify({ source: { type }, indices }, context) {
    if (indices.length !== type.shape.length)
      context.error(
        `needs ${counted(type.shape.length, "offset")} for ${withoutEncoding(type)}, but has ${indices.length}`,
      );
    for (const [axis, at] of indices.entries()) {
      if (typeof at === "number" && (at < 0 || at >= type.shape[axis]))
        context.error(`takes element ${at} of axis ${axis}, which has extent ${type.shape[axis]}`);
    }
  },
  fold: ({ source }, context): FoldResult => context.producer(source, SplatOp)?.value,
});

export const ReduceAllOp = defineOp({
  name: "tile.reduce_all",
  summary: "Combines all the elements of a tensor into a scalar, as `tile.reduce` combines a line.",
  description: "argmax and argmin give the position in row-major order.",
  operands: { source: TileType },
  attributes: { kind: attr.enum(["add", "max", "min", "argmax", "argmin"]) },
  results: { result: ScalarType },
  traits: [Pure, Collective],
  inferResults: ({ kind, source }) => ({ result: kind.startsWith("arg") ? i32 : source.type.element }),
  format: `$kind $source ${TYPED}`,
  verify: ({ source }, context) => requireSignless(source.type.element, context),
});

export const TakeOp = defineOp({
  name: "tile.take",
  summary: "A gather within a tensor: each element comes from the place along `dim` that its index gives.",
  description:
    "The indices have the source's extents on the other axes. An index outside the axis gives zero.",
  operands: { source: TileType, indices: TileType },
  attributes: { dim: attr.int },
  results: { result: TileType },
  traits: [Pure, Collective],
  inferResults: ({ source, indices }) => ({ result: tensorType(indices.type.shape, source.type.element) }),
  format: `$source \`\` \`[\` $indices \`]\` ${DIM} ${TYPED}`,
  verify({ source: { type }, indices, dim }, context) {
    requireAxis(dim, type, context);
    const { shape } = indices.type;
    if (!isIndexTensor(indices.type) || !sameShape(shape, type.shape.with(dim, shape[dim]))) {
      context.error(
        `needs integers with the extents of ${withoutEncoding(type)} on all axes but ${dim}, but got ${withoutEncoding(indices.type)}`,
      );
    }
  },
});

export const pickingOps = [ExtractOp, ReduceAllOp, TakeOp];
