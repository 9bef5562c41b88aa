/** What the linear layers on quantised weights share. */

import * as t from "../../../frontend/index.ts";
import { type Formula, sum } from "../../cost/formula.ts";
import type { Chip } from "../../cost/model.ts";
import { align, count, elementTypes, flag, halfType, type ValuesOf } from "../../definition.ts";
import { type Tiling, tiling } from "../../product.ts";
import { matrixTime } from "../matrix-cost.ts";
import { addBias, type MatrixVariant, streamingWeights, upright } from "../matrix-tiles.ts";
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

/** For weights of 4 bits that are widened in registers. */
export function nibbleVariants(chip: Chip): MatrixVariant[] {
  const pins = streamingWeights(chip);
  const split = { ...pins, "split-k": 4 };
  const skinny = { tileM: 16, tileN: 64, tileK: 256, warps: 4, stages: 4 };
  const middle = { tileM: 64, tileN: 64, warps: 4, stages: 4 };
  return [
    ...(chip.has("wgmma") ? [{ pins: { multicast: 2, "multicast-axis": 1 } }] : []),
    { tileM: 128, pins: chip.has("multicast") ? { multicast: 1 } : {} },
    { ...middle, pins },
    { ...middle, pins: split },
    { ...skinny, pins },
    { ...skinny, pins: split },
    ...(chip.has("wgmma")
      ? [pins, { ...pins, "split-k": 2 }].map((own) => ({ ...skinny, tileM: 8, pins: own }))
      : []),
  ];
}

/** `instructions` widen one weight. */
export function nibbleTime(tiles: Tiling, chip: Chip, pins: Pins, instructions: number): Formula {
  const { tileM, tileN, tileK } = tiles;
  const widening = (instructions * tileN * tileK) / chip.rates.aluLanes;
  const mma = { m: tileN, n: tileM, k: tileK, bytes: 2, fromRegisters: true };
  const loaded = (2 * tileM + tileN / 2) * tileK;
  // A warpgroup's MMAs wait while it widens. Two of them are seldom in step.
  const { busy, power } = chip.iteration([mma], loaded);
  const iteration = { busy: sum(busy, tiles.warps > 4 ? 2 * widening : widening), power };
  return matrixTime(tiles, chip, pins, { bytes: [2, 0.5, 2], iteration, step: tileK });
}

/**
 * The grid of C = A * W^T. Tiles are computed transposed, because tensor cores take only their left operand from
 * registers. `addStep` gets the number of a step along K.
 */
export function transposedProduct(
  tiles: Tiling,
  { tensors: { C, bias }, sizes: { M, N, K }, attributes }: Call,
  addStep: (total: t.Expr, corner: t.State<"m" | "n" | "step">) => t.Expr,
): void {
  const swapped = { ...tiles, swap: true };
  t.grid({ to: [M, N], step: [tiles.tileM, tiles.tileN], warps: tiles.warps, attributes }, (m, n) => {
    const carry = { total: t.zeros([tiles.tileN, tiles.tileM], t.f32) };
    const { total } = t.loop(
      { to: K.ceilDiv(tiles.tileK), stages: tiles.stages, carry },
      (step, { total }) => ({
        total: addStep(total, { m, n, step }),
      }),
    );
    C.at(m, n).store(upright(swapped, addBias(swapped, total, bias, n), C.element));
  });
}

export function checkStep({ tileK }: Tiling): string | undefined {
  return tileK % 128 === 0 ? undefined : `tileK (${tileK}) must be a multiple of 128`;
}
