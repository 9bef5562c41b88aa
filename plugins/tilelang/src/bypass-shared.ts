/** Programs often take a tile through shared memory only on its way between global memory and registers. */
import { collect, definePass, findOp, mapOps, type Operation, sameShape, UseIndex } from "tile-opt";
import { func, scf, tile } from "tile-opt/dialects";
import type { RegionOperand } from "tile-opt/memory";
import { bytesOf, isExplicit, MOST_SHARED_BYTES } from "./occupancy.ts";

const isWhole = ({ offsets }: RegionOperand): boolean => offsets.length === 0;
const isOfFixedSize = ({ sizes = [] }: RegionOperand): boolean =>
  sizes.every((size) => typeof size === "number");

/** Leaves out each buffer that is written once and read once, as a whole. Global memory is accessed where it was. */
export function bypassShared(grid: Operation, { inputs }: { readonly inputs: boolean }): Operation {
  const uses = UseIndex.of(grid);
  const replaced = new Map<Operation, Operation[]>();
  for (const { op, result: buffer } of collect(grid, tile.AllocOp)) {
    const [first, second, other] = uses.users(buffer);
    if (!second || other || uses.placeOf(first)?.block !== uses.placeOf(second)?.block) continue;
    const [store, outward] = [tile.StoreOp.match(first), tile.CopyOp.match(second)];
    const [inward, load] = [tile.CopyOp.match(first), tile.LoadOp.match(second)];
    const copy = outward ?? inward;
    const [near, far] =
      copy === outward ? [copy?.source, copy?.destination] : [copy?.destination, copy?.source];
    if (!near || !far || near.buffer !== buffer || !isWhole(near) || tile.SharedType.is(far.buffer.type))
      continue;
    if (!sameShape((store?.value ?? load?.result ?? buffer).type.shape, buffer.type.shape)) continue;
    // A loop's copies run ahead.
    const isRepeated = uses.ancestors(first).some((outer) => scf.ForOp.is(outer) || scf.WhileOp.is(outer));
    if (store && outward && isWhole(store.destination)) {
      const direct = tile.StoreOp.build({ value: store.value, destination: far }, second.location);
      replaced.set(op, []).set(first, []).set(second, [direct]);
    } else if (inputs && inward && load && isWhole(load.source) && isOfFixedSize(far) && !isRepeated) {
      replaced
        .set(op, [])
        .set(first, [tile.LoadOp.update(second, { source: far })])
        .set(second, []);
    }
  }
  return mapOps(grid, (op) => replaced.get(op));
}

function bypassWhereItPays(grid: Operation): Operation {
  if (!findOp(grid, isExplicit))
    // Beside MMAs, the scheduler stages what gains by it.
    return findOp(grid, (op) => tile.GemmOp.is(op)) ? grid : bypassShared(grid, { inputs: true });
  // Where roles keep their rings to the end, a result may not fit beside them.
  const bytes = collect(grid, tile.AllocOp).reduce((sum, { result }) => sum + bytesOf(result.type), 0);
  return bytes > MOST_SHARED_BYTES ? bypassShared(grid, { inputs: false }) : grid;
}

export const bypassSharedPass = definePass({
  name: "tilelang-bypass-shared",
  summary: "Loads and stores a tile directly where it would only pass through a shared buffer.",
  anchor: func.FuncOp,
  run: (root) => mapOps(root, (op) => (tile.GridOp.is(op) ? bypassWhereItPays(op) : undefined)),
});
