/** Where the special function unit would hold a loop's tensor cores up, gives some of its exponentials to the FMA units. */

import * as arith from "../../dialects/arith/index.ts";
import { Exp2Op, ExpOp } from "../../dialects/math/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { GemmOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import {
  bitWidth,
  collect,
  elementCount,
  elementTypeOf,
  mapOps,
  type Operation,
  TensorType,
  type Value,
} from "../../ir/index.ts";
import { UseIndex } from "../../ir/use-index.ts";
import { rates } from "../../targets/rates.ts";
import type { Context } from "./loops/grid-pass.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { polynomialPin } from "./loops/pins.ts";
import { problemOfGemm } from "./mmas/instruction.ts";

/** From this share of the tensor cores' time on, the unit leaves them no slack. */
const BUSY = 0.9;
/** A polynomial serves one in so many: as few as will do, since each takes six issue slots. */
const PERIODS = [8, 4];

/** A cubic is good to 13 bits, which is enough where the results are about to lose more. */
function isRoundedSoon(result: Value, uses: UseIndex): boolean {
  return uses
    .users(result)
    .some(
      (user) =>
        (arith.TruncFOp.is(user) && bitWidth(elementTypeOf(user.results[0].type)) <= 16) ||
        (arith.SelectOp.is(user) && isRoundedSoon(user.results[0], uses)),
    );
}

function balanceExponentials(grid: Grid, { target }: Context): Operation {
  if (!target.features.has("f32x2")) return grid.op;
  const { tensorFlops, sfuLanes } = rates[target.name];
  const uses = UseIndex.of(grid.op);
  const chosen = collect(grid.body, ForOp).flatMap(({ body: { operations } }) => {
    const exponentials = operations.flatMap((op) => Exp2Op.match(op) ?? ExpOp.match(op) ?? []);
    const count = exponentials.reduce(
      (sum, { result: { type } }) => sum + (TensorType.is(type) ? elementCount(type.shape) : 0),
      0,
    );
    const tensorCycles = operations
      .flatMap((op) => GemmOp.match(op) ?? [])
      .map(problemOfGemm)
      .reduce(
        (sum, { m, n, k, elements }) => sum + (2 * m * n * k * bitWidth(elements.a)) / 16 / tensorFlops,
        0,
      );
    const fits = (share: number): boolean => (share * count) / sfuLanes < BUSY * tensorCycles;
    if (tensorCycles === 0 || fits(1)) return [];
    const period = PERIODS.find((it) => fits(1 - 1 / it)) ?? Math.min(...PERIODS);
    return exponentials
      .filter(({ fastmath, result }) => fastmath.includes("afn") && isRoundedSoon(result, uses))
      .map(({ op }) => [op, period] as const);
  });
  const periods = new Map(chosen);
  return mapOps(grid.op, (op) =>
    periods.has(op) && polynomialPin.of(op) === undefined
      ? polynomialPin.set(op, periods.get(op))
      : undefined,
  );
}

export const balanceExponentialsPass = defineGridPass(
  "tile-balance-exponentials",
  "Marks with `tile.polynomial` the estimated exponentials of loops in which they take as long as the MMAs.",
  balanceExponentials,
);
