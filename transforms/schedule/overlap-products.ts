/**
 * Moves the waits of a loop's wgmmas, so that the tensor cores are never idle for want of one. Only barriers
 * with `tile.slack` are waited on or released later than they were.
 */

import { ForOp } from "../../dialects/scf/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import type { Operation } from "../../ir/index.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";
import { keepInFlight } from "./products/in-flight.ts";
import { productLoopOf } from "./products/product-loop.ts";
import { rotate } from "./products/rotate.ts";

function overlapProducts(grid: Grid, context: Context): Operation {
  if (!gridPins.overlap.of(grid.op)) return gridPins.overlap.set(grid.op, undefined);
  const swept = Sweep.over(grid, (op, sweep) => {
    const loop = ForOp.is(op) ? productLoopOf(ForOp.view(op), grid) : undefined;
    const results = loop && (keepInFlight(loop, sweep.builder) ?? rotate(loop, sweep, context));
    return results && sweep.replace(op, results);
  });
  return gridPins.overlap.set(swept, undefined);
}

export const overlapProductsPass = defineGridPass(
  "tile-overlap-products",
  "In a grid with `tile.overlap`, keeps each loop's wgmmas in flight across iterations, or across its other work.",
  overlapProducts,
);
