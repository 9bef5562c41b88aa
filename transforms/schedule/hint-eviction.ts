import { entryBlock, FuncOp } from "../../dialects/func/index.ts";
import { TmaLoadOp, TmaStoreOp } from "../../dialects/nvgpu/index.ts";
import { GridOp } from "../../dialects/tile/index.ts";
import { mapOps, type Operation, type Value } from "../../ir/index.ts";
import { definePass, intOption, listOption } from "../../pass-manager/index.ts";
import { gridPins } from "./loops/pins.ts";

export const evictFirstOption = listOption(
  intOption(0, "Positions of the arguments that TMA moves only once or twice, which L2 should drop first", {
    min: 0,
  }),
);

function hint(grid: Operation, streamed: readonly (Value | undefined)[]): Operation {
  return mapOps(grid, (op) => {
    const [load, store] = [TmaLoadOp.match(op), TmaStoreOp.match(op)];
    if (load && !load.evict && streamed.includes(load.source.buffer))
      return TmaLoadOp.update(op, { evict: "first" });
    if (store && !store.evict && streamed.includes(store.destination.buffer))
      return TmaStoreOp.update(op, { evict: "first" });
    return undefined;
  });
}

export const hintEvictionPass = definePass({
  name: "tile-hint-eviction",
  summary:
    "Marks the TMA copies of some arguments `evict(first)`, so that they do not push other data out of L2.",
  anchor: FuncOp,
  options: { evictFirst: evictFirstOption },
  run: (func, { evictFirst }) =>
    mapOps(func, (op) => {
      if (!GridOp.is(op)) return undefined;
      const pinned = gridPins.evictFirst.of(op);
      if (!pinned && evictFirst.length === 0) return undefined;
      const streamed = (pinned ?? evictFirst).map((position) => entryBlock(func).arguments.at(position));
      return hint(gridPins.evictFirst.set(op, undefined), streamed);
    }),
});
