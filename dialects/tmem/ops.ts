/** The ops that mark the lifetimes of TMEM buffers and move tensors in and out of them. */

import { NeedsFeatures } from "../../interfaces/features.ts";
import { MemoryAccesses } from "../../interfaces/memory-accesses.ts";
import { resolved, resolveRegion } from "../../interfaces/regions.ts";
import {
  defineOp,
  f32,
  optional,
  type TensorType,
  tensorType,
  type VerifyContext,
  withoutEncoding,
} from "../../ir/index.ts";
import {
  Collective,
  checked,
  effectOn,
  elementOf,
  keptSizes,
  literalExtents,
  MemoryRegion,
  type RegionOperand,
  resolveTensorAccess,
  sizesText,
  TileType,
  tensorAccess,
} from "../tile/index.ts";
import { TmemBufferType } from "./types.ts";

export const TmemRegion = MemoryRegion(["tmem"]);

function verifyAccess(operand: RegionOperand, tensor: TensorType, context: VerifyContext): void {
  const { region } = checked(resolveTensorAccess(operand, tensor.shape), context);
  if (region.element !== tensor.element) {
    context.error(`has ${tensor.element} elements, but ${region.buffer.type} holds ${region.element}`);
  }
  if (keptSizes(region).some((size) => typeof size !== "number")) {
    context.error(`needs static sizes, but has a region of ${sizesText(keptSizes(region))}`);
  }
}

export const TmemAllocOp = defineOp({
  name: "tmem.alloc",
  summary: "Starts the life of a buffer, undefined until written. The compiler chooses its columns.",
  description:
    "With `over`, it takes the first columns of another buffer, and writing either one leaves the other undefined.",
  operands: { over: optional(TmemBufferType) },
  results: { result: TmemBufferType },
  traits: [Collective],
  effects: ({ result }) => [{ kind: "allocate", value: result }],
  format: "(`over` `(` $over^ `)`)? attr-dict `:` type($result)",
});

export const TmemDeallocOp = defineOp({
  name: "tmem.dealloc",
  summary: "Ends the life of a buffer, so that its columns can serve another. It may be left out.",
  operands: { buffer: TmemBufferType },
  traits: [Collective],
  effects: ({ buffer }) => [{ kind: "free", value: buffer }],
  format: "$buffer attr-dict",
});

export const TmemLoadOp = defineOp({
  name: "tmem.load",
  summary: "Reads a region into registers, on whole warpgroups. It is complete when the op ends.",
  operands: { source: TmemRegion },
  results: { result: TileType },
  traits: [Collective],
  effects: ({ source }) => effectOn("read", "source", source),
  format: "$source attr-dict `:` type($result)",
  verify: ({ source, result }, context) => verifyAccess(source, result.type, context),
});
MemoryAccesses.attach(TmemLoadOp, ({ source, result }) => tensorAccess("read", source, result.type));

export const TmemStoreOp = defineOp({
  name: "tmem.store",
  summary: "Writes a tensor to a region, on whole warpgroups. It is complete when the op ends.",
  operands: { value: TileType, destination: TmemRegion },
  traits: [Collective],
  effects: ({ destination }) => effectOn("write", "destination", destination),
  format: "$value `to` $destination attr-dict",
  verify: ({ value, destination }, context) => verifyAccess(destination, value.type, context),
});
MemoryAccesses.attach(TmemStoreOp, ({ value, destination }) =>
  tensorAccess("write", destination, value.type),
);

export const TmemScaleOp = defineOp({
  name: "tmem.scale",
  summary:
    "Multiplies each row of an f32 region by its factor. A warp whose factors are all one skips its rows.",
  operands: { destination: TmemRegion, factors: TileType },
  traits: [Collective],
  effects: ({ destination }) => [
    ...effectOn("read", "destination", destination),
    ...effectOn("write", "destination", destination),
  ],
  format: "$destination `by` $factors attr-dict",
  verify({ destination, factors }, context) {
    const extents = literalExtents(destination);
    if (
      extents?.length !== 2 ||
      elementOf(destination) !== f32 ||
      withoutEncoding(factors.type) !== tensorType([extents[0]], f32)
    )
      context.error(
        `scales a matrix of f32 by one f32 for each row, but has ${destination.buffer.type} and ${factors.type}`,
      );
    checked(resolveRegion(destination), context);
  },
});
MemoryAccesses.attach(TmemScaleOp, ({ destination }) =>
  (["read", "write"] as const).map((kind) => ({ kind, region: resolved(resolveRegion(destination)) })),
);

NeedsFeatures.attach(TmemScaleOp, () => ["tcgen05"]);
NeedsFeatures.attach(TmemAllocOp, () => ["tcgen05"]);
NeedsFeatures.attach(TmemLoadOp, () => ["tcgen05"]);
NeedsFeatures.attach(TmemStoreOp, () => ["tcgen05"]);
