/** Kernels that are bound by memory. Softmax and RMSNorm keep whole rows in registers, so they read X once. */
import * as t from "../frontend/index.ts";
import {
  count,
  defineKernel,
  elementTypes,
  floatType,
  MATRIX,
  oneOf,
  type ValuesOf,
  warps,
} from "./definition.ts";

const rowParameters = {
  type: floatType,
  width: count(8192, "the length of a row"),
  tileRows: count(0, "rows in a block; 0 chooses from the width", 0),
  warps: count(0, "warps in a block; 0 chooses from the width", 0),
};

const ELEMENTS_PER_WARP = 32 * 32;

/** About 32 elements for each thread, in blocks of 4 to 32 warps. */
function blockShape(p: ValuesOf<typeof rowParameters>): { rows: number; warps: number } {
  const warpsPerRow = 2 ** Math.ceil(Math.log2(p.width / ELEMENTS_PER_WARP));
  const blockWarps = p.warps || Math.min(32, Math.max(4, warpsPerRow));
  return { rows: p.tileRows || Math.max(1, Math.floor(blockWarps / warpsPerRow)), warps: blockWarps };
}

export const softmax = defineKernel({
  name: "softmax",
  summary: "Y = softmax(X) along each row.",
  parameters: rowParameters,
  build(p, name) {
    const { width } = p;
    const { rows, warps } = blockShape(p);
    const matrix = t.memref(["?", width], elementTypes[p.type]);
    return t.kernel(name, { X: matrix, Y: matrix }, ({ X, Y }) => {
      t.grid({ to: [X.shape[0]], step: [rows], warps }, (row) => {
        const x = X.at(row, 0).load([rows, width]).to(t.f32);
        const weights = x.sub(x.reduce("max", 1).broadcast(1, width)).mul(Math.LOG2E).exp2("afn");
        Y.at(row, 0).store(weights.mul(weights.reduce("add", 1).reciprocal().broadcast(1, width)));
      });
    });
  },
});

export const rmsnorm = defineKernel({
  name: "rmsnorm",
  summary: "Y = X / sqrt(mean(X^2) + epsilon) * W along each row.",
  parameters: rowParameters,
  build(p, name) {
    const { width } = p;
    const { rows, warps } = blockShape(p);
    const element = elementTypes[p.type];
    const matrix = t.memref(["?", width], element);
    return t.kernel(
      name,
      { X: matrix, W: t.memref([width], element), Y: matrix, epsilon: t.f32 },
      ({ X, W, Y, epsilon }) => {
        t.grid({ to: [X.shape[0]], step: [rows], warps }, (row) => {
          const x = X.at(row, 0).load([rows, width]).to(t.f32);
          const weights = W.load().to(t.f32).broadcast(0, rows);
          const scale = x
            .mul(x, "contract")
            .reduce("add", 1)
            .fma(1 / width, epsilon)
            .rsqrt();
          Y.at(row, 0).store(x.mul(scale.broadcast(1, width)).mul(weights));
        });
      },
    );
  },
});

export const transpose = defineKernel({
  name: "transpose",
  summary: "B = A^T.",
  parameters: {
    type: oneOf(["bf16", "f16", "f32", "f8E4M3FN", "f8E5M2", "i8", "i32"], "the element type"),
    align: count(16, "the rows of A and B start at multiples of this many bytes"),
    tileM: count(64, "rows of A in a tile"),
    tileN: count(128, "columns of A in a tile"),
    warps: warps(4),
  },
  build({ type, align, tileM, tileN, warps }, name) {
    const element = elementTypes[type];
    const matrix = t.memref(MATRIX, element, { align });
    return t.kernel(name, { A: matrix, B: matrix }, ({ A, B }) => {
      const [M, N] = A.shape;
      t.grid({ to: [N, M], step: [tileN, tileM], warps }, (n, m) => {
        const tile = t.shared([tileM, tileN], element);
        t.copy(A.at(m, n), tile);
        t.transpose(tile, B.at(n, m));
      });
    });
  },
});
