/** Kernels that are bound by memory. Softmax and RMSNorm read X once if a row fits in registers, and else twice. */
import * as t from "../frontend/index.ts";
import {
  align,
  aligned,
  count,
  defineKernel,
  elementTypes,
  floatType,
  MATRIX,
  oneOf,
  type ValuesOf,
  warps,
} from "./definition.ts";
import { LOWEST_F32 } from "./online-softmax.ts";

const rowParameters = {
  type: floatType,
  width: count(8192, "the length of a row"),
  tileRows: count(0, "rows in a block; 0 chooses from the width", 0),
  warps: count(0, "warps in a block; 0 chooses from the width", 0),
};

const ELEMENTS_PER_WARP = 32 * 32;

const WIDEST_IN_REGISTERS = 32 * ELEMENTS_PER_WARP;
const PIECE_OF_WIDE_ROW = 8 * ELEMENTS_PER_WARP;

/** A tile of `rows` x `piece`: about 32 elements for each thread, in blocks of 4 to 32 warps. */
function blockShape(p: ValuesOf<typeof rowParameters>): { rows: number; piece: number; warps: number } {
  const piece = p.width <= WIDEST_IN_REGISTERS ? p.width : PIECE_OF_WIDE_ROW;
  const warpsPerRow = 2 ** Math.ceil(Math.log2(piece / ELEMENTS_PER_WARP));
  const blockWarps = p.warps || Math.max(4, warpsPerRow);
  return { rows: p.tileRows || Math.max(1, Math.floor(blockWarps / warpsPerRow)), piece, warps: blockWarps };
}

export const softmax = defineKernel({
  name: "softmax",
  summary: "Y = softmax(X) along each row.",
  parameters: rowParameters,
  build(p, name) {
    const { width } = p;
    const { rows, piece, warps } = blockShape(p);
    const matrix = t.memref(["?", width], elementTypes[p.type]);
    const spread = (column: t.Expr): t.Expr => column.broadcast(1, piece);
    const exp = (x: t.Expr): t.Expr => x.mul(Math.LOG2E).exp2("afn");
    return t.kernel(name, { X: matrix, Y: matrix }, ({ X, Y }) => {
      t.grid({ to: [X.shape[0]], step: [rows], warps }, (row) => {
        const load = (column: t.IndexLike): t.Expr => X.at(row, column).load([rows, piece]).to(t.f32);
        if (piece === width) {
          const x = load(0);
          const weights = exp(x.sub(spread(x.reduce("max", 1))));
          Y.at(row, 0).store(weights.mul(spread(weights.reduce("add", 1).reciprocal())));
          return;
        }
        const pieces = { to: width, step: piece };
        const carry = { peak: t.full([rows], t.f32, LOWEST_F32), norm: t.zeros([rows], t.f32) };
        const { peak, norm } = t.loop({ ...pieces, carry }, (column, before) => {
          const x = t.iota([rows, piece], 1, column).lt(width).select(load(column), -Infinity);
          const higher = before.peak.max(x.reduce("max", 1));
          const added = exp(x.sub(spread(higher))).reduce("add", 1);
          return { peak: higher, norm: before.norm.fma(exp(before.peak.sub(higher)), added) };
        });
        const scale = norm.reciprocal();
        t.loop(pieces, (column) =>
          Y.at(row, column).store(exp(load(column).sub(spread(peak))).mul(spread(scale))),
        );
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
    const { rows, piece, warps } = blockShape(p);
    const element = elementTypes[p.type];
    const matrix = t.memref(["?", width], element);
    const signature = { X: matrix, W: t.memref([width], element), Y: matrix, epsilon: t.f32 };
    return t.kernel(name, signature, ({ X, W, Y, epsilon }) => {
      t.grid({ to: [X.shape[0]], step: [rows], warps }, (row) => {
        const load = (column: t.IndexLike): t.Expr => X.at(row, column).load([rows, piece]).to(t.f32);
        const weightsAt = (column: t.IndexLike): t.Expr =>
          W.at(column).load([piece]).to(t.f32).broadcast(0, rows);
        const scaleOf = (squares: t.Expr): t.Expr =>
          squares
            .reduce("add", 1)
            .fma(1 / width, epsilon)
            .rsqrt()
            .broadcast(1, piece);
        if (piece === width) {
          const [x, weights] = [load(0), weightsAt(0)];
          Y.at(row, 0).store(x.mul(scaleOf(x.mul(x, "contract"))).mul(weights));
          return;
        }
        const pieces = { to: width, step: piece };
        const { squares } = t.loop(
          { ...pieces, carry: { squares: t.zeros([rows, piece], t.f32) } },
          (column, before) => {
            const x = load(column);
            return { squares: x.fma(x, before.squares) };
          },
        );
        const scale = scaleOf(squares);
        t.loop(pieces, (column) => Y.at(row, column).store(load(column).mul(scale).mul(weightsAt(column))));
      });
    });
  },
});

export const transpose = defineKernel({
  name: "transpose",
  summary: "B = A^T.",
  parameters: {
    type: oneOf(["bf16", "f16", "f32", "f8E4M3FN", "f8E5M2", "i8", "i32"], "the element type"),
    align,
    tileM: count(128, "rows of A in a tile"),
    tileN: count(128, "columns of A in a tile"),
    warps: warps(8),
  },
  build({ type, align, tileM, tileN, warps }, name) {
    const element = elementTypes[type];
    const matrix = aligned(MATRIX, element, align);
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
