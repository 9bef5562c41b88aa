/** The cross-entropy of the logits X * W^T, which are never stored whole. */
import * as t from "../../frontend/index.ts";
import type { Formula } from "../cost/formula.ts";
import type { Chip } from "../cost/model.ts";
import { elementTypes, halfType, type ValuesOf } from "../definition.ts";
import { LOWEST_F32 } from "../online-softmax.ts";
import { tiling } from "../product.ts";
import { plainMatrixTime } from "./matrix-cost.ts";
import { factor, type MatrixVariant, multiply, unclustered } from "./matrix-tiles.ts";
import { type Call, defineOperator, type Pins } from "./operator.ts";
import {
  forTargets,
  lossGradientSignature,
  lossParameters,
  lossSignature,
  reduceLosses,
  rowGradients,
} from "./rows/losses.ts";
import { exp } from "./rows/softmax.ts";
import { dense, type Signature, strided } from "./signature.ts";

const parameters = { type: halfType, ...lossParameters };
const settings = tiling(128, 256, 8);
type Values = ValuesOf<typeof parameters> & ValuesOf<typeof settings>;

function factors({ type }: ValuesOf<typeof parameters>): Signature {
  return { X: strided(["rows", "K"], elementTypes[type]), W: strided(["N", "K"], elementTypes[type]) };
}

const variants = (_: unknown, chip: Chip): MatrixVariant[] => [
  {},
  { tileM: 64, tileN: 128, warps: 4, pins: unclustered(chip) },
];

function cost(p: Values, chip: Chip, pins: Pins): Formula {
  return plainMatrixTime({ ...p, swap: false }, chip, pins, elementTypes[p.type], { M: "rows" });
}

function forEachLogitTile(
  p: Values,
  call: Call,
  finish: (logits: t.Expr, m: t.Expr, n: t.Expr) => void,
): void {
  const { tensors, sizes, attributes } = call;
  t.grid({ to: [sizes.rows, sizes.N], step: [p.tileM, p.tileN], warps: p.warps, attributes }, (m, n) => {
    const [a, b] = [factor(tensors.X, m, true), factor(tensors.W, n, true)];
    finish(multiply({ ...p, swap: false }, { element: elementTypes[p.type], depth: sizes.K, a, b }), m, n);
  });
}

const [MERGED_ROWS, MERGED_TILES, DOT_STEP] = [8, 64, 512];

export const linearCrossEntropyForward = defineOperator({
  name: "linear_cross_entropy_forward",
  summary: "The cross-entropy of each row of X * W^T with its target class.",
  parameters,
  settings,
  signature: (p) => ({ ...factors(p), ...lossSignature(p) }),
  variants,
  cost,
  body(p, call) {
    const { X, W, target, logSumExp } = call.tensors;
    const { rows, N, K } = call.sizes;
    const tiles = N.ceilDiv(p.tileN);
    const tileLogs = t.workspace([tiles, rows], t.f32);
    forEachLogitTile(p, call, (all, m, n) => {
      const logits = t.iota(all.shape, 1, n).lt(N.to(t.i32)).select(all, -Infinity);
      const peak = logits.reduce("max", 1);
      const exponents = logits.fma(Math.LOG2E, peak.mul(-Math.LOG2E).broadcast(1, p.tileN));
      tileLogs
        .at(n.div(p.tileN), m)
        .store(exponents.exp2("afn").reduce("add", 1).log2("afn").fma(Math.LN2, peak));
    });

    // The target's logit is one more dot product here, which is less work than picking it out of a tile.
    reduceLosses(p, call, (losses) =>
      t.grid({ to: [rows], step: [MERGED_ROWS], warps: 4 }, (row) => {
        const shape = [MERGED_TILES, MERGED_ROWS];
        const carry = { peak: t.full([MERGED_ROWS], t.f32, LOWEST_F32), norm: t.zeros([MERGED_ROWS], t.f32) };
        const { peak, norm } = t.loop({ to: tiles, step: MERGED_TILES, carry }, (first, before) => {
          const logs = t
            .iota(shape, 0, first)
            .lt(tiles.to(t.i32))
            .select(tileLogs.at(first, row).load(shape), -Infinity);
          const higher = before.peak.max(logs.reduce("max", 0));
          const added = exp(logs.sub(higher.broadcast(0, MERGED_TILES))).reduce("add", 0);
          return { peak: higher, norm: before.norm.fma(exp(before.peak.sub(higher)), added) };
        });
        const targets = target.at(row).load([MERGED_ROWS]);
        const terms = { dot: t.zeros([MERGED_ROWS, DOT_STEP], t.f32) };
        const { dot } = t.loop({ to: K, step: DOT_STEP, carry: terms }, (k, { dot }) => {
          const weights = W.at(0, k).gather(targets.to(t.i32), DOT_STEP).to(t.f32);
          return { dot: X.at(row, k).load(dot.shape).to(t.f32).fma(weights, dot) };
        });
        const log = peak.add(norm.log());
        logSumExp.at(row).store(log);
        losses.at(row).store(forTargets(log.sub(dot.reduce("add", 1)), targets, N, call.scalars.ignoreIndex));
      }),
    );
  },
});

export const linearCrossEntropyBackward = defineOperator({
  name: "linear_cross_entropy_backward",
  summary:
    "The gradient of some of the logits: W holds those of all `classes` from `firstClass` on. Columns of dLogits " +
    "beyond W's rows get any values.",
  parameters,
  settings,
  signature: (p) => ({
    ...factors(p),
    ...lossGradientSignature(p),
    dLogits: dense(["rows", "paddedN"], elementTypes[p.type]),
    firstClass: t.i32,
    classes: t.i32,
  }),
  variants,
  cost,
  body(p, call) {
    const { target, logSumExp, dLogits } = call.tensors;
    const { firstClass, classes } = call.scalars;
    forEachLogitTile(p, call, (logits, m, n) => {
      const spread = (values: t.Expr): t.Expr => values.broadcast(1, p.tileN);
      const targets = target.at(m).load([p.tileM]);
      const shares = logits
        .fma(Math.LOG2E, spread(logSumExp.at(m).load([p.tileM]).mul(-Math.LOG2E)))
        .exp2("afn");
      const isTarget = t.iota(logits.shape, 1).eq(spread(targets.to(t.i32).sub(firstClass.add(n.to(t.i32)))));
      const gradients = rowGradients(call, m, targets, classes);
      dLogits.at(m, n).store(isTarget.select(shares.sub(1), shares).mul(spread(gradients)));
    });
  },
});
