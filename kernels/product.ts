/** The main loop that the GEMM kernels share. */
import * as t from "../frontend/index.ts";
import { count, type Parameter, stages, warps } from "./definition.ts";

export interface Tiling {
  readonly tileM: number;
  readonly tileN: number;
  readonly tileK: number;
  readonly warps: number;
  readonly stages: number;
}

export function tiling(m: number, n: number, blockWarps: number): Record<keyof Tiling, Parameter<number>> {
  return {
    tileM: count(m, "rows of C in a tile"),
    tileN: count(n, "columns of C in a tile"),
    tileK: count(0, "the step along K; 0 means 128 bytes", 0),
    warps: warps(blockWarps),
    stages,
  };
}

/** One row of a tile then fills the widest swizzle. */
export function stepAlongK({ tileK }: Tiling, element: t.Type & { readonly width: number }): number {
  return tileK || (128 * 8) / element.width;
}

export interface MmaProblem {
  readonly element: t.Type & { readonly width: number };
  readonly from?: t.IndexLike;
  readonly to: t.IndexLike;
  /** The corners of the tiles of A (MxK) and B (NxK) at one step. */
  a(k: t.Expr): t.Region;
  b(k: t.Expr): t.Region;
  readonly precision?: t.GemmOptions["precision"];
}

/** One tile of A * B^T, summed in 32 bits. */
export function tileProduct(tiles: Tiling, product: MmaProblem): t.Expr {
  const { tileM, tileN } = tiles;
  const { element, from, to, precision } = product;
  const step = stepAlongK(tiles, element);
  const a = t.shared([tileM, step], element);
  const b = t.shared([tileN, step], element);
  const carry = { sum: t.zeros([tileM, tileN], element === t.i8 ? t.i32 : t.f32) };
  return t.loop({ from, to, step, stages: tiles.stages, carry }, (k, { sum }) => {
    t.copy(product.a(k), a);
    t.copy(product.b(k), b);
    return { sum: t.gemm(a, b, sum, { transposeB: true, precision }) };
  }).sum;
}
