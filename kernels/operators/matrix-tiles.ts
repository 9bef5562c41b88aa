/** The main loop of the operators that multiply matrices, and its variants. */
import * as t from "../../frontend/index.ts";
import type { Chip } from "../cost/model.ts";
import { flag, type ValuesOf } from "../definition.ts";
import { stepAlongK, tiling } from "../product.ts";
import type { Offer, Pins } from "./operator.ts";
import type { Element } from "./signature.ts";

export const matrixSettings = {
  ...tiling(128, 256, 8),
  swap: flag(false, "compute the transposed tile, so that few rows need not fill the MMA's 64"),
};

export type MatrixTiles = ValuesOf<typeof matrixSettings>;
export type MatrixVariant = Partial<MatrixTiles> & Offer;

export interface Factor {
  /** Whether K is the tensor's last axis. */
  readonly isKMajor: boolean;
  /** With K last: how far from the corner each row of the tile lies. */
  readonly rows?: t.Expr;
  /** With K first: the tensor goes on past the product's depth, and what follows must not count. */
  readonly endsEarly?: boolean;
  /** The corner of the tile at one step. */
  at(k: t.Expr): t.Region;
}

/** The rows from `origin` on of a matrix that has `leading` indices before its last two. */
export function factor(matrix: t.Buffer, origin: t.Expr, isKMajor: boolean, ...leading: t.Expr[]): Factor {
  return { isKMajor, at: (k) => matrix.at(...leading, ...(isKMajor ? [origin, k] : [k, origin])) };
}

export interface MatrixProduct {
  readonly element: Element;
  readonly depth: t.Expr;
  readonly a: Factor;
  readonly b: Factor;
  readonly precision?: t.GemmOptions["precision"];
}

/** One tile of A's product with each of several Bs, in f32: tileM x tileN, or its transpose under `swap`. */
export function multiplyAll(
  tiles: MatrixTiles,
  problem: Omit<MatrixProduct, "b">,
  others: readonly Factor[],
): t.Expr[] {
  const { element, depth, precision } = problem;
  const step = stepAlongK(tiles, element);
  const [a, ...bs] = [problem.a, ...others].map((side, i) => {
    const extent = i === 0 ? tiles.tileM : tiles.tileN;
    const shape = side.isKMajor ? [extent, step] : [step, extent];
    return { ...side, extent, shape, tile: t.shared(shape, element) };
  });
  const pairs = bs.map((b) => (tiles.swap ? [b, a] : [a, b]));
  const carry = Object.fromEntries(
    pairs.map(([left, right], i) => [`sum${i}`, t.zeros([left.extent, right.extent], t.f32)]),
  );
  const sums = t.loop({ to: depth, step, stages: tiles.stages, carry }, (k, before) => {
    for (const { at, rows, endsEarly, extent, shape, tile } of [a, ...bs]) {
      if (rows) tile.store(at(k).gather(rows, step));
      else if (endsEarly) tile.store(at(k).sized(depth.sub(k), extent).load(shape));
      else t.copy(at(k), tile);
    }
    return Object.fromEntries(
      pairs.map(([left, right], i) => {
        const options = { transposeA: !left.isKMajor, transposeB: right.isKMajor, precision };
        return [`sum${i}`, t.gemm(left.tile, right.tile, before[`sum${i}`], options)];
      }),
    );
  });
  return Object.values(sums);
}

export function multiply(tiles: MatrixTiles, problem: MatrixProduct): t.Expr {
  return multiplyAll(tiles, problem, [problem.b])[0];
}

/** Adds a value for each column from `n` on to a result of `multiply`, if there is a bias. */
export function addBias(
  { tileM, tileN, swap }: Pick<MatrixTiles, "tileM" | "tileN" | "swap">,
  tile: t.Expr,
  bias: t.Buffer | undefined,
  n: t.Expr,
): t.Expr {
  return bias
    ? tile.add(
        bias
          .at(n)
          .load([tileN])
          .to(t.f32)
          .broadcast(swap ? 1 : 0, tileM),
      )
    : tile;
}

/** A result of `multiply` in the type and the order of axes in which it is stored. */
export function upright({ swap }: Pick<MatrixTiles, "swap">, tile: t.Expr, element: t.Type): t.Expr {
  return swap ? tile.to(element).permute([1, 0]) : tile.to(element);
}

/** Small tiles run one to a CTA, so that several CTAs share an SM and none waits for a neighbour. */
export function unclustered(chip: Chip): Pins {
  return chip.has("tma") ? { multicast: 1, persistent: false, "store-warp": false } : {};
}

/** For weights that a call reads about once, as the second argument: they should not push anything else out of L2. */
export function streamingWeights(chip: Chip): Pins {
  return chip.has("tma") ? { ...unclustered(chip), "evict-first": "1" } : {};
}

/** For a grid that is one tile high, whose CTAs then need not work out a place in a group. */
export function inOneRow(pins: Pins): Pins {
  return { ...pins, "raster-width": 0 };
}

/** For larger tiles on such weights, which loop over their tiles and share no loads. */
export const STREAMING_PERSISTENTLY: Pins = { multicast: 1, "evict-first": "1" };
