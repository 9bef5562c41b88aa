/** fp8 with an f32 scale for each 128 values of a row of activations, and for each 128x128 weights. */

import * as t from "../../../frontend/index.ts";
import { count, elementTypes, flag, floatType } from "../../definition.ts";
import {
  addBias,
  matrixSettings,
  matrixTime,
  stepCycles,
  streamingWeights,
  upright,
} from "../matrix-tiles.ts";
import { defineOperator } from "../operator.ts";
import { demand, dense, strided } from "../signature.ts";
import { linearParameters, linearResults } from "./linear.ts";

const BLOCK = 128;
const LARGEST = 448;
/** Keeps a scale's reciprocal finite. */
const LEAST_SCALE = 2 ** -120;

export const quantizeFp8 = defineOperator({
  name: "quantize_fp8",
  summary:
    "Q * scales is X, rounded. Those of activations are stored as [K / 128, rows], so that a tile's lie together.",
  parameters: {
    type: floatType,
    weights: flag(false, "one scale for each 128 rows, stored as [rows / 128, K / 128]"),
  },
  settings: {},
  signature: (p) => ({
    X: strided(["rows", "K"], elementTypes[p.type]),
    Q: strided(["rows", "K"], t.f8E4M3FN),
    scales: strided(p.weights ? ["rowBlocks", "blocks"] : ["blocks", "rows"], t.f32, 4),
  }),
  variants: () => [{}],
  cost: () => 0,
  body(p, { tensors: { X, Q, scales }, sizes: { rows, K } }) {
    const height = p.weights ? BLOCK : 32;
    t.grid({ to: [K, rows], step: [BLOCK, height], warps: p.weights ? 8 : 4 }, (k, row) => {
      const x = X.at(row, k).load([height, BLOCK]).to(t.f32);
      const scale = x
        .abs()
        .reduce("max", p.weights ? undefined : 1)
        .div(LARGEST)
        .max(LEAST_SCALE);
      const inverse = scale.reciprocal();
      Q.at(row, k).store(x.mul(p.weights ? inverse : inverse.broadcast(1, BLOCK)));
      if (p.weights) scales.at(row.div(BLOCK), k.div(BLOCK)).set(scale);
      else scales.at(k.div(BLOCK), row).store(scale);
    });
  },
});

export const linearFp8 = defineOperator({
  name: "linear_fp8",
  summary: "C = (A * scaleA) * (B * scaleB)^T + bias, with scales as quantize_fp8 stores them.",
  parameters: linearParameters,
  // Beside the sum, a wider tile's partial products would not fit in registers.
  settings: { ...matrixSettings, tileN: count(BLOCK, "columns of C in a tile, a divisor of 128") },
  check: ({ tileN }) => (BLOCK % tileN === 0 ? undefined : `tileN (${tileN}) must divide ${BLOCK}`),
  signature: (p) => ({
    A: strided(["M", "K"], t.f8E4M3FN),
    B: strided(["N", "K"], t.f8E4M3FN),
    ...linearResults(p),
    scaleA: strided(["blocks", "M"], t.f32),
    scaleB: dense(["rowBlocks", "blocks"], t.f32, 4),
  }),

  variants(_, chip) {
    const pins = streamingWeights(chip);
    const skinny = { tileM: 16, tileN: 64, warps: 4, swap: true };
    return [
      ...(chip.has("wgmma") ? [{ tileM: 192, warps: 12 }] : []),
      {},
      { tileM: 64, warps: 4, pins },
      { tileM: 64, tileN: 64, warps: 4, pins },
      { ...skinny, pins },
      { ...skinny, pins: { ...pins, "split-k": 4 } },
    ];
  },

  cost(p, chip, pins) {
    const scaling = (p.tileM * p.tileN) / chip.rates.aluLanes;
    return matrixTime(p, chip, pins, {
      bytes: [1, 1, 2],
      cycles: stepCycles(p, chip, pins, BLOCK, 1, scaling),
      step: BLOCK,
    });
  },

  body(p, { tensors: { A, B, C, bias, scaleA, scaleB }, sizes: { M, N, K, blocks, rowBlocks }, attributes }) {
    demand(blocks.eq(K.ceilDiv(BLOCK)), "argument 'scaleA' must have a row for each 128 columns of 'A'");
    demand(rowBlocks.eq(N.ceilDiv(BLOCK)), "argument 'scaleB' must have a row for each 128 rows of 'B'");
    const shape = p.swap ? [p.tileN, p.tileM] : [p.tileM, p.tileN];
    t.grid({ to: [M, N], step: [p.tileM, p.tileN], warps: p.warps, attributes }, (m, n) => {
      const [a, b] = [p.tileM, p.tileN].map((rows) => t.shared([rows, BLOCK], t.f8E4M3FN));
      const [left, right] = p.swap ? [b, a] : [a, b];
      const zero = t.zeros(shape, t.f32);
      const { total } = t.loop(
        { to: blocks, stages: p.stages, carry: { total: zero } },
        (block, { total }) => {
          t.copy(A.at(m, block.mul(BLOCK)), a);
          t.copy(B.at(n, block.mul(BLOCK)), b);
          const scales = scaleA
            .at(block, m)
            .load([p.tileM])
            .mul(scaleB.at(n.div(BLOCK), block).get());
          // Adding each block's product to the f32 sum is the promotion that `fast` leaves out.
          const part = t.gemm(left, right, zero, { transposeB: true, precision: "fast" });
          return { total: part.fma(scales.broadcast(p.swap ? 0 : 1, p.tileN), total) };
        },
      );
      C.at(m, n).store(upright(p, addBias(p, total, bias, n), C.element));
    });
  },
});
