/** A convolution as one GEMM, whose depth runs over the filter's taps and the channels. Channels come last. */
import * as t from "../../frontend/index.ts";
import { atMost, ceilDiv, max, NEVER, product, sum } from "../cost/formula.ts";
import { overlapped } from "../cost/model.ts";
import { align, count, elementTypes, flag, floatType, oneOf, stages, warps } from "../definition.ts";
import { matrixTime } from "./matrix-cost.ts";
import { defineOperator } from "./operator.ts";
import { demand, dense } from "./signature.ts";

export const conv2d = defineOperator({
  name: "conv2d",
  summary:
    "X is [batch, height, width, channels], and `pixels` is X again, as a matrix. W is " +
    "[filters, tapsDown, tapsAcross, channels], and Y is [batch, rows, columns, filters]. Y's shape and the padding before the image decide the padding after it.",
  parameters: {
    type: floatType,
    bias: flag(false, "add a value for each filter"),
    precision: oneOf(["default", "tf32"], "tf32: f32 inputs are rounded, and go to the tensor cores"),
    align: { ...align, summary: "the pixels of Y start at multiples of this many bytes" },
  },
  settings: {
    tileRows: count(8, "rows of Y in a tile"),
    tileColumns: count(16, "columns of Y in a tile"),
    tileN: count(128, "filters in a tile"),
    tileK: count(64, "channels in a step"),
    warps: warps(8),
    stages,
    gather: flag(false, "threads fetch the pixels, which any stride needs; TMA fetches only neighbours"),
  },
  signature(p) {
    const element = elementTypes[p.type];
    return {
      X: dense(["batch", "height", "width", "channels"], element),
      pixels: dense(["pixels", "channels"], element),
      W: dense(["filters", "tapsDown", "tapsAcross", "channels"], element),
      Y: dense(["batch", "rows", "columns", "filters"], element, p.align),
      bias: p.bias && dense(["filters"], element),
      strideDown: t.index,
      strideAcross: t.index,
      padTop: t.index,
      padLeft: t.index,
      dilationDown: t.index,
      dilationAcross: t.index,
    };
  },

  variants(p) {
    const tileK = p.type === "f32" ? 32 : 64;
    const small = { tileColumns: 8, tileN: 64, warps: 4 };
    const tilings = [
      { tileK },
      { tileK, tileColumns: 8, warps: 4 },
      { ...small, tileK },
      { ...small, tileK: tileK / 4 },
    ];
    return [...tilings, ...tilings.map((tiling) => ({ ...tiling, gather: true }))];
  },

  cost(p, chip) {
    const [pixels, bytes] = [p.tileRows * p.tileColumns, elementTypes[p.type].width / 8];
    const taps = product("tapsDown", "tapsAcross");
    // A gather's address arithmetic, at some instructions for each 16 bytes.
    const gathering = p.gather ? (pixels * p.tileK * bytes) / 16 / 4 : 0;
    const cycles = overlapped(chip.mmaCycles([{ m: pixels, n: p.tileN, k: p.tileK, bytes }]), gathering);
    const time = matrixTime(
      { ...p, tileM: pixels },
      chip,
      { multicast: 1 },
      {
        M: product("batch", ceilDiv("rows", p.tileRows), ceilDiv("columns", p.tileColumns), pixels),
        N: "filters",
        K: product(taps, ceilDiv("channels", p.tileK), p.tileK),
        bytes: [bytes, bytes, bytes],
        dramBytes: product(
          bytes,
          sum(
            product("batch", "rows", "columns", sum("channels", "filters")),
            product(taps, "channels", "filters"),
          ),
        ),
        cycles,
        step: p.tileK,
      },
    );
    return p.gather ? time : atMost(max("strideDown", "strideAcross"), 1, time, NEVER);
  },

  body(p, { tensors: { X, pixels: pixelRows, W, Y, bias }, sizes: s, attributes }) {
    const { tileRows, tileColumns, tileN, tileK } = p;
    const element = elementTypes[p.type];
    const pixels = tileRows * tileColumns;
    const precision = p.precision === "tf32" ? p.precision : undefined;
    if (!p.gather)
      demand(s.strideDown.eq(1).and(s.strideAcross.eq(1)), "without gather, both strides must be 1");
    demand(
      s.batch.mul(s.height).mul(s.width).eq(s.pixels),
      "argument 'pixels' must have a row for each pixel of 'X'",
    );
    const stepsPerTap = s.channels.ceilDiv(tileK).max(1);
    const steps = stepsPerTap.mul(s.tapsDown).mul(s.tapsAcross);
    const grid = { to: [s.filters, s.columns, s.rows, s.batch], step: [tileN, tileColumns, tileRows, 1] };

    t.grid({ ...grid, warps: p.warps, attributes }, (n, column, row, image) => {
      const filters = t.shared([tileN, tileK], element);
      const carry = { sum: t.zeros([pixels, tileN], t.f32) };
      const { sum } = t.loop({ to: steps, stages: p.stages, carry }, (step, { sum }) => {
        const [tap, channel] = [step.div(stepsPerTap), step.rem(stepsPerTap).mul(tileK)];
        const [down, across] = [tap.div(s.tapsAcross), tap.rem(s.tapsAcross)];
        t.copy(W.at(n, down, across, channel).sized(tileN, 1, 1, tileK), filters);
        const top = row.fma(s.strideDown, down.mul(s.dilationDown).sub(s.padTop));
        const left = column.fma(s.strideAcross, across.mul(s.dilationAcross).sub(s.padLeft));
        const gathered = (): t.Expr => {
          const pixel = t.iota([pixels], 0);
          const y = pixel.div(tileColumns).fma(s.strideDown.to(t.i32), top.to(t.i32));
          const x = pixel.rem(tileColumns).fma(s.strideAcross.to(t.i32), left.to(t.i32));
          const [height, width] = [s.height.to(t.i32), s.width.to(t.i32)];
          const isInside = y.unsigned("lt", height).and(x.unsigned("lt", width));
          const position = y.add(image.to(t.i32).mul(height)).fma(width, x);
          return pixelRows.at(0, channel).gather(isInside.select(position, -1), tileK);
        };
        const patch = p.gather
          ? gathered()
          : X.at(image, top, left, channel).load([tileRows, tileColumns, tileK]).reshape([pixels, tileK]);
        return { sum: t.gemm(patch, filters, sum, { transposeB: true, precision }) };
      });
      const shifted = p.bias ? sum.add(bias.at(n).load([tileN]).to(t.f32).broadcast(0, pixels)) : sum;
      Y.at(image, row, column, n).store(shifted.reshape([tileRows, tileColumns, tileN]));
    });
  },
});
