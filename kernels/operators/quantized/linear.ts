/** What the linear layers on quantised weights share. */

import * as t from "../../../frontend/index.ts";
import { type Formula, product, quotient, sum } from "../../cost/formula.ts";
import { type Chip, constant, overlapped } from "../../cost/model.ts";
import { align, count, elementTypes, flag, halfType, type ValuesOf } from "../../definition.ts";
import { type Tiling, tiling } from "../../product.ts";
import { matrixTime } from "../matrix-cost.ts";
import { addBias, inOneRow, streamingWeights, upright } from "../matrix-tiles.ts";
import type { Call, Pins } from "../operator.ts";
import { dense, type Signature } from "../signature.ts";

export const linearParameters = {
  type: { ...halfType, summary: "the type of C, and of activations that are not quantised" },
  bias: flag(false, "add a value for each column"),
  align: { ...align, summary: "the rows of C start at multiples of this many bytes" },
};

export function linearResults(p: ValuesOf<typeof linearParameters>): Signature {
  const element = elementTypes[p.type];
  return { C: dense(["M", "N"], element, p.align), bias: p.bias && dense(["N"], element) };
}

export const nibbleSettings = {
  ...tiling(192, 128, 8),
  tileK: count(128, "the step along K, a multiple of 128", 128),
};

export type NibbleTiles = Tiling & { readonly slices?: number };
type NibbleVariant = Partial<NibbleTiles> & { readonly pins?: Pins };

/** For weights of 4 bits that are widened in registers. */
export function nibbleVariants(chip: Chip, canSlice: boolean): NibbleVariant[] {
  const pins = streamingWeights(chip);
  const middle = { tileM: 64, tileN: 64, warps: 4, stages: 4 };
  const skinny = (tileM: number): NibbleVariant[] => {
    const tiles = { ...middle, tileM, tileK: 256, stages: 3 };
    // Without a producer's registers, more CTAs share an SM.
    const crowded = { ...inOneRow(pins), ...(chip.has("wgmma") && { specialize: false }) };
    return [
      { ...tiles, pins: crowded },
      { ...tiles, pins: { ...crowded, "split-k": 4 } },
      ...(chip.has("wgmma") && canSlice && tileM <= 16
        ? [{ ...tiles, tileN: 32, slices: 2, pins: crowded }]
        : []),
    ];
  };
  const alone = chip.has("multicast") ? { multicast: 1 } : {};
  const tall = [
    { tileM: 192 },
    { tileM: 160 },
    { tileM: 160, tileN: 192, warps: 12 },
    { tileM: 96 },
    { tileM: 64 },
  ];
  return [
    ...[...(chip.has("wgmma") ? tall : []), { tileM: 128 }].map((tiles) => ({ ...tiles, pins: alone })),
    { ...middle, pins },
    { ...middle, pins: { ...pins, "split-k": 4 } },
    ...(chip.has("wgmma") ? [32, 16, 8] : [16]).flatMap(skinny),
  ];
}

/** `instructions` widen one weight. */
export function nibbleTime(tiles: NibbleTiles, chip: Chip, pins: Pins, instructions: number): Formula {
  const { tileM, tileN, tileK, slices = 1 } = tiles;
  const step = slices * tileK;
  const widening = product((instructions * tileN * step) / chip.rates.aluLanes, constant("wideningSlowdown"));
  const mma = { m: slices * tileN, n: slices * tileM, k: tileK, bytes: 2, fromRegisters: true };
  const multiplying = chip.mmaCycles([mma]);
  const activations = product((2 * tileM * step) / chip.rates.l2Bytes, constant("sameLinesSlowdown"));
  const busy = overlapped(multiplying, widening);
  return matrixTime(tiles, chip, pins, {
    bytes: [2, 0.5, 2],
    step,
    // Persistent CTAs keep in step, so L2 serves their common lines at once.
    cycles: pins.persistent === false ? overlapped(busy, activations) : busy,
    // A warpgroup's MMAs wait while it widens, and only other warpgroups can fill that time.
    cyclesAlone: sum(quotient(sum(multiplying, widening), tiles.warps / 4), constant("handOver")),
  });
}

/**
 * The grid of C = A * W^T. Tiles are computed transposed, because tensor cores take only their left operand from
 * registers. `addStep` gets the number of the first of its `slices` steps along K. It stacks their tiles of W, and of
 * A, so that a narrow tile still fills the MMA's 64 rows. Only the blocks on the product's diagonal count.
 */
export function transposedProduct(
  tiles: NibbleTiles,
  { tensors: { C, bias }, sizes: { M, N, K }, attributes }: Call,
  addStep: (total: t.Expr, corner: t.State<"m" | "n" | "step">) => t.Expr,
): void {
  const [swapped, { slices = 1 }] = [{ ...tiles, swap: true }, tiles];
  t.grid({ to: [M, N], step: [tiles.tileM, tiles.tileN], warps: tiles.warps, attributes }, (m, n) => {
    const carry = { total: t.zeros([slices * tiles.tileN, slices * tiles.tileM], t.f32) };
    const { total } = t.loop(
      { to: K.ceilDiv(tiles.tileK), step: slices, stages: tiles.stages, carry },
      (step, { total }) => ({ total: addStep(total, { m, n, step }) }),
    );
    const sums = slices > 1 ? blockTrace(total, slices) : total;
    C.at(m, n).store(upright(swapped, addBias(swapped, sums, bias, n), C.element));
  });
}

/** The sum of the blocks on the diagonal, of so many along each axis. */
function blockTrace(matrix: t.Expr, count: number): t.Expr {
  const blocks = matrix.reshape(matrix.shape.flatMap((extent) => [count, extent / count]));
  const isOnDiagonal = t.iota(blocks.shape, 0).eq(t.iota(blocks.shape, 2));
  return isOnDiagonal.select(blocks, 0).reduce("add", 2).reduce("add", 0);
}

export function checkStep({ tileK }: Tiling): string | undefined {
  return tileK % 128 === 0 ? undefined : `tileK (${tileK}) must be a multiple of 128`;
}
