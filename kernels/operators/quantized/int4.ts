/**
 * Weights from -8 to 7, with a scale for each group of a row. Each 128 weights fill 16 words, in the order in which an
 * MMA's threads want them, so that a thread loads 16 bytes and gets two weights from each shift and mask:
 *
 *   weight 32 w + 8 j + 2 q + h, plus 8, is in word 4 q + w, from bit 16 h + 4 j on      w, j, q < 4; h < 2
 */

import * as t from "../../../frontend/index.ts";
import { count, elementTypes, halfType, type Parameter } from "../../definition.ts";
import { defineOperator } from "../operator.ts";
import { type Arguments, demand, dense, strided } from "../signature.ts";
import {
  checkStep,
  linearParameters,
  linearResults,
  nibbleSettings,
  nibbleTime,
  nibbleVariants,
  transposedProduct,
} from "./linear.ts";

const RUN = 128;
const PER_WORD = 8;
const OFFSET = 8;

const group: Parameter<number> = {
  ...count(128, "the weights of a row that share a scale"),
  expects: "32, 64 or 128",
  accepts: (given) => given === 32 || given === 64 || given === 128,
};

/** The least number whose last place is worth 1, and its bits. */
const UNIT_BASES = { bf16: { value: 128, bits: 0x4300 }, f16: { value: 1024, bits: 0x6400 } };

function unpacked(words: t.Expr, type: keyof typeof UNIT_BASES): t.Expr {
  const [rows, columns] = words.shape;
  const runs = (columns * PER_WORD) / RUN;
  const { value, bits } = UNIT_BASES[type];
  const byThread = words
    .reshape([rows, runs, 4, 4])
    .permute([0, 1, 3, 2])
    .reshape([rows, 4 * runs, 1, 4]);
  const pairs = [0, 4, 8, 12].map((shift) =>
    byThread
      .unsigned("shr", shift)
      .and(0x000f000f)
      .or(bits * 0x10001),
  );
  return t
    .concat(pairs, 2)
    .reshape([rows, 4 * columns])
    .bitcast(elementTypes[type])
    .sub(value + OFFSET);
}

function packed(codes: t.Expr): t.Expr {
  const [rows] = codes.shape;
  const column = t.iota(codes.shape, 1);
  const placed = codes.shl(column.and(1).mul(16).add(column.shr(3).and(3).mul(4)));
  return placed
    .reshape([rows, 4, 4, 4, 2])
    .reduce("add", 4)
    .reduce("add", 2)
    .permute([0, 2, 1])
    .reshape([rows, RUN / PER_WORD]);
}

function demandWholeRuns({ sizes: { K, words, groups } }: Arguments, size: number): void {
  demand(
    K.rem(RUN).eq(0).and(words.mul(PER_WORD).eq(K)),
    "argument 'W' must have a word for each 8 of K, a multiple of 128",
  );
  demand(groups.mul(size).eq(K), "argument 'scales' must have a row for each group of K");
}

export const quantizeInt4 = defineOperator({
  name: "quantize_int4",
  summary: "Packs X into W. The scales are stored as [K / group, N], so that a tile's lie together.",
  parameters: { type: halfType, group },
  settings: {},
  signature: (p) => ({
    X: strided(["N", "K"], elementTypes[p.type]),
    W: dense(["N", "words"], t.i32),
    scales: strided(["groups", "N"], elementTypes[p.type]),
  }),
  variants: () => [{}],
  cost: () => 0,
  body(p, call) {
    const { X, W, scales } = call.tensors;
    const [rows, groups] = [16, RUN / p.group];
    demandWholeRuns(call, p.group);
    t.grid({ to: [call.sizes.K.div(RUN), call.sizes.N], step: [1, rows], warps: 4 }, (run, n) => {
      const x = X.at(n, run.mul(RUN)).load([rows, RUN]).to(t.f32).reshape([rows, groups, p.group]);
      // No code means NaN, so a weight that is not finite makes its scale NaN.
      const scale = x.abs().reduce("max", 2).div(7).add(x.mul(0).reduce("add", 2)).to(scales.element);
      const divisor = scale.eq(0).select(1, scale).to(t.f32).broadcast(2, p.group);
      const codes = x.div(divisor).round().max(-OFFSET).min(7).to(t.i32).add(OFFSET);
      W.at(n, run.mul(RUN / PER_WORD)).store(packed(codes.reshape([rows, RUN])));
      scales.at(run.mul(groups), n).store(scale.permute([1, 0]));
    });
  },
});

/** With few rows of A, a group's products are far fewer than its weights, so they take the scale. */
function scalesProducts({ tileM, slices, group }: { tileM: number; slices: number; group: number }): boolean {
  return 4 * slices * tileM <= group;
}

export const linearInt4 = defineOperator({
  name: "linear_int4",
  summary: "C = A * (W * scales)^T + bias, with W and scales as quantize_int4 stores them.",
  parameters: { ...linearParameters, group },
  settings: { ...nibbleSettings, slices: count(1, "steps along K that one MMA takes side by side") },
  check: checkStep,
  signature: (p) => ({
    A: strided(["M", "K"], elementTypes[p.type]),
    W: dense(["N", "words"], t.i32),
    ...linearResults(p),
    scales: strided(["groups", "N"], elementTypes[p.type]),
  }),
  variants: (_, chip) => nibbleVariants(chip, true),
  cost: (p, chip, pins) => nibbleTime(p, chip, pins, scalesProducts(p) ? 1.5 : 2),
  body(p, call) {
    const { A, W, scales } = call.tensors;
    const { tileM, tileN, tileK, slices, group } = p;
    const [rows, columns, groups] = [slices * tileN, slices * tileM, tileK / group];
    demandWholeRuns(call, group);
    transposedProduct(p, call, (total, { m, n, step }) => {
      const a = t.shared([columns, tileK], A.element);
      const words = t.shared([rows, tileK / PER_WORD], t.i32);
      for (let slice = 0; slice < slices; slice++) {
        const k = step.add(slice).mul(tileK);
        t.copy(A.at(m, k), a.at(slice * tileM, 0).sized(tileM, tileK));
        t.copy(W.at(n, k.div(PER_WORD)), words.at(slice * tileN, 0).sized(tileN, tileK / PER_WORD));
      }
      const factors = scales
        .at(step.mul(groups), n)
        .load([slices * groups, tileN])
        .reshape([slices, groups, tileN])
        .permute([0, 2, 1])
        .reshape([rows, groups]);
      const weights = unpacked(words.load(), p.type);
      if (!scalesProducts(p)) {
        const scaled = weights.mul(factors.broadcast(2, group).reshape([rows, tileK]));
        return t.gemm(scaled, a, total, { transposeB: true });
      }
      let sums = total;
      for (let i = 0; i < groups; i++) {
        const [left, right] = [weights.slice([0, i * group], [rows, group]), a.at(0, i * group)];
        const part = t.gemm(left, right.sized(columns, group), t.zeros(total.shape, t.f32), {
          transposeB: true,
        });
        sums = part.fma(
          factors.slice([0, i], [rows, 1]).reshape([rows]).to(t.f32).broadcast(1, columns),
          sums,
        );
      }
      return sums;
    });
  },
});
