/**
 * A tensor that is stored to a shared buffer only to be copied out again is stored straight to global memory, where
 * the schedule will stage it in less memory and without a wait.
 */

import { AllocOp, CopyOp, GemmOp, StoreOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { collect, findOp, LoopLike, type Operation, sameShape, UseIndex } from "../../ir/index.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";
import { objectionToLateWrite, objectionToTma, pairOf } from "./loops/transports.ts";
import { hasRoomForProducer } from "./plan-defaults.ts";
import { isExplicit } from "./plan-schedule.ts";

function forwardStores(grid: Grid, context: Context): Operation {
  const multipliesInLoop = findOp(grid.body, (op) => op.hasTrait(LoopLike) && collect(op, GemmOp).length > 0);
  const getsProducer =
    multipliesInLoop && !findOp(grid.body, isExplicit) && hasRoomForProducer(grid, context);
  if (!getsProducer || gridPins.planned.of(grid.op)) return grid.op;
  const uses = UseIndex.of(grid.op);
  const forwarded = new Map<Operation, Operation | undefined>();
  for (const alloc of collect(grid.body, AllocOp)) {
    const [first, second, ...others] = uses.users(alloc.result);
    const [store, copy] = [StoreOp.match(first), CopyOp.match(second)];
    if (!store || !copy || others.length > 0 || uses.placeOf(first)?.block !== uses.placeOf(second)?.block)
      continue;
    const isWhole = [store.destination, copy.source].every(
      ({ buffer, offsets }) => buffer === alloc.result && offsets.length === 0,
    );
    const pair = pairOf(copy);
    if (
      !isWhole ||
      !sameShape(store.value.type.shape, alloc.result.type.shape) ||
      pair.destination.space !== "global"
    )
      continue;
    if (objectionToTma(pair, context) || objectionToLateWrite(second, copy.destination.buffer, grid))
      continue;
    forwarded.set(alloc.op, undefined).set(first, undefined);
    forwarded.set(
      second,
      StoreOp.build({ value: store.value, destination: copy.destination }, second.location),
    );
  }
  return Sweep.over(grid, (op, { builder }) => {
    const replacement = forwarded.get(op);
    if (replacement) builder.insert(replacement);
    return forwarded.has(op);
  });
}

export const forwardStoresPass = defineGridPass(
  "tile-forward-stores",
  "After a loop of MMAs, turns a store to shared memory and a copy out of it into one store, for the schedule to stage.",
  forwardStores,
);
