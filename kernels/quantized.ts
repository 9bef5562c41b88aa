/** MMAs of narrow types with scales. A is MxK and the weights are NxK. */
import * as t from "../frontend/index.ts";
import {
  aligned,
  count,
  defineKernel,
  elementTypes,
  halfType,
  MATRIX,
  oneOf,
  stages,
  warps,
} from "./definition.ts";

export const gemmBlockScaled = defineKernel({
  name: "gemm_block_scaled",
  summary:
    "C = A * B^T in fp8, giving bf16. scaleA has one f32 for each row of A and block of K; " +
    "scaleB has one for each block of N and block of K.",
  parameters: {
    type: oneOf(["f8E4M3FN", "f8E5M2"], "the type of A and B"),
    block: count(128, "the extent that shares a scale"),
    tileM: count(128, "rows of C in a tile"),
    tileN: count(128, "columns of C in a tile"),
    warps: warps(8),
    stages,
  },
  check: ({ block, tileN }) =>
    block % tileN === 0 ? undefined : `tileN (${tileN}) must divide block (${block})`,
  build({ type, block, tileM, tileN, warps, stages }, name) {
    const element = elementTypes[type];
    const [matrix, scales] = [aligned(MATRIX, element), t.memref(MATRIX, t.f32)];
    const signature = { A: matrix, B: matrix, scaleA: scales, scaleB: scales, C: aligned(MATRIX, t.bf16) };
    return t.kernel(name, signature, ({ A, B, scaleA, scaleB, C }) => {
      const [, K] = A.shape;
      t.grid({ to: C.shape, step: [tileM, tileN], warps }, (m, n) => {
        const a = t.shared([tileM, block], element);
        const b = t.shared([tileN, block], element);
        const zero = t.zeros([tileM, tileN], t.f32);
        const { sum } = t.loop({ to: K, step: block, stages, carry: { sum: zero } }, (k, { sum }) => {
          t.copy(A.at(m, k), a);
          t.copy(B.at(n, k), b);
          const rowScales = scaleA.at(m, k.div(block)).sized(tileM, 1).load([tileM]);
          const scale = rowScales.mul(scaleB.at(n.div(block), k.div(block)).get());
          // Adding each block's product to the f32 sum is the promotion that `fast` leaves out.
          const part = t.gemm(a, b, zero, { transposeB: true, precision: "fast" });
          return { sum: part.fma(scale.broadcast(1, tileN), sum) };
        });
        C.at(m, n).store(sum);
      });
    });
  },
});

export const gemmInt4 = defineKernel({
  name: "gemm_int4",
  summary:
    "C = A * (W * scales)^T. W holds two signed 4-bit weights in each byte, low half first; " +
    "scales has one entry for each row of W and group of K.",
  parameters: {
    type: halfType,
    group: count(128, "the weights of a row that share a scale"),
    tileM: count(128, "rows of C in a tile"),
    tileN: count(128, "columns of C in a tile"),
    tileK: count(128, "the step along K", 2),
    warps: warps(8),
    stages,
  },
  check({ group, tileK }) {
    if (tileK % 2 !== 0) return `tileK (${tileK}) must be even`;
    return group % tileK === 0 || tileK % group === 0
      ? undefined
      : `one of group (${group}) and tileK (${tileK}) must divide the other`;
  },
  build({ type, group, tileM, tileN, tileK, warps, stages }, name) {
    const element = elementTypes[type];
    const matrix = aligned(MATRIX, element);
    const signature = { A: matrix, W: aligned(MATRIX, t.i8), scales: t.memref(MATRIX, element), C: matrix };
    return t.kernel(name, signature, ({ A, W, scales, C }) => {
      const [, K] = A.shape;
      const scalesAt = (n: t.Expr, k: t.Expr): t.Expr => {
        const corner = scales.at(n, k.div(group));
        if (group >= tileK) return corner.sized(tileN, 1).load([tileN]).broadcast(1, tileK);
        return corner
          .load([tileN, tileK / group])
          .broadcast(2, group)
          .reshape([tileN, tileK]);
      };
      t.grid({ to: C.shape, step: [tileM, tileN], warps }, (m, n) => {
        const a = t.shared([tileM, tileK], element);
        const packed = t.shared([tileN, tileK / 2], t.i8);
        // The tile is computed transposed, because tensor cores take only their left operand from registers.
        const carry = { sum: t.zeros([tileN, tileM], t.f32) };
        const { sum } = t.loop({ to: K.ceilDiv(tileK), stages, carry }, (step, { sum }) => {
          const k = step.mul(tileK);
          t.copy(A.at(m, k), a);
          t.copy(W.at(n, step.mul(tileK / 2)), packed);
          const weights = packed.load().unpack("signed").to(element).mul(scalesAt(n, k));
          return { sum: t.gemm(weights, a, sum, { transposeB: true }) };
        });
        C.at(m, n).store(sum.to(element).permute([1, 0]));
      });
    });
  },
});
