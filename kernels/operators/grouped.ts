/** Products in which each group of A's rows has a matrix of its own. `ends` says where each group ends. */

import * as t from "../../frontend/index.ts";
import { ceilDiv, max, min, product, quotient, sum } from "../cost/formula.ts";
import { constant } from "../cost/model.ts";
import { elementTypes, flag, halfType } from "../definition.ts";
import { stepAlongK } from "../product.ts";
import { matrixTime, stepCycles } from "./matrix-cost.ts";
import { factor, matrixSettings, multiply, multiplyAll, streamingWeights, upright } from "./matrix-tiles.ts";
import { defineOperator } from "./operator.ts";
import { sigmoid } from "./pointwise.ts";
import { Segments, SegmentTiles, storeRows } from "./segments.ts";
import { demand, dense, strided } from "./signature.ts";

const ends = dense(["groups"], t.i32, 4);

export const groupedMatmul = defineOperator({
  name: "grouped_matmul",
  summary: "C[rows] = A[rows] * B[g] for the rows of each group g. Rows after the last group give zeros.",
  parameters: {
    type: halfType,
    transposeB: flag(false, "B is stored as [groups, N, K]"),
    gather: flag(false, "row i of C comes from row sources[i] of A"),
    gated: flag(false, "B has 2N columns, and C is silu of the first N results times the others"),
  },
  settings: matrixSettings,
  signature(p) {
    const element = elementTypes[p.type];
    const columns = p.gated ? "2N" : "N";
    return {
      A: strided([p.gather ? "tokens" : "M", "K"], element),
      B: strided(["groups", ...(p.transposeB ? [columns, "K"] : ["K", columns])], element),
      C: dense(["M", "N"], element),
      ends,
      sources: p.gather && dense(["M"], t.i32, 4),
    };
  },

  variants(p, chip) {
    const share = p.gated ? 2 : 1;
    // Tiles of different groups share no B, but those of one row share A. About 1024 rows are in flight at a time.
    const alone = chip.has("multicast") ? { multicast: 1 } : {};
    const wide = chip.has("wgmma") && !p.gather ? { multicast: 2, "multicast-axis": 1 } : alone;
    const short = { tileM: 64, tileN: chip.has("wgmma") ? 256 / share : 128, warps: 4 };
    return [
      { tileN: 256 / share, pins: { ...wide, "raster-width": 8 } },
      { ...short, pins: { ...alone, "raster-width": 16 } },
      ...(chip.has("wgmma") && !p.gated
        ? [{ tileN: 128, warps: 4, pins: { ...wide, "raster-width": 8 } }]
        : []),
      { tileM: 32, tileN: 128 / share, warps: 4, stages: 5, swap: true, pins: streamingWeights(chip) },
    ];
  },

  cost(p, chip, pins) {
    const share = p.gated ? 2 : 1;
    const tiles = { ...p, tileN: share * p.tileN };
    const step = stepAlongK(p, elementTypes[p.type]);
    // Groups count as equally long, but for half a tile that each wastes.
    const groups = max(1, min("groups", "M"));
    const rows = max(p.tileM, sum(ceilDiv("M", groups), p.tileM / 2));
    const reads = sum(1, product(min(1, sum(quotient(rows, p.tileM), -1)), constant("groupRereads")));
    return matrixTime(tiles, chip, pins, {
      M: product(ceilDiv(product(groups, rows), p.tileM), p.tileM),
      N: product("N", share),
      bytes: [2, 2, 2],
      dramBytes: product(2, sum(product("M", sum("K", "N")), product(groups, share, "N", "K", reads))),
      cycles: stepCycles(tiles, chip, step, 2),
      step,
    });
  },

  body(p, { tensors: { A, B, C, ends, sources }, sizes, attributes }) {
    const { M, N, K } = sizes;
    const element = elementTypes[p.type];
    if (p.gated) demand(sizes["2N"].eq(N.mul(2)), "argument 'B' must have twice the columns of 'C'");
    const groups = new Segments(ends, false);
    const tiles = new SegmentTiles(groups, M, p.tileM);
    t.grid({ to: [tiles.count, N], step: [1, p.tileN], warps: p.warps, attributes }, (tile, n) => {
      const { segment: group, position } = tiles.at(tile);
      const { start, length } = groups.at(group);
      const isGroup = group.lt(groups.count);
      const m = position.fma(p.tileM, start).max(0).min(M);
      const rows = isGroup.select(start.add(length), M).sub(m);
      const gathered = p.gather && sources.at(m).sized(isGroup.select(rows, 0)).load([p.tileM]);
      const a = { ...factor(A, gathered ? t.constant(0, t.index) : m, true), rows: gathered || undefined };
      // The width of C is a multiple of 8, which TMA has to know of the second half's start.
      const columns = p.gated ? [n, n.add(N.div(8).mul(8))] : [n];
      const others = columns.map((column) => factor(B, column, p.transposeB, group));
      const [first, second] = multiplyAll(p, { element, depth: isGroup.select(K, 0), a }, others);
      const result = p.gated ? first.mul(sigmoid(first)).mul(second) : first;
      storeRows(C.at(m, n), rows, upright(p, result, element));
    });
  },
});

export const groupedWeightGradient = defineOperator({
  name: "grouped_weight_gradient",
  summary: "C[g] = A[rows]^T * B[rows] for the rows of each group g.",
  parameters: { type: halfType },
  settings: {
    tileM: matrixSettings.tileM,
    tileN: matrixSettings.tileN,
    warps: matrixSettings.warps,
    stages: matrixSettings.stages,
  },
  signature(p) {
    const element = elementTypes[p.type];
    return {
      A: strided(["K", "M"], element),
      B: strided(["K", "N"], element),
      C: dense(["groups", "M", "N"], element),
      ends,
    };
  },
  variants: (_, chip) => {
    const pins = chip.has("multicast") ? { multicast: 1 } : undefined;
    return [{ pins }, { tileM: 64, tileN: 64, warps: 4, pins }];
  },
  cost(p, chip, pins) {
    const cycles = chip.mmaCycles([{ m: p.tileM, n: p.tileN, k: 64, bytes: 2 }]);
    const work = {
      batch: "groups",
      K: ceilDiv("K", max("groups", 1)),
      bytes: [2, 2, 2],
      cycles,
      step: 64,
    } as const;
    return matrixTime(p, chip, pins, work);
  },
  body(p, { tensors: { A, B, C, ends }, sizes: { groups, M, N }, attributes }) {
    const element = elementTypes[p.type];
    const segments = new Segments(ends, false);
    t.grid({ to: [M, N, groups], step: [p.tileM, p.tileN, 1], warps: p.warps, attributes }, (m, n, group) => {
      const { start, length } = segments.at(group);
      const [a, b] = [[A, m] as const, [B, n] as const].map(([matrix, column]) => ({
        isKMajor: false,
        endsEarly: true,
        at: (k: t.Expr) => matrix.at(start.add(k), column),
      }));
      C.at(group, m, n).store(multiply({ ...p, tileK: 0, swap: false }, { element, depth: length, a, b }));
    });
  },
});
