/** MMAs on the tensor cores of sm_80 to sm_90a. */

import { NeedsFeatures } from "../../../interfaces/features.ts";
import { MemoryAccesses } from "../../../interfaces/memory-accesses.ts";
import { Synchronizes } from "../../../interfaces/synchronization.ts";
import type { Type } from "../../../ir/index.ts";
import {
  anyOf,
  attr,
  defineOp,
  type Effect,
  exactly,
  FloatType,
  i1,
  optional,
  sameShape,
  tensorType,
  type VerifyContext,
  variadic,
} from "../../../ir/index.ts";
import { synchronizing } from "../../mbarrier/index.ts";
import type { MmaOperands, ResolvedProblem } from "../../tile/index.ts";
import {
  Collective,
  checked,
  factorTypes,
  isValueOperand,
  MemoryRegion,
  metadataProblem,
  packingProblem,
  type RegionOperand,
  resolved,
  resolveProblem,
  TileType,
  whole,
} from "../../tile/index.ts";
import { AccumulatorType, accumulatorOf, verifySingleUse } from "../accumulator.ts";
import { K_STEP_BYTES, type MmaTypes, mmaTypes, scalingObjection } from "../mma-types.ts";
import { verifyPending } from "./copies.ts";

export const transposeFlags = { transposeA: attr.flag, transposeB: attr.flag };
export const TRANSPOSE_FORMAT = "(`transpose_a` $transposeA^)? (`transpose_b` $transposeB^)?";

/** The effect of a tensor core's read of a named operand, unless that is in registers. */
export function asyncRead(operand: string, region: RegionOperand | undefined): Effect[] {
  if (!region || isValueOperand(region)) return [];
  return [{ kind: "read", operand, value: region.buffer, async: true, proxy: "async" }];
}

export function checkedTypes(types: MmaTypes | string, context: VerifyContext): MmaTypes {
  return typeof types === "string" ? context.error(`has types that no instruction takes: ${types}`) : types;
}

export const SPARSE_FORMAT = "(`sparse` `(` $metadata^ `)`)?";
export const SCALES_FORMAT = "(`packed` $packed^)? (`scales` `(` $scaleA^ `,` $scaleB `)`)?";

/** Checks what every tensor core asks of an MMA's operands, and gives its shapes and types. */
export function verifyMma(
  operands: MmaOperands & { readonly scaleA?: unknown },
  sum: Type,
  context: VerifyContext,
): ResolvedProblem & { readonly types: MmaTypes } {
  const problem = checked(packingProblem(operands) ?? resolveProblem(operands), context);
  const { a, b } = factorTypes(operands);
  const sparsity = metadataProblem(operands, problem);
  if (sparsity) context.error(sparsity);
  const types = checkedTypes(mmaTypes(a, b, sum), context);
  if (types.a === "e2m1" && !(operands.packed && operands.scaleA))
    context.error("takes fp4 only packed, and with scales");
  if (operands.metadata && (types.a === "tf32" || operands.scaleA))
    context.error("takes a sparse A only of 8 or 16 bits, and without scales");
  return { ...problem, types };
}

export const MmaSyncOp = defineOp({
  name: "nvgpu.mma_sync",
  summary: "D = A*B + C on tensors, by `mma.sync`. f32 inputs are read as tf32.",
  description:
    "`packed`, `scales` and `sparse` are as for `tile.gemm`, with a scale for each row of A and column of B.",
  operands: {
    a: TileType,
    b: TileType,
    c: TileType,
    scaleA: optional(TileType),
    scaleB: optional(TileType),
    metadata: optional(TileType),
  },
  attributes: { ...transposeFlags, packed: attr.flag },
  results: { result: TileType },
  traits: [Collective],
  inferResults: ({ c }) => ({ result: c.type }),
  effects: () => [],
  format: `$a \`,\` $b \`,\` $c ${TRANSPOSE_FORMAT} ${SCALES_FORMAT} ${SPARSE_FORMAT} attr-dict \`:\` type($result)`,
  verify(view, context) {
    const { a, b, c, scaleA, scaleB, metadata } = view;
    const { m, n, k, types } = verifyMma(
      { ...view, a: whole(a), b: whole(b), d: c.type.shape },
      c.type.element,
      context,
    );
    const scales = [scaleA, scaleB].flatMap((scale) => scale?.type ?? []);
    const depth = ((metadata ? 2 : 1) * K_STEP_BYTES) / types.inputBytes;
    if ((metadata || scales.length > 0) && k % depth !== 0)
      context.error(`needs K to be a multiple of ${depth} with scales or metadata, but it is ${k}`);
    if (scales.length === 0) return;
    const spans = scales.map(({ shape }, i) =>
      shape.length === 2 && shape[0] === [m, n][i] ? k / shape[1] : 0,
    );
    const objection = scalingObjection(
      types,
      scales.map(({ element }) => element),
      spans,
    );
    if (objection) context.error(`cannot take scales of ${scales.join(" and ")}: ${objection}`);
  },
});

export const WgmmaOp = defineOp({
  name: "nvgpu.wgmma",
  summary: "Starts D = A*B + C on whole warpgroups, as one group for `nvgpu.wgmma_wait` to count.",
  description:
    "A is a shared region or a tensor, and C a tensor or an earlier accumulator. If `accumulate` is false, " +
    "C is ignored. f32 inputs are read as tf32. A and B must stay unchanged until the wait. `sparse` is as for `tile.gemm`. " +
    "With `in_order`, ptxas finishes the arithmetic ahead of it first, which frees that work's registers.",
  operands: {
    a: MemoryRegion(["shared"], TileType),
    b: MemoryRegion(["shared"]),
    c: anyOf(TileType, AccumulatorType),
    accumulate: optional(exactly(i1)),
    metadata: optional(TileType),
  },
  attributes: { ...transposeFlags, inOrder: attr.flag },
  results: { result: AccumulatorType },
  traits: [Collective],
  inferResults: ({ c }) => ({ result: accumulatorOf(c.type) }),
  effects: ({ a, b }) => [...asyncRead("a", a), ...asyncRead("b", b)],
  format: `$a \`,\` $b \`,\` $c ${TRANSPOSE_FORMAT} (\`accumulate\` \`(\` $accumulate^ \`)\`)? ${SPARSE_FORMAT} (\`in_order\` $inOrder^)? attr-dict \`:\` type($result)`,
  verify(view, context) {
    const { c, result } = view;
    verifyMma({ ...view, d: c.type.shape }, c.type.element, context);
    verifySingleUse(c, context);
    verifySingleUse(result, context);
  },
});
MemoryAccesses.attach(WgmmaOp, (view) => {
  const { a, b } = resolved(resolveProblem({ ...view, d: view.c.type.shape }));
  return [a, b].flatMap((region) =>
    region ? [{ kind: "read", region, proxy: "async", completion: { queue: "wgmma" } }] : [],
  );
});
Synchronizes.attach(WgmmaOp, () => [{ kind: "commit", queue: "wgmma" }]);

export const WgmmaBeginOp = defineOp({
  name: "nvgpu.wgmma_begin",
  summary: "Makes an accumulator that holds a tensor, for a loop to carry.",
  operands: { source: TileType },
  results: { result: AccumulatorType },
  traits: [Collective],
  inferResults: ({ source }) => ({ result: accumulatorOf(source.type) }),
  // Two accumulators that start alike are still two sets of registers.
  effects: ({ result }) => [{ kind: "allocate", value: result }],
  format: "$source attr-dict `:` type($result)",
  verify: ({ result }, context) => verifySingleUse(result, context),
});

export const WgmmaWaitOp = defineOp({
  name: "nvgpu.wgmma_wait",
  summary:
    "Waits until at most the `pending` newest groups are incomplete, and gives older results as tensors.",
  operands: { accumulators: variadic(AccumulatorType) },
  attributes: { pending: attr.int },
  results: { results: variadic(TileType) },
  traits: [Collective],
  inferResults: ({ accumulators }) => ({
    results: accumulators.map(({ type }) => tensorType(type.shape, type.element)),
  }),
  effects: synchronizing,
  parse(parser) {
    parser.expect("pending");
    parser.expect("(");
    const pending = parser.integer();
    parser.expect(")");
    // Without results, a `%name` that follows belongs to the next op.
    const accumulators = parser.resultCount > 0 ? parser.operands() : [];
    parser.attributeDictionary();
    if (accumulators.length === 0) return { pending, accumulators, results: [] };
    parser.expect(":");
    return { pending, accumulators, results: parser.commaSeparated(() => parser.type()) };
  },
  print({ pending, accumulators, results }, printer) {
    printer.write(` pending(${pending})${accumulators.length > 0 ? ` ${printer.values(accumulators)}` : ""}`);
    printer.attributeDictionary();
    if (results.length > 0) printer.write(` : ${results.map(({ type }) => type).join(", ")}`);
  },
  verify(view, context) {
    verifyPending(view, context);
    for (const [position, accumulator] of view.accumulators.entries()) {
      verifySingleUse(accumulator, context);
      const type = view.results[position]?.type;
      if (type?.element !== accumulator.type.element || !sameShape(type.shape, accumulator.type.shape)) {
        context.error(`must give one tensor like ${accumulator.type} for it, but gives ${type ?? "none"}`);
      }
    }
  },
});
Synchronizes.attach(WgmmaWaitOp, ({ pending }) => [{ kind: "drain", queue: "wgmma", pending }]);

NeedsFeatures.attach(MmaSyncOp, ({ a, scaleA }) => [
  scaleA ? "scaledMmaSync" : FloatType.is(a.type.element) && a.type.element.width === 8 && "fp8",
]);
NeedsFeatures.attach(WgmmaOp, () => ["wgmma"]);
NeedsFeatures.attach(WgmmaBeginOp, () => ["wgmma"]);
NeedsFeatures.attach(WgmmaWaitOp, () => ["wgmma"]);
