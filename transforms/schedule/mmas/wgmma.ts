import { pieces } from "../../../analysis/instructions/matrix-operand.ts";
import { splitWarpgroups, wgmmaObjection } from "../../../analysis/instructions/wgmma-plan.ts";
import { registersAtEntry, SCALAR_REGISTERS } from "../../../analysis/register-pressure.ts";
import { AddFOp, constant } from "../../../dialects/arith/index.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import { ConcatOp, GemmOp, isValueOperand, whole } from "../../../dialects/tile/index.ts";
import { type Builder, FloatType, f16, i1, Operation, tensorType, Value } from "../../../ir/index.ts";
import { limits } from "../../../targets/index.ts";
import { Dependences } from "../loops/dependences.ts";
import { isPlain, isScaled, withSidesLoaded } from "./expansions.ts";
import {
  alongK,
  type Gemm,
  type Instruction,
  isZero,
  needsPromotion,
  partOf,
  problemOfGemm,
  type Site,
} from "./instruction.ts";
import { withKContiguous } from "./tf32-operands.ts";
import { Tiles } from "./tiles.ts";

/** How many fp8 MMAs the tensor cores sum before the sum moves to an f32 register. */
const PROMOTION_INTERVAL = 128;

function multiply(
  builder: Builder,
  { a, b, transposeA, transposeB, metadata }: Gemm,
  c: Value,
  fresh: boolean,
): Value {
  const accumulate = fresh ? constant(builder, 0, i1) : undefined;
  const { result } = builder.create(WgmmaOp, {
    a,
    b,
    c,
    transposeA,
    transposeB,
    accumulate,
    metadata: metadata?.buffer,
  });
  return builder.create(WgmmaWaitOp, { pending: 0, accumulators: [result] }).results[0];
}

/** In how many parts of N to promote, so that a partial sum fits in registers beside the whole sum. */
function promotionParts(gemm: Gemm, { warps }: Site): number {
  const { m, n } = problemOfGemm(gemm);
  const split = splitWarpgroups(m, n, warps.count);
  const sum = (m * n) / (warps.count * limits.warpSize);
  const room = registersAtEntry(warps.count) - sum - SCALAR_REGISTERS;
  if (typeof split === "string" || split.alongN > 1) return 1;
  return [1, 2, 4].find((parts) => sum / parts <= room && n % (8 * parts) === 0) ?? 1;
}

function multiplyAndPromote(builder: Builder, gemm: Gemm, site: Site): Value {
  const { m, n, k, b } = problemOfGemm(gemm);
  const fresh = isZero(gemm.c, site);
  const sources = pieces(n, n / promotionParts(gemm, site)).map((columns) => {
    const type = tensorType([m, columns[1]], gemm.c.type.element);
    const part = { ...gemm, b: partOf(builder, gemm.b, b, gemm.transposeB ? 0 : 1, columns) };
    let sum = fresh ? undefined : partOf(builder, whole(gemm.c), undefined, 1, columns).buffer;
    const zero = constant(builder, 0, type);
    for (const stretch of pieces(k, PROMOTION_INTERVAL)) {
      const operands = alongK(builder, { ...part, c: new Value(type) }, stretch);
      const partial = multiply(builder, { ...gemm, ...operands }, zero, true);
      sum = sum ? builder.create(AddFOp, { lhs: sum, rhs: partial }).result : partial;
    }
    return sum ?? zero;
  });
  return sources.length === 1
    ? sources[0]
    : builder.create(ConcatOp, { sources, dim: 1, result: gemm.c.type }).result;
}

/** Warpgroups that share the accumulator's rows each need all of A, but an earlier MMA gave each only a part. */
function needsWholeA(gemm: Gemm, { warps, grid }: Site): boolean {
  const { m, n } = problemOfGemm(gemm);
  const split = splitWarpgroups(m, n, warps.count);
  if (typeof split === "string" || split.alongN === 1 || !isValueOperand(gemm.a)) return false;
  const slice = Dependences.of(grid.op).sliceOf(
    [gemm.a.buffer],
    (item) => item instanceof Operation && item.regions.length > 0,
  );
  return [...slice].some((item) => item instanceof Operation && GemmOp.is(item));
}

/** wgmma transposes only 16-bit operands, and every fp8 value is an f16 value. */
function inF16IfTransposed(gemm: Gemm, builder: Builder): Gemm {
  const { m, n, k, elements } = problemOfGemm(gemm);
  const isFp8 = [elements.a, elements.b].every((type) => FloatType.is(type) && type.width === 8);
  if (!isFp8 || !isPlain(gemm) || (gemm.transposeB && !gemm.transposeA)) return gemm;
  const tiles = new Tiles(builder);
  const a = tiles.widen(tiles.load(gemm.a, gemm.transposeA ? [k, m] : [m, k]), f16);
  const b = tiles.widen(tiles.load(gemm.b, gemm.transposeB ? [n, k] : [k, n]), f16);
  return { ...gemm, a: whole(a), b: whole(b), precision: undefined };
}

/** Waits for each MMA at once. `tile-overlap-mmas` moves the waits. */
export const wgmma: Instruction = {
  name: "wgmma",
  prepare: (gemm, builder) =>
    inF16IfTransposed(withKContiguous(withSidesLoaded(builder, gemm), builder), builder),
  stages: (gemm, site) => ({ a: gemm.transposeA || needsWholeA(gemm, site), b: true }),
  objection: (gemm, { warps, facts }) =>
    isScaled(gemm)
      ? "wgmma takes no scales"
      : wgmmaObjection(problemOfGemm(gemm), { warps: warps.count, firstWarp: warps.first }, facts),
  emit: (gemm, site, { builder }) =>
    needsPromotion(gemm, site)
      ? multiplyAndPromote(builder, gemm, site)
      : multiply(builder, gemm, gemm.c, isZero(gemm.c, site)),
};
