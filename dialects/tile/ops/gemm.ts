import { MemoryAccesses } from "../../../interfaces/memory-accesses.ts";
import type { RegionOperand, ResolvedRegion } from "../../../interfaces/regions.ts";
import { resolved, resolveRegion, sizesText } from "../../../interfaces/regions.ts";
import type { Type } from "../../../ir/index.ts";
import {
  attr,
  bitWidth,
  defineOp,
  elementCount,
  FloatType,
  f32,
  IntegerType,
  i32,
  optional,
} from "../../../ir/index.ts";
import {
  factorTypes,
  literalExtents,
  metadataProblem,
  packingProblem,
  resolveBatchedProblem,
} from "../mma-problem.ts";
import { isValueOperand, MemoryRegion } from "../operands.ts";
import { isNibble, isStorable, TileType } from "../types.ts";
import { checked, effectOn, elementOf } from "./memory.ts";
import { Collective } from "./structure.ts";
import { requireSignless, TYPED } from "./tensor.ts";

/** Matrix multiplication: dense, batched, sparse or with block scales. */

/** Interleaved scales come in blocks of this many rows and columns. */
export const SCALE_BLOCK = { rows: 128, columns: 4 } as const;

/** The rows and columns of the scales of `rows` rows over `k` values, or why the operand cannot be such scales. */
export function scaleExtents(
  scales: RegionOperand,
  rows: number,
  k: number,
  interleaved: boolean,
): readonly [rows: number, columns: number] | string {
  const [given, element] = [literalExtents(scales), elementOf(scales)];
  if (!FloatType.is(element) || element.width < 8 || element.width > 32)
    return `takes scales that are floats of 8 to 32 bits, but got ${element}`;
  if (!given) return "needs literal sizes for its scales";
  const [height, width] = interleaved ? [rows, elementCount(given) / rows] : given.slice(-2);
  if (interleaved && (rows % SCALE_BLOCK.rows !== 0 || width % SCALE_BLOCK.columns !== 0))
    return `has ${elementCount(given)} interleaved scales for ${rows} rows, which are not whole blocks of ${SCALE_BLOCK.rows}x${SCALE_BLOCK.columns}`;
  if (rows % height === 0 && k % width === 0 && height * width === elementCount(given))
    return [height, width];
  return `needs a matrix of scales whose extents divide ${rows}x${k}, with K last, but has ${sizesText(given)}`;
}

/** Operands that are scaled or have four bits are widened as needed, so any two will do. */
function canMultiply(a: Type, b: Type, c: Type, isScaled: boolean): boolean {
  if (isScaled || isNibble(a) || isNibble(b)) {
    const isNarrow = (type: Type): boolean =>
      (isNibble(type) || isStorable(type)) && bitWidth(type) <= (FloatType.is(type) ? 32 : 8);
    const isInteger = !isScaled && IntegerType.is(a) && IntegerType.is(b);
    return isNarrow(a) && isNarrow(b) && c === (isInteger ? i32 : f32);
  }
  if (IntegerType.is(a))
    return a === b && isStorable(a) && IntegerType.is(c) && c.width >= Math.max(32, a.width);
  if (!FloatType.is(a) || !FloatType.is(b) || !FloatType.is(c)) return false;
  return (a === b || (a.width === 8 && b.width === 8)) && c.width >= Math.max(16, a.width);
}

const MatrixOperand = MemoryRegion(["shared"], TileType);

export const GemmOp = defineOp({
  name: "tile.gemm",
  summary:
    "D = A*B + C, with A as MxK and B as KxN unless transposed. All three may have a leading batch axis.",
  description:
    "By default f32 inputs stay exact and the accumulators of fp8 MMAs are promoted to f32. `precision(tf32)` and " +
    "`precision(fast)` relax these. A `packed` operand is bytes that each hold two f4E2M1FN along K. `scale_a` " +
    "multiplies each block of A by one number, and `scale_b` each block of B as NxK. With `sparse`, A holds two of " +
    "each four values of k, and each four bits of the metadata say which, as two rising positions. An i16 of zero counts as 0x4444.",
  operands: {
    a: MatrixOperand,
    b: MatrixOperand,
    c: TileType,
    scaleA: optional(MatrixOperand),
    scaleB: optional(MatrixOperand),
    metadata: optional(MatrixOperand),
  },
  attributes: {
    transposeA: attr.flag,
    transposeB: attr.flag,
    packedA: attr.flag,
    packedB: attr.flag,
    interleaved: attr.flag,
    precision: attr.enum(["tf32", "fast"]).optional(),
  },
  results: { result: TileType },
  traits: [Collective],
  inferResults: ({ c }) => ({ result: c.type }),
  effects: ({ a, b, scaleA, scaleB, metadata }) =>
    Object.entries({ a, b, scaleA, scaleB, metadata }).flatMap(([name, operand]) =>
      operand ? effectOn("read", name, operand) : [],
    ),
  format:
    "$a `,` $b `,` $c (`transpose_a` $transposeA^)? (`transpose_b` $transposeB^)? (`packed_a` $packedA^)? (`packed_b` $packedB^)? " +
    "(`scale_a` `(` $scaleA^ `)`)? (`scale_b` `(` $scaleB^ `)`)? (`interleaved` $interleaved^)? (`sparse` `(` $metadata^ `)`)? " +
    `(\`precision\` \`(\` $precision^ \`)\`)? ${TYPED}`,
  verify(view, context) {
    const { c, scaleA, scaleB, metadata, interleaved } = view;
    const isScaled = Boolean(scaleA ?? scaleB);
    if (c.type.shape.length === 3 && (isScaled || metadata))
      context.error("takes no scales or metadata with a batch");
    if (isScaled && metadata) context.error("cannot scale a sparse MMA");
    if (interleaved && !isScaled) context.error("is interleaved, but has no scales");
    const packing = packingProblem(view);
    if (packing) context.error(packing);
    const problem = checked(resolveBatchedProblem(view, c.type.shape), context);
    const sparsity = metadataProblem(view, problem);
    if (sparsity) context.error(sparsity);
    if (scaleA) checked(scaleExtents(scaleA, problem.m, problem.k, interleaved), context);
    if (scaleB) checked(scaleExtents(scaleB, problem.n, problem.k, interleaved), context);
    for (const region of sideRegions(view)) checked(region, context);
    const { a, b } = factorTypes(view);
    for (const element of [a, b]) requireSignless(element, context);
    if (!canMultiply(a, b, c.type.element, isScaled))
      context.error(`cannot multiply ${a} by ${b} into ${c.type.element}`);
  },
});

function sideRegions({
  scaleA,
  scaleB,
  metadata,
}: Partial<Record<"scaleA" | "scaleB" | "metadata", RegionOperand>>): (ResolvedRegion | string)[] {
  return [scaleA, scaleB, metadata].flatMap((operand) =>
    operand && !isValueOperand(operand) ? [resolveRegion(operand)] : [],
  );
}

MemoryAccesses.attach(GemmOp, (view) => {
  const { a, b } = resolved(resolveBatchedProblem(view, view.c.type.shape));
  return [a, b, ...sideRegions(view).map(resolved)].flatMap((region) =>
    region ? [{ kind: "read", region }] : [],
  );
});
