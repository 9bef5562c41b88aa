/** The main loop of the operators that multiply matrices, its variants and its cost. */
import * as t from "../../frontend/index.ts";
import {
  ceilDiv,
  difference,
  type Formula,
  floorDiv,
  max,
  min,
  product,
  quotient,
  sum,
} from "../cost/formula.ts";
import { type Chip, constant, SMS } from "../cost/model.ts";
import { flag, type ValuesOf } from "../definition.ts";
import { stepAlongK, tiling } from "../product.ts";
import type { Pins } from "./operator.ts";
import type { Element } from "./signature.ts";

export const matrixSettings = {
  ...tiling(128, 256, 8),
  swap: flag(false, "compute the transposed tile, so that few rows need not fill the MMA's 64"),
};

export type MatrixTiles = ValuesOf<typeof matrixSettings>;
export type MatrixVariant = Partial<MatrixTiles> & { readonly pins?: Pins };

export interface Factor {
  /** Whether K is the tensor's last axis. */
  readonly isKMajor: boolean;
  /** The corner of the tile at one step. */
  at(k: t.Expr): t.Region;
}

/** The rows from `origin` on of a matrix that has `leading` indices before its last two. */
export function factor(matrix: t.Buffer, origin: t.Expr, isKMajor: boolean, ...leading: t.Expr[]): Factor {
  return { isKMajor, at: (k) => matrix.at(...leading, ...(isKMajor ? [origin, k] : [k, origin])) };
}

export interface MatrixProduct {
  readonly element: Element;
  readonly depth: t.IndexLike;
  readonly a: Factor;
  readonly b: Factor;
  readonly precision?: t.GemmOptions["precision"];
}

/** One tile of the product in f32: tileM x tileN, or its transpose under `swap`. */
export function multiply(tiles: MatrixTiles, { element, depth, a, b, precision }: MatrixProduct): t.Expr {
  const step = stepAlongK(tiles, element);
  const sides = [
    { ...a, extent: tiles.tileM },
    { ...b, extent: tiles.tileN },
  ].map((side) => ({
    ...side,
    tile: t.shared(side.isKMajor ? [side.extent, step] : [step, side.extent], element),
  }));
  const [left, right] = tiles.swap ? sides.toReversed() : sides;
  const options = { transposeA: !left.isKMajor, transposeB: right.isKMajor, precision };
  const carry = { total: t.zeros([left.extent, right.extent], t.f32) };
  return t.loop({ to: depth, step, stages: tiles.stages, carry }, (k, { total }) => {
    for (const side of sides) t.copy(side.at(k), side.tile);
    return { total: t.gemm(left.tile, right.tile, total, options) };
  }).total;
}

/** A result of `multiply` in the type and the order of axes in which it is stored. */
export function upright({ swap }: MatrixTiles, tile: t.Expr, element: t.Type): t.Expr {
  return swap ? tile.to(element).permute([1, 0]) : tile.to(element);
}

/** Small tiles run one to a CTA, so that several CTAs share an SM and none waits for a neighbour. */
export function unclustered(chip: Chip): Pins {
  return chip.has("tma") ? { multicast: 1, persistent: false, "store-warp": false } : {};
}

/** The extents of a product: `batch` times MxK by KxN. */
export interface MatrixSizes {
  readonly batch?: Formula;
  readonly M?: Formula;
  readonly N?: Formula;
  readonly K?: Formula;
}

export interface MatrixWork extends MatrixSizes {
  /** Of an element of A, B and C. */
  readonly bytes: readonly [number, number, number];
  /** Of one iteration. */
  readonly cycles: Formula;
  readonly step: number;
}

/** The fewest iterations that the compiler gives a part of a split loop. */
const LEAST_SPLIT_ITERATIONS = 16;

export function matrixTime(tiles: MatrixTiles, chip: Chip, pins: Pins, work: MatrixWork): Formula {
  const { batch = 1, M = "M", N = "N", K = "K", bytes, cycles } = work;
  const area = tiles.tileM * tiles.tileN;
  // A cluster's CTAs lie along M unless pinned, and one without a tile still takes its SM.
  const cluster = chip.has("multicast") ? Number(pins.multicast ?? 2) : 1;
  const [alongM, alongN] = pins["multicast-axis"] === 1 ? [1, cluster] : [cluster, 1];
  const points = product(batch, cluster, ceilDiv(M, tiles.tileM * alongM), ceilDiv(N, tiles.tileN * alongN));
  const iterations = ceilDiv(K, work.step);
  const dramBytes = product(
    batch,
    sum(product(M, K, bytes[0]), product(N, K, bytes[1]), product(M, N, bytes[2])),
  );
  const tile = (count: Formula): Formula => sum(product(count, cycles), product(area, constant("epilogue")));

  if (pins["split-k"] === 0) {
    const parts = max(1, min(floorDiv(SMS, max(points, 1)), floorDiv(iterations, LEAST_SPLIT_ITERATIONS)));
    return chip.time(
      { ctas: product(points, parts), cycles: tile(ceilDiv(iterations, parts)), dramBytes },
      { ctas: points, cycles: chip.transferCycles(product(parts, 4 * area)), dramBytes: 0 },
    );
  }
  if (pins["stream-k"]) {
    const waves = floorDiv(points, SMS);
    const rest = product(difference(quotient(points, SMS), waves), constant("streamSlowdown"));
    const whole = chip.time({ ctas: 1, cycles: product(sum(waves, rest), tile(iterations)), dramBytes });
    return sum(whole, constant("streamMerge"));
  }
  return chip.time({ ctas: points, cycles: tile(iterations), dramBytes });
}

/** `matrixTime` for two factors of one type. */
export function plainMatrixTime(
  tiles: MatrixTiles,
  chip: Chip,
  pins: Pins,
  element: Element,
  sizes: MatrixSizes = {},
): Formula {
  const [step, bytes] = [stepAlongK(tiles, element), element.width / 8];
  const [m, n] = tiles.swap ? [tiles.tileN, tiles.tileM] : [tiles.tileM, tiles.tileN];
  const cycles = chip.iterationCycles([{ m, n, k: step, bytes }], (m + n) * step * bytes);
  return matrixTime(tiles, chip, pins, { ...sizes, bytes: [bytes, bytes, bytes], cycles, step });
}
