/** Shares the iterations of a loop among CTAs, where whole points would leave part of the device idle. */

import { indexFacts } from "../../analysis/index-facts.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { GemmOp, GridOp } from "../../dialects/tile/index.ts";
import { emitWarning, mapOps, type Operation } from "../../ir/index.ts";
import { definePass, intOption, optionalOption } from "../../pass-manager/index.ts";
import { boolOption } from "../../pass-manager/options.ts";
import { gridPins } from "./loops/pins.ts";
import { LEAST_ITERATIONS, splitEvenly, streamLastWave } from "./split-k/distributions.ts";
import { DivisibleLoop } from "./split-k/divisible-loop.ts";

/** A grid that is known to have at most this many points leaves most of any large GPU idle. */
const FEW_POINTS = 40;

/** Unasked, only sums of MMAs are split, since they promise no order of addition. */
function paysUnasked({ grid, loop, merge }: DivisibleLoop, func: Operation): boolean {
  if (!merge.reductions.every((reduction) => reduction?.chain.every((op) => GemmOp.is(op)))) return false;
  const facts = indexFacts(func);
  const points = grid.bounds.reduce<number>(
    (count, bound, axis) => count * Math.ceil(facts.range(bound).max / facts.range(grid.steps[axis]).min),
    1,
  );
  const iterations =
    (facts.range(loop.upperBound).min - facts.range(loop.lowerBound).max) / facts.range(loop.step).max;
  return points <= FEW_POINTS && iterations >= 4 * LEAST_ITERATIONS;
}

export const splitKOption = optionalOption(
  intOption(1, "CTAs that share each tile's loop; 0 for as many as fill the device", { min: 0 }),
);

export const streamKOption = boolOption(false, "Spread the loops of a grid's last wave evenly over all SMs");

export const splitKPass = definePass({
  name: "tile-split-k",
  summary:
    "Carries out split-K and stream-K: several CTAs share a loop, and another grid merges what it carries.",
  anchor: FuncOp,
  options: { splitK: splitKOption, streamK: streamKOption },
  run: (func, { splitK, streamK }) =>
    mapOps(func, (op) => {
      if (!GridOp.is(op) || gridPins.planned.of(op)) return undefined;
      const [pinnedParts, pinnedStream] = [gridPins.splitK.of(op), gridPins.streamK.of(op)];
      const streams = pinnedStream ?? (streamK && pinnedParts === undefined);
      const parts = pinnedParts ?? splitK;
      if (!streams && parts === 1) return undefined;
      const grid = GridOp.view(gridPins.streamK.set(gridPins.splitK.set(op, 1), undefined));
      const divisible = DivisibleLoop.of(grid);
      if (divisible instanceof DivisibleLoop) {
        if (streams) return streamLastWave(divisible);
        return parts !== undefined || paysUnasked(divisible, func)
          ? splitEvenly(divisible, parts ?? 0)
          : undefined;
      }
      if (!pinnedStream && (pinnedParts ?? 1) === 1) return undefined;
      emitWarning(op.location, "this grid is not split", [divisible]);
      return grid.op;
    }),
});
