/**
 * Ping-pong within a role: its warpgroups issue each iteration's overlapped MMAs in turn, so that one's
 * element-wise work runs under the other's MMAs. This comes after barriers are placed and numbered, because a
 * barrier of the whole role inside a turn would hang.
 */

import { joinsWarpgroups, PassTurnOp, TakeTurnOp } from "../../dialects/named_barrier/index.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../dialects/nvgpu/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { RoleOp, SyncOp, syncEffectsOf } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { collect, findOp, type Operation } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";

/** The first and last of the MMAs that a loop issues before it waits for the first alone. */
function overlappedMmas(operations: readonly Operation[]): [first: Operation, last: Operation] | undefined {
  const wait = operations.find((op) => WgmmaWaitOp.match(op)?.pending && op.operands.length > 0);
  const start = operations.findIndex((op) => WgmmaOp.is(op) && op.results[0] === wait?.operands[0]);
  if (!wait || start < 0) return undefined;
  const issued = operations.slice(start, operations.indexOf(wait));
  const last = issued.findLast((op) => WgmmaOp.is(op));
  return last && !issued.some(joinsWarpgroups) ? [issued[0], last] : undefined;
}

function takeTurns(grid: Grid): Operation {
  const unpinned = gridPins.pingPong.set(grid.op, undefined);
  const [consumers] = collect(grid.body, RoleOp);
  const hasNamedBarriers = findOp(grid.body, (op) => syncEffectsOf(op).some(({ kind }) => kind === "named"));
  if (!gridPins.pingPong.of(grid.op) || !consumers || hasNamedBarriers) return unpinned;
  const groups = (consumers.endWarp - consumers.firstWarp) / limits.warpsPerWarpgroup;
  const firstId = Math.max(
    1,
    ...collect(grid.body, SyncOp).map(({ id = 0, per }) => id + (per ? groups : 1)),
  );
  const turns = collect(consumers.body, ForOp)
    .map(({ body }) => overlappedMmas(body.operations))
    .filter((it) => it !== undefined);
  if (groups < 2 || turns.length === 0 || firstId + groups > limits.namedBarriers) return unpinned;

  const ids = { firstId, endId: firstId + groups };
  const swept = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    if (op === turns[0][0]) {
      sweep.atScopeStart(() => builder.create(PassTurnOp, { ...ids, once: true }));
      sweep.atScopeEnd(() => builder.create(TakeTurnOp, { ...ids, once: true }));
    }
    if (turns.some(([first]) => first === op)) builder.create(TakeTurnOp, ids);
    if (!turns.some(([, last]) => last === op)) return false;
    builder.insert(op);
    builder.create(PassTurnOp, ids);
    return true;
  });
  return gridPins.pingPong.set(swept, undefined);
}

export const takeTurnsPass = defineGridPass(
  "tile-take-turns",
  "In a grid with `tile.ping_pong`, has the consumers' warpgroups issue overlapped MMAs in turn.",
  takeTurns,
);
