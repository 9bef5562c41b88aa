/** fp8 with an f32 scale for each 128 values of a row of activations, and for each 128x128 weights. */

import * as t from "../../../frontend/index.ts";
import { product, quotient, sum } from "../../cost/formula.ts";
import { constant, overlapped } from "../../cost/model.ts";
import { count, elementTypes, flag, floatType } from "../../definition.ts";
import { matrixTime, stepCycles } from "../matrix-cost.ts";
import {
  addBias,
  matrixSettings,
  STREAMING_PERSISTENTLY,
  streamingWeights,
  upright,
} from "../matrix-tiles.ts";
import { defineOperator, RESERVE } from "../operator.ts";
import { demand, dense, strided } from "../signature.ts";
import { checkStep, linearParameters, linearResults } from "./linear.ts";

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
  settings: {
    ...matrixSettings,
    tileN: count(BLOCK, "columns of C in a tile, a divisor or a multiple of 128"),
    tileK: count(BLOCK, "the step along K, a multiple of 128", BLOCK),
  },
  check: (p) =>
    BLOCK % p.tileN === 0 || p.tileN % BLOCK === 0
      ? checkStep(p)
      : `tileN (${p.tileN}) must divide ${BLOCK}, or be a multiple of it`,
  signature: (p) => ({
    A: strided(["M", "K"], t.f8E4M3FN),
    B: strided(["N", "K"], t.f8E4M3FN),
    ...linearResults(p),
    scaleA: strided(["blocks", "M"], t.f32),
    scaleB: dense(["rowBlocks", "blocks"], t.f32, 4),
  }),

  variants(_, chip) {
    const pins = streamingWeights(chip);
    const split = { ...pins, "split-k": 0 };
    const skinny = { tileM: 16, tileN: 64, warps: 4, swap: true, pins };
    const short = { tileM: 64, warps: 4, pins };
    if (!chip.has("wgmma"))
      return [{}, short, { ...short, tileN: 64 }, skinny, { ...skinny, pins: { ...pins, "split-k": 4 } }];
    // With two blocks in an iteration, one's MMA runs under the other's scaling.
    const deep = [
      { pins: STREAMING_PERSISTENTLY },
      { pins: split },
      { tileM: 80, swap: true, pins, handicap: RESERVE },
      short,
      { ...short, tileN: 64 },
      skinny,
      { ...skinny, tileM: 32 },
    ];
    return [
      { tileM: 192, warps: 12, pins: { multicast: 1 } },
      { tileN: 256, pins: STREAMING_PERSISTENTLY },
      { tileN: 256, pins: split },
      ...deep.map((variant) => ({ ...variant, tileK: 2 * BLOCK })),
    ];
  },

  cost(p, chip, pins) {
    const step = p.tileK;
    const multiplying = stepCycles(p, chip, step, 1);
    // A swapped tile has a scale for each two of a thread's products, to load and to multiply.
    const instructions = ((p.swap ? 2 : 1) * p.tileM * p.tileN * step) / BLOCK;
    const scaling = product(instructions / chip.rates.aluLanes, constant("scalingSlowdown"));
    // A warpgroup's MMAs wait while it scales, and only other warpgroups can fill that time.
    const cyclesAlone = sum(quotient(sum(multiplying, scaling), p.warps / 4), constant("handOver"));
    const cycles = overlapped(multiplying, scaling);
    return matrixTime(p, chip, pins, { bytes: [1, 1, 2], cycles, cyclesAlone, step });
  },

  body(p, { tensors: { A, B, C, bias, scaleA, scaleB }, sizes: { M, N, K, blocks, rowBlocks }, attributes }) {
    demand(blocks.eq(K.ceilDiv(BLOCK)), "argument 'scaleA' must have a row for each 128 columns of 'A'");
    demand(rowBlocks.eq(N.ceilDiv(BLOCK)), "argument 'scaleB' must have a row for each 128 rows of 'B'");
    // Each block of B's rows has an MMA of its own. The product of a wider one would not fit in registers beside the sums.
    const piece = { ...p, tileN: Math.min(p.tileN, BLOCK) };
    const names = Array.from({ length: p.tileN / piece.tileN }, (_, i) => `total${i}`);
    const shape = p.swap ? [piece.tileN, p.tileM] : [p.tileM, piece.tileN];
    const depth = p.tileK / BLOCK;
    t.grid({ to: [M, N], step: [p.tileM, p.tileN], warps: p.warps, attributes }, (m, n) => {
      const [a, b] = [p.tileM, p.tileN].map((rows) => t.shared([rows, depth * BLOCK], t.f8E4M3FN));
      const zero = t.zeros(shape, t.f32);
      const carry = Object.fromEntries(names.map((name) => [name, zero]));
      const totals = t.loop({ to: blocks, step: depth, stages: p.stages, carry }, (first, before) => {
        t.copy(A.at(m, first.mul(BLOCK)), a);
        t.copy(B.at(n, first.mul(BLOCK)), b);
        const sums = { ...before };
        for (let within = 0; within < depth; within++) {
          const block = first.add(within);
          const ofRows = scaleA.at(block, m).load([p.tileM]);
          for (const [i, name] of names.entries()) {
            const ofBlock = scaleB.at(n.div(BLOCK).add(i), block).get();
            const inputs = a.at(0, within * BLOCK).sized(p.tileM, BLOCK);
            const weights = b.at(i * BLOCK, within * BLOCK).sized(piece.tileN, BLOCK);
            const [left, right] = p.swap ? [weights, inputs] : [inputs, weights];
            // Adding each block's product to the f32 sum is the promotion that `fast` leaves out.
            const part = t.gemm(left, right, zero, { transposeB: true, precision: "fast" });
            sums[name] = part.fma(ofRows.mul(ofBlock).broadcast(p.swap ? 0 : 1, piece.tileN), sums[name]);
          }
        }
        return sums;
      });
      const total =
        names.length > 1
          ? t.concat(
              names.map((name) => totals[name]),
              p.swap ? 0 : 1,
            )
          : totals[names[0]];
      C.at(m, n).store(upright(p, addBias(p, total, bias, n), C.element));
    });
  },
});
