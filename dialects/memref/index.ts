import { InfersRanges } from "../../interfaces/integer-ranges.ts";
import {
  AnyType,
  attr,
  DYNAMIC,
  defineDialect,
  defineOp,
  exactly,
  type FoldResult,
  index,
  integerAttr,
  MemRefType,
  NoMemoryEffect,
  typeConstraint,
  UnrankedMemRefType,
  type Value,
  type VerifyContext,
  variadic,
} from "../../ir/index.ts";
import { integerRange } from "../../numerics/ranges.ts";
import { limits } from "../../targets/index.ts";
import { arithDialect, uniformConstant } from "../arith/index.ts";

const Index = exactly(index);

function requireFullIndex(
  { type }: Value<MemRefType>,
  indices: readonly Value[],
  context: VerifyContext,
): void {
  if (indices.length === type.shape.length) return;
  context.error(`has ${indices.length} indices, but ${type} has rank ${type.shape.length}`);
}

export const AllocOp = defineOp({
  name: "memref.alloc",
  summary: "A workspace in global memory, undefined until written.",
  operands: { dynamicSizes: variadic(Index), symbolOperands: variadic(Index) },
  attributes: { alignment: attr.int.optional() },
  results: { result: MemRefType },
  format: "`(` $dynamicSizes `)` (`` `[` $symbolOperands^ `]`)? attr-dict `:` type($result)",
  resultName: () => "alloc",
  effects: ({ result }) => [{ kind: "allocate", value: result }],
  verify({ dynamicSizes, alignment, result }, context) {
    if (alignment !== undefined && !Number.isInteger(Math.log2(alignment)))
      context.error(`has an alignment of ${alignment}, which is not a power of two`);
    const dynamic = result.type.shape.filter((extent) => extent === DYNAMIC).length;
    if (dynamicSizes.length !== dynamic) {
      context.error(`has ${dynamicSizes.length} sizes, but ${result.type} has ${dynamic} dynamic dimensions`);
    }
  },
});

export const DeallocOp = defineOp({
  name: "memref.dealloc",
  summary: "Frees a workspace.",
  operands: { memref: MemRefType },
  format: "$memref attr-dict `:` type($memref)",
  effects: ({ memref }) => [{ kind: "free", value: memref }],
});

export const LoadOp = defineOp({
  name: "memref.load",
  summary: "Reads one element.",
  operands: { memref: MemRefType, indices: variadic(Index) },
  results: { result: AnyType },
  inferResults: ({ memref }) => ({ result: memref.type.element }),
  format: "$memref `[` $indices `]` attr-dict `:` type($memref)",
  effects: ({ memref }) => [{ kind: "read", value: memref, operand: "memref" }],
  verify: ({ memref, indices }, context) => requireFullIndex(memref, indices, context),
});

export const StoreOp = defineOp({
  name: "memref.store",
  summary: "Writes one element.",
  operands: { value: AnyType, memref: MemRefType, indices: variadic(Index) },
  format: "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)",
  effects: ({ memref }) => [{ kind: "write", value: memref, operand: "memref" }],
  verify({ value, memref, indices }, context) {
    requireFullIndex(memref, indices, context);
    if (value.type !== memref.type.element) context.error(`cannot store ${value.type} in ${memref.type}`);
  },
});

const AnyMemRef = typeConstraint("a memref", (type) => MemRefType.is(type) || UnrankedMemRefType.is(type));

export const DimOp = defineOp({
  name: "memref.dim",
  summary: "The extent of one axis.",
  operands: { source: AnyMemRef, axis: Index },
  results: { result: Index },
  traits: [NoMemoryEffect],
  inferResults: () => ({ result: index }),
  format: "attr-dict $source `,` $axis `:` type($source)",
  resultName: () => "dim",
  fold({ source, axis }, context): FoldResult {
    const position = Number(uniformConstant(axis, context));
    const shape = MemRefType.is(source.type) ? source.type.shape : [];
    if (shape[position] === undefined) return undefined;
    if (shape[position] !== DYNAMIC) return integerAttr(shape[position], index);
    const earlier = shape.slice(0, position).filter((extent) => extent === DYNAMIC).length;
    return context.producer(source, AllocOp)?.dynamicSizes[earlier];
  },
});

InfersRanges.attach(
  DimOp,
  ({ result }) =>
    (ranges) =>
      ranges.set(result, integerRange(0, limits.maxDimension)),
);

export const memrefDialect = defineDialect({
  name: "memref",
  summary: "Tensors in global memory.",
  dependsOn: ["arith"],
  operations: [AllocOp, DeallocOp, LoadOp, StoreOp, DimOp],
  materializeConstant: arithDialect.materializeConstant,
});
