/** Tells the user of each attribute that asks for something which the plan does not have. */

import type { Grid } from "../../dialects/tile/scope.ts";
import { emitWarning, type Operation, UseIndex, walk } from "../../ir/index.ts";
import type { Context } from "./loops/grid-pass.ts";
import { bestSharing } from "./loops/multicast.ts";
import type { Pin } from "./loops/pins.ts";
import { gridPins, stagesPin } from "./loops/pins.ts";
import type { Stream } from "./loops/streams.ts";
import { MOST_CONSUMER_WARPS } from "./plan-defaults.ts";

/** The streams that run ahead: in a producer warp, or in a software pipeline. */
interface Rings {
  readonly loaded: readonly Stream[];
  readonly pipelined: readonly Stream[];
}

const PRODUCER = "a producer warp";
const NEEDS: readonly (readonly [Pin<boolean>, string])[] = [
  [gridPins.specialize, "a chip with TMA, a spare warp, no explicit ops, and a load that can run ahead"],
  [gridPins.storeWarp, `${PRODUCER}, and no 'tile.ping_pong_tiles'`],
  [gridPins.holdStores, PRODUCER],
  [gridPins.pingPong, PRODUCER],
  [
    gridPins.pingPongTiles,
    `wgmma, ${PRODUCER}, a persistent grid and at most ${MOST_CONSUMER_WARPS / 2} warps`,
  ],
  [gridPins.mmaWarps, `tcgen05 and ${PRODUCER}`],
  [gridPins.pair, "MMA warps, a multicast of 2, and a B that two CTAs can halve"],
  [gridPins.rescaleWarps, "MMA warps"],
  [gridPins.stealWork, `cluster launch control, ${PRODUCER}, and a persistent grid without clusters`],
  [gridPins.overlap, "a grid without explicit ops"],
];

export function warnOfUnmetPins(grid: Grid, planned: Operation, rings: Rings, context: Context): void {
  const warn = (op: Operation, { name }: { readonly name: string }, needs: string): void =>
    emitWarning(op.location, `'${name}' has no effect: it needs ${needs}`);
  for (const [pin, needs] of NEEDS) if (pin.of(grid.op) && !pin.of(planned)) warn(grid.op, pin, needs);

  const ctas = gridPins.multicast.of(grid.op) ?? 1;
  if (
    ctas > 1 &&
    (gridPins.multicast.of(planned) !== ctas || !bestSharing(grid, rings.loaded, ctas, context))
  )
    warn(
      grid.op,
      gridPins.multicast,
      `${PRODUCER}, no cluster of your own, and a load that ${ctas} CTAs can share`,
    );

  const uses = UseIndex.of(grid.op);
  const ahead = new Set(
    [...rings.loaded, ...rings.pipelined].flatMap(({ parent }) => [parent, ...uses.ancestors(parent)]),
  );
  walk(grid.body, (op) => {
    if ((stagesPin.of(op) ?? 1) > 1 && !ahead.has(op))
      warn(
        op,
        stagesPin,
        "an aligned load whose address is known ahead, from memory that the grid does not write",
      );
  });
}
