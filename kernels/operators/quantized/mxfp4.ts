/** The Open Compute Project's MXFP4: two f4E2M1FN in a byte, low half first, and a power of two for each 32 of a row. */

import * as t from "../../../frontend/index.ts";
import { elementTypes, flag, floatType } from "../../definition.ts";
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

const BLOCK = 32;
const FRACTION_BITS = 23;
/** That of the largest f4E2M1FN, 6. */
const LARGEST_EXPONENT = 2;
const NAN_SCALE = 255;

function demandWholeBlocks({ sizes: { K, bytes, blocks } }: Arguments): void {
  demand(
    bytes.mul(2).eq(K).and(blocks.mul(BLOCK).eq(K)),
    "the rows of 'W' must have 16 bytes for each of their scales",
  );
}

export const quantizeMxfp4 = defineOperator({
  name: "quantize_mxfp4",
  summary: "W * scales is X, rounded. A block with a value that is not finite gets the scale NaN.",
  parameters: { type: floatType },
  settings: {},
  signature: (p) => ({
    X: strided(["N", "K"], elementTypes[p.type]),
    W: dense(["N", "bytes"], t.i8),
    scales: strided(["N", "blocks"], t.f8E8M0FNU, 1),
  }),
  variants: () => [{}],
  cost: () => 0,
  body(_, call) {
    const { X, W, scales } = call.tensors;
    const [rows, blocks] = [8, 8];
    const columns = blocks * BLOCK;
    demandWholeBlocks(call);
    t.grid({ to: [call.sizes.K.ceilDiv(columns), call.sizes.N], step: [1, rows], warps: 4 }, (step, n) => {
      const x = X.at(n, step.mul(columns)).load([rows, columns]).to(t.f32).reshape([rows, blocks, BLOCK]);
      const highest = x.bitcast(t.i32).shr(FRACTION_BITS).and(0xff).reduce("max", 2);
      const exponent = highest.sub(LARGEST_EXPONENT).max(0);
      const inverse = exponent
        .neg()
        .add(2 * 127)
        .shl(FRACTION_BITS)
        .bitcast(t.f32);
      const values = x.mul(inverse.broadcast(2, BLOCK)).reshape([rows, columns]).to(t.f4E2M1FN);
      W.at(n, step.mul(columns / 2)).store(values.bitcast(t.i8));
      const bits = highest.eq(NAN_SCALE).select(NAN_SCALE, exponent);
      scales.at(n, step.mul(blocks)).store(bits.to(t.i8).bitcast(t.f8E8M0FNU));
    });
  },
});

export const linearMxfp4 = defineOperator({
  name: "linear_mxfp4",
  summary: "C = A * (W * scales)^T + bias.",
  parameters: { ...linearParameters, quantized: flag(false, "A is MXFP4 too, with the scales scaleA") },
  settings: nibbleSettings,
  check: checkStep,
  signature: (p) => ({
    A: p.quantized ? strided(["M", "bytes"], t.i8) : strided(["M", "columns"], elementTypes[p.type]),
    W: strided(["N", "bytes"], t.i8),
    ...linearResults(p),
    scales: strided(["N", "blocks"], t.f8E8M0FNU, 4),
    scaleA: p.quantized && strided(["M", "blocks"], t.f8E8M0FNU, 4),
    K: t.index,
  }),
  // Blackwell's tensor cores take the scales of 128 rows at a time.
  variants: (p, chip) =>
    p.quantized ? [{ tileM: 128, tileK: chip.has("tcgen05") ? 256 : 128 }] : nibbleVariants(chip, false),
  cost: (p, chip, pins) => nibbleTime(p, chip, pins, 4),
  body(p, call) {
    const { A, W, scales, scaleA } = call.tensors;
    const { tileM, tileN, tileK } = p;
    demandWholeBlocks(call);
    if (!p.quantized) demand(call.sizes.columns.eq(call.sizes.K), "argument 'A' must have 'K' columns");
    transposedProduct(p, call, (total, { m, n, step }) => {
      function copied(matrix: t.Buffer, row: t.Expr, shape: readonly number[]): t.Buffer {
        const tile = t.shared(shape, matrix.element);
        t.copy(matrix.at(row, step.mul(shape[1])), tile);
        return tile;
      }
      const scalesOf = (matrix: t.Buffer, row: t.Expr, rows: number): t.Expr =>
        matrix.at(row, step.mul(tileK / BLOCK)).load([rows, tileK / BLOCK]);
      const [w, a] = [
        copied(W, n, [tileN, tileK / 2]),
        copied(A, m, [tileM, p.quantized ? tileK / 2 : tileK]),
      ];
      const both = p.quantized ? { packedB: true, scaleB: scalesOf(scaleA, m, tileM) } : {};
      return t.gemm(w, a, total, {
        transposeB: true,
        packedA: true,
        scaleA: scalesOf(scales, n, tileN),
        ...both,
      });
    });
  },
});
