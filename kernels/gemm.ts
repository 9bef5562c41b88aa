/** Dense MMAs. A is MxK and B is NxK, as in a linear layer. */
import * as t from "../frontend/index.ts";
import { activations } from "./activations.ts";
import { align, aligned, count, defineKernel, elementTypes, floatType, MATRIX, oneOf } from "./definition.ts";
import { stepAlongK, tileProduct, tiling } from "./product.ts";

export const gemm = defineKernel({
  name: "gemm",
  summary: "C = A * B^T. C has A's type, except that fp8 gives bf16 and i8 gives i32.",
  parameters: {
    type: oneOf(["bf16", "f16", "f32", "f8E4M3FN", "f8E5M2", "i8"], "the type of A and B"),
    precision: oneOf(
      ["default", "fast", "tf32"],
      "fast: fp8 accumulators are not promoted; tf32: f32 inputs are rounded",
    ),
    align,
    ...tiling(128, 256, 8),
  },
  build(p, name) {
    const element = elementTypes[p.type];
    const result = element === t.i8 ? t.i32 : element.width === 8 ? t.bf16 : element;
    const precision = p.precision === "default" ? undefined : p.precision;
    const signature = {
      A: aligned(MATRIX, element, p.align),
      B: aligned(MATRIX, element, p.align),
      C: aligned(MATRIX, result, p.align),
    };
    return t.kernel(name, signature, ({ A, B, C }) => {
      const [, K] = A.shape;
      t.grid({ to: C.shape, step: [p.tileM, p.tileN], warps: p.warps }, (m, n) => {
        C.at(m, n).store(
          tileProduct(p, { element, to: K, a: (k) => A.at(m, k), b: (k) => B.at(n, k), precision }),
        );
      });
    });
  },
});

export const gemmBias = defineKernel({
  name: "gemm_bias",
  summary: "C = activation(A * B^T + bias), with one bias for each column.",
  parameters: {
    type: floatType,
    activation: oneOf(["gelu_tanh", "gelu", "relu", "silu", "none"], "applied in f32, after the bias"),
    align,
    ...tiling(128, 256, 8),
  },
  build(p, name) {
    const element = elementTypes[p.type];
    const matrix = aligned(MATRIX, element, p.align);
    return t.kernel(
      name,
      { A: matrix, B: matrix, bias: aligned(["?"], element, p.align), C: matrix },
      ({ A, B, bias, C }) => {
        const [, K] = A.shape;
        t.grid({ to: C.shape, step: [p.tileM, p.tileN], warps: p.warps }, (m, n) => {
          const sum = tileProduct(p, { element, to: K, a: (k) => A.at(m, k), b: (k) => B.at(n, k) });
          const shift = bias.at(n).load([p.tileN]).to(t.f32).broadcast(0, p.tileM);
          C.at(m, n).store(activations[p.activation](sum.add(shift)));
        });
      },
    );
  },
});

const SUM_TILE = [8, 128];

export const gemmSplitK = defineKernel({
  name: "gemm_split_k",
  summary: "C = A * B^T for a small C and a long K. A second grid adds the parts, in a fixed order.",
  parameters: {
    type: floatType,
    splits: count(8, "how many blocks share each tile's K"),
    align,
    ...tiling(128, 128, 8),
  },
  build(p, name) {
    const element = elementTypes[p.type];
    const matrix = aligned(MATRIX, element, p.align);
    const step = stepAlongK(p, element);
    return t.kernel(name, { A: matrix, B: matrix, C: matrix }, ({ A, B, C }) => {
      const [M, N] = C.shape;
      const [, K] = A.shape;
      const span = K.ceilDiv(p.splits * step).mul(step);
      // Rows are padded to whole tiles, which keeps them aligned whatever N is.
      const parts = t.workspace([p.splits, M, N.ceilDiv(p.tileN).mul(p.tileN)], t.f32);
      t.grid({ to: [M, N, p.splits], step: [p.tileM, p.tileN, 1], warps: p.warps }, (m, n, split) => {
        const from = split.mul(span);
        const to = from.add(span).min(K);
        parts
          .at(split, m, n)
          .store(tileProduct(p, { element, from, to, a: (k) => A.at(m, k), b: (k) => B.at(n, k) }));
      });
      t.grid({ to: [N, M], step: SUM_TILE.toReversed(), warps: 4 }, (n, m) => {
        const { sum } = t.loop(
          { to: p.splits, carry: { sum: t.zeros(SUM_TILE, t.f32) } },
          (split, { sum }) => ({
            sum: sum.add(parts.at(split, m, n).load(SUM_TILE)),
          }),
        );
        C.at(m, n).store(sum);
      });
    });
  },
});

export const gemmGrouped = defineKernel({
  name: "gemm_grouped",
  summary:
    "C[rows] = A[rows] * B[g]^T for each group g, whose rows are offsets[g] up to offsets[g + 1]. " +
    "Groups may be empty, and rows in no group are left alone.",
  parameters: { type: floatType, align, ...tiling(128, 256, 8) },
  build(p, name) {
    const element = elementTypes[p.type];
    const matrix = aligned(MATRIX, element, p.align);
    const signature = {
      A: matrix,
      B: aligned(["?", "?", "?"], element, p.align),
      offsets: t.memref(["?"], t.i32, { align: 4 }),
      C: matrix,
    };
    return t.kernel(name, signature, ({ A, B, offsets, C }) => {
      const [groups, N, K] = B.shape;
      const [M] = A.shape;
      // Each group may end in a partial tile, so this many tiles of rows always suffice.
      const rowTiles = M.div(p.tileM).add(groups);
      t.grid({ to: [rowTiles, N], step: [1, p.tileN], warps: p.warps }, (rowTile, n) => {
        const zero = t.constant(0, t.index);
        const carry = { tilesBefore: zero, group: zero, m: zero, end: zero };
        const { group, m, end } = t.loop({ to: groups, carry }, (g, found) => {
          const [first, last] = [g, g.add(1)].map((at) => offsets.at(at).get().to(t.index));
          const reached = rowTile.ge(found.tilesBefore);
          return {
            tilesBefore: found.tilesBefore.add(last.sub(first).ceilDiv(p.tileM)),
            group: reached.select(g, found.group),
            m: reached.select(rowTile.sub(found.tilesBefore).fma(p.tileM, first), found.m),
            end: reached.select(last, found.end),
          };
        });
        // A surplus tile starts past its group's end: it sums nothing and stores nothing.
        const to = m.lt(end).select(K, 0);
        const sum = tileProduct(p, { element, to, a: (k) => A.at(m, k), b: (k) => B.at(group, n, k) });
        C.at(m, n).sized(end.sub(m), p.tileN).store(sum);
      });
    });
  },
});
