import { depthOf, pieces } from "../../../analysis/instructions/matrix-operand.ts";
import { MmaSyncOp } from "../../../dialects/nvgpu/index.ts";
import {
  densityOf,
  elementOf,
  factorTypes,
  isValueOperand,
  METADATA_SPAN,
  type RegionOperand,
} from "../../../dialects/tile/index.ts";
import { FloatType, f16, TensorType, type Value } from "../../../ir/index.ts";
import { isScaled, withPackedOperands, withSidesLoaded } from "./expansions.ts";
import type { Gemm, Site } from "./instruction.ts";
import { alongK, asTensor, type Instruction, needsPromotion, problemOfGemm } from "./instruction.ts";
import { deinterleave, mayReorderA } from "./tf32-operands.ts";
import { Tiles } from "./tiles.ts";

/** Every fp8 value is an f16 value, and sums of f16 MMAs keep all of f32's bits. */
function multipliesInF16(gemm: Gemm, site: Site): boolean {
  const { a } = factorTypes(gemm);
  const lacksFp8 = FloatType.is(a) && a.width === 8 && !site.target.features.has("fp8");
  return lacksFp8 || needsPromotion(gemm, site);
}

const isPinned = ({ type }: Value): boolean => TensorType.is(type) && type.encoding !== undefined;

/** Loads one instruction's worth of K at a time, since whole operands would not fit in registers. */
export const mmaSync: Instruction = {
  name: "mma.sync",
  prepare: (gemm, builder) => withPackedOperands(builder, withSidesLoaded(builder, gemm)),
  stages: () => ({ a: false, b: false }),
  objection(gemm, { target }) {
    const problem = problemOfGemm(gemm);
    if (isScaled(gemm) && !target.features.has("scaledMmaSync"))
      return `mma.sync takes no scales on ${target.name}`;
    const depth = depthOf(problem);
    return problem.sparse && problem.k % depth !== 0
      ? `a sparse mma.sync needs K to be a multiple of ${depth}`
      : undefined;
  },
  emit(gemm, site, { builder }) {
    const problem = problemOfGemm(gemm);
    const { m, n, k } = problem;
    const { transposeA, transposeB, packedA: packed } = gemm;
    const tiles = new Tiles(builder);
    const inF16 = multipliesInF16(gemm, site);
    const inRegisters = (source: RegionOperand, shape: readonly number[]): Value<TensorType> =>
      tiles.widen(tiles.load(source, shape), inF16 ? f16 : elementOf(source));
    // A word of scales or metadata serves several instructions.
    const perWord = gemm.scaleA
      ? (4 * k) / asTensor(gemm.scaleA).type.shape[1]
      : gemm.metadata
        ? 4 * METADATA_SPAN
        : 0;
    const step = [gemm.a, gemm.b].every(isValueOperand) ? k : Math.max(depthOf(problem), perWord);
    const density = densityOf(gemm);
    // A B with K contiguous would lose more to bank conflicts than A saves in shuffles.
    const reorders = mayReorderA(gemm) && !transposeB && !isPinned(gemm.b.buffer);
    const ordered = (operand: Value<TensorType>, axis: 0 | 1): Value =>
      reorders ? deinterleave(builder, operand, axis) : operand;
    return pieces(k, step).reduce<Value>((c, stretch) => {
      const part = alongK(builder, gemm, stretch);
      const [ofA, ofB] = [stretch[1] / density.a, stretch[1] / density.b];
      const a = ordered(inRegisters(part.a, transposeA ? [ofA, m] : [m, ofA]), 1);
      const b = ordered(inRegisters(part.b, transposeB ? [n, ofB] : [ofB, n]), 0);
      const [scaleA, scaleB, metadata] = [part.scaleA, part.scaleB, part.metadata].map(
        (side) => side?.buffer,
      );
      return builder.create(MmaSyncOp, { a, b, c, transposeA, transposeB, packed, scaleA, scaleB, metadata })
        .result;
    }, gemm.c);
  },
};
