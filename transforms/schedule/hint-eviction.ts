import { entryBlock, FuncOp } from "../../dialects/func/index.ts";
import { TmaLoadOp, TmaStoreOp } from "../../dialects/nvgpu/index.ts";
import { mapOps, type Operation } from "../../ir/index.ts";
import { definePass, intOption, listOption } from "../../pass-manager/index.ts";

export const evictFirstOption = listOption(
  intOption(0, "Positions of the arguments that TMA moves only once or twice, which L2 should drop first", {
    min: 0,
  }),
);

function hint(func: Operation, positions: readonly number[]): Operation {
  const streamed = positions.map((position) => entryBlock(func).arguments.at(position));
  return mapOps(func, (op) => {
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
    evictFirst.length > 0 && func.regions[0].blocks.length > 0 ? hint(func, evictFirst) : func,
});
