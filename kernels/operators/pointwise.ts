/** SwiGLU and rotary position embeddings. */
import * as t from "../../frontend/index.ts";
import { ceilDiv, type Formula, product } from "../cost/formula.ts";
import type { Chip } from "../cost/model.ts";
import { align, count, elementTypes, flag, floatType, oneOf, type ValuesOf, warps } from "../definition.ts";
import { defineOperator, type Operator } from "./operator.ts";
import { strided } from "./signature.ts";

export const sigmoid = (x: t.Expr): t.Expr => x.mul(-Math.LOG2E).exp2("afn").add(1).reciprocal("arcp", "afn");

const gateParameters = { type: floatType, align };
const gateSettings = {
  tileRows: count(8, "rows in a CTA"),
  tileColumns: count(256, "columns in a CTA"),
  warps: warps(4),
};

function gateCost(p: ValuesOf<typeof gateSettings>, chip: Chip, bytes: number): Formula {
  return chip.time({
    ctas: product(ceilDiv("rows", p.tileRows), ceilDiv("width", p.tileColumns)),
    cycles: chip.transferCycles(p.tileRows * p.tileColumns * bytes),
    dramBytes: product("rows", "width", bytes),
  });
}

/** An operator that computes matrices from the same elements of others. */
function elementwise<I extends string, O extends string>(
  name: string,
  summary: string,
  [inputs, outputs]: readonly [readonly I[], readonly O[]],
  compute: (values: t.State<I>) => t.State<O>,
): Operator {
  return defineOperator({
    name,
    summary,
    parameters: gateParameters,
    settings: gateSettings,
    signature: (p) =>
      Object.fromEntries(
        [...inputs, ...outputs].map((key) => [
          key,
          strided(["rows", "width"], elementTypes[p.type], p.align),
        ]),
      ),
    variants: () => [{}],
    cost: (p, chip) => gateCost(p, chip, ((inputs.length + outputs.length) * elementTypes[p.type].width) / 8),
    body(p, { tensors, sizes, attributes }) {
      const shape = [p.tileRows, p.tileColumns];
      t.grid(
        { to: [sizes.width, sizes.rows], step: shape.toReversed(), warps: p.warps, attributes },
        (column, row) => {
          const loaded = inputs.map((key) => [key, tensors[key].at(row, column).load(shape).to(t.f32)]);
          const results = compute(Object.fromEntries(loaded));
          for (const key of outputs) tensors[key].at(row, column).store(results[key]);
        },
      );
    },
  });
}

export const swigluForward = elementwise(
  "swiglu_forward",
  "Y = silu(gate) * up.",
  [["gate", "up"], ["Y"]],
  ({ gate, up }) => ({ Y: gate.mul(sigmoid(gate)).mul(up) }),
);

export const swigluBackward = elementwise(
  "swiglu_backward",
  "The gradients of swiglu_forward's inputs.",
  [
    ["gate", "up", "dY"],
    ["dGate", "dUp"],
  ],
  ({ gate, up, dY }) => {
    const open = sigmoid(gate);
    const silu = gate.mul(open);
    return { dGate: silu.fma(open.neg().add(1), open).mul(up).mul(dY), dUp: silu.mul(dY) };
  },
);

export const rope = defineOperator({
  name: "rope",
  summary:
    "Rotates pairs of each head's elements. X and Y are [batch, heads, length, dim], and cos and sin are " +
    "[batch, length, dim / 2], where the batch may have the stride 0.",
  parameters: {
    type: floatType,
    tableType: oneOf(["f32", "bf16", "f16"], "the type of cos and sin"),
    dim: count(128, "the extent of a head", 2),
    interleaved: flag(false, "pairs are neighbours, and not one element of each half"),
    inverse: flag(false, "rotate backwards, which gives the gradient"),
    align,
  },
  settings: {
    tileHeads: count(8, "heads in a CTA"),
    tileTokens: count(4, "positions in a CTA"),
    warps: warps(4),
  },
  check: ({ dim }) => (dim % 2 === 0 ? undefined : `dim (${dim}) must be even`),
  signature(p) {
    const heads = strided(["batch", "heads", "length", p.dim], elementTypes[p.type], p.align);
    const table = strided(["batch", "length", p.dim / 2], elementTypes[p.tableType], p.align);
    return { X: heads, cos: table, sin: table, Y: heads };
  },
  variants: () => [{}],
  cost: () => 0,
  body(p, { tensors: { X, cos, sin, Y }, sizes: { batch, heads, length }, attributes }) {
    const half = p.dim / 2;
    const shape = [p.tileHeads, p.tileTokens, half];
    t.grid(
      { to: [heads, length, batch], step: [p.tileHeads, p.tileTokens, 1], warps: p.warps, attributes },
      (h, l, b) => {
        const [c, s] = [cos, sin].map((table) =>
          table.at(b, l, 0).load([p.tileTokens, half]).to(t.f32).broadcast(0, p.tileHeads),
        );
        const turn = p.inverse ? s.neg() : s;
        const rotate = ([x, y]: t.Expr[]): t.Expr[] => [x.fma(c, y.mul(turn).neg()), y.fma(c, x.mul(turn))];
        if (p.interleaved) {
          const whole = [p.tileHeads, p.tileTokens, p.dim];
          const pairs = X.at(b, h, l, 0)
            .load(whole)
            .to(t.f32)
            .reshape([...shape, 2]);
          const rotated = rotate(
            [0, 1].map((side) => pairs.slice([0, 0, 0, side], [...shape, 1]).reshape(shape)),
          );
          Y.at(b, h, l, 0).store(
            t
              .concat(
                rotated.map((side) => side.reshape([...shape, 1])),
                3,
              )
              .reshape(whole),
          );
        } else {
          const rotated = rotate([0, half].map((column) => X.at(b, h, l, column).load(shape).to(t.f32)));
          for (const [side, tile] of rotated.entries()) Y.at(b, h, l, side * half).store(tile);
        }
      },
    );
  },
});
