/** The ops that mark the lifetimes of TMEM buffers and move tensors in and out of them. */

import { NeedsFeatures } from "../../interfaces/features.ts";
import { MemoryAccesses } from "../../interfaces/memory-accesses.ts";
import { defineOp, type TensorType, type VerifyContext } from "../../ir/index.ts";
import {
  Collective,
  checked,
  effectOn,
  keptSizes,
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
  results: { result: TmemBufferType },
  traits: [Collective],
  effects: ({ result }) => [{ kind: "allocate", value: result }],
  format: "attr-dict `:` type($result)",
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

NeedsFeatures.attach(TmemAllocOp, () => ["tcgen05"]);
NeedsFeatures.attach(TmemLoadOp, () => ["tcgen05"]);
NeedsFeatures.attach(TmemStoreOp, () => ["tcgen05"]);
