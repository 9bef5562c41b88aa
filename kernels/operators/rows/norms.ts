/** LayerNorm, and RMSNorm, which is the same without the mean. */
import * as t from "../../../frontend/index.ts";
import { elementTypes, flag, oneOf, type ValuesOf } from "../../definition.ts";
import { defineOperator } from "../operator.ts";
import { dense, type TensorArgument } from "../signature.ts";
import type { Part, Piece } from "./pieces.ts";
import { plainSums, type RowSums, runOnRows } from "./program.ts";
import {
  type RowTraffic,
  rowCost,
  rowParameters,
  rowSettings,
  rowSignature,
  rowVariants,
} from "./variants.ts";

const parameters = {
  ...rowParameters,
  centered: flag(false, "subtract each row's mean, as LayerNorm does"),
  weight: flag(true, "multiply by a value for each column"),
  bias: flag(false, "add a value for each column"),
  weightType: oneOf(["same", "bf16", "f16", "f32"], "the type of the weight and the bias"),
};

function vectorOf(p: ValuesOf<typeof parameters>): TensorArgument {
  return dense(["width"], elementTypes[p.weightType === "same" ? p.type : p.weightType]);
}

const perRow = dense(["rows"], t.f32);

/** Squares are taken about each piece's mean, so that a large mean does not swamp the variance. */
function centeredSums(X: t.Buffer): RowSums<"count" | "mean" | "squares"> {
  return {
    empty: { count: 0, mean: 0, squares: 0 },
    of(piece) {
      const count = piece.columnCount();
      const mean = piece.reduce("add", (part) => part.load(X)).div(count.max(1));
      const squares = piece.reduce("add", (part) => {
        const deviation = part.masked(part.load(X).sub(part.spread(mean)), 0);
        return deviation.mul(deviation, "contract");
      });
      return { count, mean, squares };
    },
    combine(a, b) {
      const count = a.count.add(b.count);
      const [gap, share] = [b.mean.sub(a.mean), b.count.div(count.max(1))];
      const squares = gap.mul(share).fma(gap.mul(a.count), a.squares.add(b.squares));
      return { count, mean: gap.fma(share, a.mean), squares };
    },
  };
}

function forward({ weight, bias }: ValuesOf<typeof parameters>): RowTraffic {
  return { reads: 1, writes: 1, sumsRows: true, vectors: Number(weight) + Number(bias) };
}

export const normForward = defineOperator({
  name: "norm_forward",
  summary:
    "Y = (X - mean) * rstd * weight + bias along each row. It keeps mean and rstd for the backward pass.",
  parameters,
  settings: rowSettings,
  signature(p) {
    const { sizes, matrix } = rowSignature(p);
    const vectors = { weight: p.weight && vectorOf(p), bias: p.bias && vectorOf(p) };
    return {
      ...sizes,
      X: matrix,
      ...vectors,
      Y: matrix,
      mean: p.centered && perRow,
      rstd: perRow,
      epsilon: t.f32,
    };
  },
  variants: (p, chip) => rowVariants(p, chip, forward(p)),
  cost: (p, chip) => rowCost(p, chip, forward(p)),
  body(p, call) {
    const { X, weight, bias, Y, mean, rstd } = call.tensors;
    const share = call.sizes.width.to(t.f32).reciprocal();
    const scaleOf = ({ squares }: t.State<string>): t.Expr =>
      squares.fma(share, call.scalars.epsilon).rsqrt();
    const squares = plainSums({ squares: (part) => part.load(X).mul(part.load(X), "contract") });
    runOnRows<string>(p, call, {
      matrices: [X],
      vectors: [weight, bias].filter(Boolean),
      sums: p.centered ? centeredSums(X) : squares,
      finishRows(piece, sums) {
        if (p.centered) piece.store(mean, sums.mean);
        piece.store(rstd, scaleOf(sums));
      },
      finish(piece, sums) {
        for (const part of piece.parts) {
          let y = p.centered ? part.load(X).sub(part.spread(sums.mean)) : part.load(X);
          y = y.mul(part.spread(scaleOf(sums)));
          if (p.weight) y = y.mul(part.vector(weight), "contract");
          part.store(Y, p.bias ? y.add(part.vector(bias), "contract") : y);
        }
      },
    });
  },
});

function backward({ weight, bias }: ValuesOf<typeof parameters>): RowTraffic {
  return {
    reads: 2,
    writes: 1,
    sumsRows: true,
    vectors: Number(weight),
    columnSums: Number(weight) + Number(bias),
  };
}

export const normBackward = defineOperator({
  name: "norm_backward",
  summary: "The gradients of norm_forward's X, weight and bias. Every run gives the same bits.",
  parameters,
  settings: rowSettings,
  signature(p) {
    const { sizes, matrix } = rowSignature(p);
    const inputs = {
      X: matrix,
      dY: matrix,
      weight: p.weight && vectorOf(p),
      mean: p.centered && perRow,
      rstd: perRow,
    };
    return {
      ...sizes,
      ...inputs,
      dX: matrix,
      dWeight: p.weight && vectorOf(p),
      dBias: p.bias && vectorOf(p),
    };
  },
  variants: (p, chip) => rowVariants(p, chip, backward(p)),
  cost: (p, chip) => rowCost(p, chip, backward(p)),
  body(p, call) {
    const { X, dY, weight, mean, rstd, dX, dWeight, dBias } = call.tensors;
    const share = call.sizes.width.to(t.f32).reciprocal();
    function normalized(part: Part, piece: Piece): t.Expr {
      const x = p.centered ? part.load(X).sub(part.spread(piece.load(mean))) : part.load(X);
      return x.mul(part.spread(piece.load(rstd)));
    }
    const gradient = (part: Part): t.Expr =>
      p.weight ? part.load(dY).mul(part.vector(weight)) : part.load(dY);
    const dot = (part: Part, piece: Piece): t.Expr => gradient(part).mul(normalized(part, piece), "contract");
    const weightSum = {
      vector: dWeight,
      of: (part: Part, piece: Piece) => part.load(dY).mul(normalized(part, piece), "contract"),
    };
    runOnRows<string>(p, call, {
      matrices: [X, dY],
      vectors: p.weight ? [weight] : [],
      sums: p.centered ? plainSums({ dot, total: gradient }) : plainSums({ dot }),
      finish(piece, sums) {
        for (const part of piece.parts) {
          let dx = normalized(part, piece).fma(part.spread(sums.dot.mul(share).neg()), gradient(part));
          if (p.centered) dx = dx.sub(part.spread(sums.total.mul(share)));
          part.store(dX, dx.mul(part.spread(piece.load(rstd))));
        }
      },
      columnSums: [
        ...(p.weight ? [weightSum] : []),
        ...(p.bias ? [{ vector: dBias, of: (part: Part) => part.load(dY) }] : []),
      ],
    });
  },
});

export const columnSum = defineOperator({
  name: "column_sum",
  summary: "The sum of X's rows, which is the gradient of a bias. Every run gives the same bits.",
  parameters: rowParameters,
  settings: {},
  signature(p) {
    const { sizes, matrix } = rowSignature(p);
    return { ...sizes, X: matrix, total: dense(["width"], elementTypes[p.type]) };
  },
  variants: () => [{}],
  cost: () => 0,
  body(p, call) {
    const { X, total } = call.tensors;
    const layout = { ...p, tileRows: 1, tileColumns: 1, warps: 4, ctasPerSm: 0, split: "grids" } as const;
    runOnRows(layout, call, { columnSums: [{ vector: total, of: (part) => part.load(X) }] });
  },
});
