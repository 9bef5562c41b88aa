/** fp8 with an f32 scale for each 128 values of a row of activations, and for each 128x128 weights. */

import * as t from "../../../frontend/index.ts";
import { sum } from "../../cost/formula.ts";
import { count, elementTypes, flag, floatType } from "../../definition.ts";
import { matrixTime, stepIteration } from "../matrix-cost.ts";
import { addBias, matrixSettings, streamingWeights, upright } from "../matrix-tiles.ts";
import { defineOperator } from "../operator.ts";
import { demand, dense, strided } from "../signature.ts";
import { linearParameters, linearResults } from "./linear.ts";

const BLOCK = 128;
/** That a warpgroup waits for a scale which it has not loaded ahead, on average. */
const SCALE_LOAD_CYCLES = 260;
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
    ahead: flag(false, "load B's scales an iteration ahead, which rules out split-K"),
    tileN: count(BLOCK, "columns of C in a tile, a divisor or a multiple of 128"),
  },
  check: ({ tileN }) =>
    BLOCK % tileN === 0 || tileN % BLOCK === 0
      ? undefined
      : `tileN (${tileN}) must divide ${BLOCK}, or be a multiple of it`,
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
    const short = { tileM: 64, warps: 4, pins };
    const onHopper = [
      { tileN: 256, ahead: true },
      { tileN: 256, ahead: true, pins: { multicast: 1 } },
      { tileM: 192, warps: 12 },
      { pins: { multicast: 1 } },
      { tileM: 80, swap: true, pins },
      { tileN: 256, pins: { ...pins, "split-k": 0 } },
      { ...skinny, tileM: 32, pins },
    ];
    return [
      ...(chip.has("wgmma") ? onHopper : [{}]),
      short,
      { ...short, tileN: 64 },
      { ...skinny, pins },
      { ...skinny, pins: { ...pins, "split-k": 4 } },
    ];
  },

  cost(p, chip, pins) {
    const { busy, power } = stepIteration(p, chip, pins, BLOCK, 1);
    // A warpgroup's MMAs wait while it scales, and only the other warpgroups can fill that time.
    const groups = p.warps / 4;
    const scaling = (p.tileM * p.tileN) / chip.rates.aluLanes / groups ** 2;
    // Narrow tiles have other CTAs beside them, which fill that time too.
    const waiting = p.ahead || p.tileN < BLOCK ? 0 : SCALE_LOAD_CYCLES / groups;
    const iteration = { busy: sum(busy, scaling, waiting), power };
    return matrixTime(p, chip, pins, { bytes: [1, 1, 2], iteration, step: BLOCK });
  },

  body(p, { tensors: { A, B, C, bias, scaleA, scaleB }, sizes: { M, N, K, blocks, rowBlocks }, attributes }) {
    demand(blocks.eq(K.ceilDiv(BLOCK)), "argument 'scaleA' must have a row for each 128 columns of 'A'");
    demand(rowBlocks.eq(N.ceilDiv(BLOCK)), "argument 'scaleB' must have a row for each 128 rows of 'B'");
    // Each block of B's rows has an MMA of its own. The product of a wider one would not fit in registers beside the sums.
    const piece = { ...p, tileN: Math.min(p.tileN, BLOCK) };
    const names = Array.from({ length: p.tileN / piece.tileN }, (_, i) => `total${i}`);
    const shape = p.swap ? [piece.tileN, p.tileM] : [p.tileM, piece.tileN];
    t.grid({ to: [M, N], step: [p.tileM, p.tileN], warps: p.warps, attributes }, (m, n) => {
      const [a, b] = [p.tileM, p.tileN].map((rows) => t.shared([rows, BLOCK], t.f8E4M3FN));
      const zero = t.zeros(shape, t.f32);
      const scalesAt = (block: t.IndexLike): t.State<string> =>
        Object.fromEntries(names.map((_, i) => [`scale${i}`, scaleB.at(n.div(BLOCK).add(i), block).get()]));
      const carry = {
        ...Object.fromEntries(names.map((name) => [name, zero])),
        ...(p.ahead ? scalesAt(0) : {}),
      };
      const totals = t.loop({ to: blocks, stages: p.stages, carry }, (block, before) => {
        t.copy(A.at(m, block.mul(BLOCK)), a);
        t.copy(B.at(n, block.mul(BLOCK)), b);
        const ofRows = scaleA.at(block, m).load([p.tileM]);
        const loaded = scalesAt(p.ahead ? block.add(1) : block);
        const ofBlocks = names.map((_, i) => (p.ahead ? before : loaded)[`scale${i}`]);
        const sums = names.map((name, i) => {
          const rows = b.at(i * BLOCK, 0).sized(piece.tileN, BLOCK);
          const [left, right] = p.swap ? [rows, a] : [a, rows];
          // Adding each block's product to the f32 sum is the promotion that `fast` leaves out.
          const part = t.gemm(left, right, zero, { transposeB: true, precision: "fast" });
          const scales = ofRows.mul(ofBlocks[i]).broadcast(p.swap ? 0 : 1, piece.tileN);
          return [name, part.fma(scales, before[name])];
        });
        return { ...Object.fromEntries(sums), ...(p.ahead ? loaded : {}) };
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
