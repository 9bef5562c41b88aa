import { pieces } from "../../../analysis/instructions/matrix-operand.ts";
import { MmaSyncOp } from "../../../dialects/nvgpu/index.ts";
import { K_STEP_BYTES } from "../../../dialects/nvgpu/mma-types.ts";
import { elementOf, isValueOperand, LoadOp, type RegionOperand } from "../../../dialects/tile/index.ts";
import { bitWidth, f16, tensorType, type Value } from "../../../ir/index.ts";
import { alongK, type Instruction, needsPromotion, problemOfGemm, widen } from "./instruction.ts";

/** Loads one instruction's worth of K at a time, since whole operands would not fit in registers. */
export const mmaSync: Instruction = {
  name: "mma.sync",
  stages: () => ({ a: false, b: false }),
  objection: () => undefined,
  emit(gemm, site, { builder }) {
    const { m, n, k, elements } = problemOfGemm(gemm);
    const { transposeA, transposeB } = gemm;
    // Every fp8 value is an f16 value, and sums of f16 MMAs keep all of f32's bits.
    const promote = needsPromotion(gemm, site);
    const inRegisters = (source: RegionOperand, shape: readonly number[]): Value => {
      const result = tensorType(shape, elementOf(source));
      const tensor = isValueOperand(source)
        ? source.buffer
        : builder.create(LoadOp, { source, result }).result;
      return promote ? widen(builder, tensor, f16) : tensor;
    };
    const step = [gemm.a, gemm.b].every(isValueOperand) ? k : (K_STEP_BYTES * 8) / bitWidth(elements.a);
    return pieces(k, step).reduce<Value>((c, stretch) => {
      const part = alongK(builder, gemm, stretch);
      const [, depth] = stretch;
      const a = inRegisters(part.a, transposeA ? [depth, m] : [m, depth]);
      const b = inRegisters(part.b, transposeB ? [n, depth] : [depth, n]);
      return builder.create(MmaSyncOp, { a, b, c, transposeA, transposeB }).result;
    }, gemm.c);
  },
};
