import type * as t from "../../../frontend/index.ts";
import { LOWEST_F32 } from "../../online-softmax.ts";
import { defineOperator } from "../operator.ts";
import type { Part } from "./pieces.ts";
import { plainSums, type RowSums, runOnRows } from "./program.ts";
import { rowCost, rowParameters, rowSettings, rowSignature, rowVariants } from "./variants.ts";

export const exp = (x: t.Expr): t.Expr => x.mul(Math.LOG2E).exp2("afn");

function weights(part: Part, X: t.Buffer, peak: t.Expr): t.Expr {
  return exp(part.masked(part.load(X), -Infinity).sub(part.spread(peak)));
}

/** A row's largest value, and the sum of its exponentials relative to that. */
export function softmaxSums(X: t.Buffer): RowSums<"peak" | "norm"> {
  return {
    empty: { peak: LOWEST_F32, norm: 0 },
    combine(a, b) {
      const peak = a.peak.max(b.peak);
      return { peak, norm: a.norm.fma(exp(a.peak.sub(peak)), b.norm.mul(exp(b.peak.sub(peak)))) };
    },
    of(piece) {
      const peak = piece.reduce("max", (part) => part.masked(part.load(X), -Infinity)).max(LOWEST_F32);
      return { peak, norm: piece.reduce("add", (part) => weights(part, X, peak)) };
    },
  };
}

const forward = { reads: 1, writes: 1, sumsRows: true };

export const softmaxForward = defineOperator({
  name: "softmax_forward",
  summary: "Y = softmax(X) along each row.",
  parameters: rowParameters,
  settings: rowSettings,
  signature(p) {
    const { sizes, matrix } = rowSignature(p);
    return { ...sizes, X: matrix, Y: matrix };
  },
  variants: (p, chip) => rowVariants(p, chip, forward),
  cost: (p, chip) => rowCost(p, chip, forward),
  body(p, call) {
    const { X, Y } = call.tensors;
    runOnRows(p, call, {
      sums: softmaxSums(X),
      finish(piece, { peak, norm }, own) {
        // The weights relative to the piece's own peak are still in registers.
        const scale = own.peak === peak ? norm.reciprocal() : exp(own.peak.sub(peak)).div(norm);
        for (const part of piece.parts) part.store(Y, weights(part, X, own.peak).mul(part.spread(scale)));
      },
    });
  },
});

const backward = { reads: 2, writes: 1, sumsRows: true };

export const softmaxBackward = defineOperator({
  name: "softmax_backward",
  summary: "dX from softmax's result Y and its gradient dY.",
  parameters: rowParameters,
  settings: rowSettings,
  signature(p) {
    const { sizes, matrix } = rowSignature(p);
    return { ...sizes, Y: matrix, dY: matrix, dX: matrix };
  },
  variants: (p, chip) => rowVariants(p, chip, backward),
  cost: (p, chip) => rowCost(p, chip, backward),
  body(p, call) {
    const { Y, dY, dX } = call.tensors;
    runOnRows(p, call, {
      sums: plainSums({ dot: (part) => part.load(Y).mul(part.load(dY), "contract") }),
      finish(piece, { dot }) {
        for (const part of piece.parts) part.store(dX, part.load(dY).sub(part.spread(dot)).mul(part.load(Y)));
      },
    });
  },
});
