import * as t from "../../../frontend/index.ts";
import { flag } from "../../definition.ts";
import { defineOperator } from "../operator.ts";
import {
  forTargets,
  lossGradientSignature,
  lossParameters,
  lossSignature,
  reduceLosses,
  rowGradients,
} from "./losses.ts";
import { type RowSums, runOnRows } from "./program.ts";
import { exp, softmaxSums } from "./softmax.ts";
import { rowCost, rowParameters, rowSettings, rowSignature, rowVariants } from "./variants.ts";

const parameters = {
  ...rowParameters,
  ...lossParameters,
  smoothed: flag(false, "the share `smoothing` of each target is spread over all classes"),
};

function smoothedSums(X: t.Buffer): RowSums<"peak" | "norm" | "total"> {
  const plain = softmaxSums(X);
  return {
    empty: { ...plain.empty, total: 0 },
    of: (piece) => ({ ...plain.of(piece), total: piece.reduce("add", (part) => part.load(X)) }),
    combine: (a, b) => ({ ...plain.combine(a, b), total: a.total.add(b.total) }),
  };
}

const forward = { reads: 1, writes: 0, sumsRows: true };

export const crossEntropyForward = defineOperator({
  name: "cross_entropy_forward",
  summary: "The cross-entropy of each row of logits X with its target class.",
  parameters,
  settings: rowSettings,
  signature(p) {
    const { sizes, matrix } = rowSignature(p);
    return { ...sizes, X: matrix, ...lossSignature(p), smoothing: p.smoothed && t.f32 };
  },
  variants: (p, chip) => rowVariants(p, chip, forward),
  cost: (p, chip) => rowCost(p, chip, forward),
  body(p, call) {
    const { X, target, logSumExp } = call.tensors;
    const { ignoreIndex, smoothing } = call.scalars;
    const { width } = call.sizes;
    reduceLosses(p, call, (losses) =>
      runOnRows<string>(p, call, {
        sums: p.smoothed ? smoothedSums(X) : softmaxSums(X),
        finishRows(piece, { peak, norm, total }) {
          const targets = piece.load(target);
          const inRow = (column: t.Expr): t.Region =>
            p.flat ? X.at(piece.row.fma(width, column)) : X.at(piece.row, column);
          const picked =
            piece.rows === 1
              ? inRow(targets.to(t.index)).get()
              : X.indexed(t.iota([piece.rows], 0, piece.row), targets.to(t.i32)).load();
          let logit = picked.to(t.f32);
          if (p.smoothed)
            logit = total.div(width.to(t.f32)).fma(smoothing, logit.mul(smoothing.neg().add(1)));
          const log = norm.log();
          piece.store(logSumExp, peak.add(log));
          piece.store(losses, forTargets(peak.sub(logit).add(log), targets, width, ignoreIndex));
        },
      }),
    );
  },
});

const backward = { reads: 1, writes: 1, sumsRows: false };

export const crossEntropyBackward = defineOperator({
  name: "cross_entropy_backward",
  summary: "The gradient of cross_entropy_forward's logits.",
  parameters,
  settings: rowSettings,
  signature(p) {
    const { sizes, matrix } = rowSignature(p);
    return { ...sizes, X: matrix, ...lossGradientSignature(p), dX: matrix, smoothing: p.smoothed && t.f32 };
  },
  variants: (p, chip) => rowVariants(p, chip, backward),
  cost: (p, chip) => rowCost(p, chip, backward),
  body(p, call) {
    const { X, target, logSumExp, dX } = call.tensors;
    const { smoothing } = call.scalars;
    const { width } = call.sizes;
    runOnRows(p, call, {
      finish(piece) {
        const targets = piece.load(target);
        const gradients = rowGradients(call, piece.row, targets, width);
        const logs = piece.load(logSumExp);
        for (const part of piece.parts) {
          let excess = exp(part.load(X).sub(part.spread(logs)));
          if (p.smoothed) excess = excess.sub(smoothing.div(width.to(t.f32)));
          const atTarget = excess.sub(p.smoothed ? smoothing.neg().add(1) : 1);
          excess = part
            .columns()
            .eq(part.spread(targets.to(t.i32)))
            .select(atTarget, excess);
          part.store(dX, excess.mul(part.spread(gradients)));
        }
      },
    });
  },
});
