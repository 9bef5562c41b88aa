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

/** The extents of a product: `batch` times MxK by KxN. */
export interface MatrixSizes {
  readonly batch?: Formula;
  readonly M?: Formula;
  readonly N?: Formula;
  readonly K?: Formula;
}

export interface MatrixWork extends MatrixSizes {
  /** Of an element of A, B and C. */
  readonly bytes: readonly [Formula, Formula, Formula];
  /** Of one iteration. */
  readonly cycles: Formula;
  readonly step: number;
}

/** The fewest iterations that the compiler gives a part of a split loop. */
const LEAST_SPLIT_ITERATIONS = 16;

/** CTAs that share loads, along M and along N. */
function clusterShape(chip: Chip, pins: Pins): [number, number] {
  const ctas = chip.has("multicast") ? Number(pins.multicast ?? 2) : 1;
  return pins["multicast-axis"] === 1 ? [1, ctas] : [ctas, 1];
}

/** For one step along K, with elements of so many bytes in both factors. */
export function stepCycles(
  tiles: MatrixTiles,
  chip: Chip,
  pins: Pins,
  step: number,
  bytes: number,
  otherCycles = 0,
): Formula {
  const { tileM, tileN } = tiles;
  const [m, n] = tiles.swap ? [tileN, tileM] : [tileM, tileN];
  const [alongM, alongN] = clusterShape(chip, pins);
  const ownBytes = (tileM / alongN + tileN / alongM) * step * bytes;
  return chip.iterationCycles([{ m, n, k: step, bytes }], (m + n) * step * bytes, otherCycles, ownBytes);
}

export function matrixTime(
  tiles: Pick<MatrixTiles, "tileM" | "tileN">,
  chip: Chip,
  pins: Pins,
  work: MatrixWork,
): Formula {
  const { batch = 1, M = "M", N = "N", K = "K", bytes, cycles } = work;
  const area = tiles.tileM * tiles.tileN;
  // A cluster's CTA without a tile still takes its SM.
  const [alongM, alongN] = clusterShape(chip, pins);
  const points = product(
    batch,
    alongM * alongN,
    ceilDiv(M, tiles.tileM * alongM),
    ceilDiv(N, tiles.tileN * alongN),
  );
  const iterations = ceilDiv(K, work.step);
  const dramBytes = product(
    batch,
    sum(product(M, K, bytes[0]), product(N, K, bytes[1]), product(M, N, bytes[2])),
  );
  const tile = (count: Formula): Formula => sum(product(count, cycles), product(area, constant("epilogue")));

  if (pins["split-k"] !== undefined) {
    const parts =
      Number(pins["split-k"]) ||
      max(1, min(floorDiv(SMS, max(points, 1)), floorDiv(iterations, LEAST_SPLIT_ITERATIONS)));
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
  const cycles = stepCycles(tiles, chip, pins, step, bytes);
  return matrixTime(tiles, chip, pins, { ...sizes, bytes: [bytes, bytes, bytes], cycles, step });
}
