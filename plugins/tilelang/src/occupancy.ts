/**
 * How many warps work on an SM. Threads are only lanes of tensors by now, so any number gives the same result, and
 * TileLang's choices are hints. A kernel with explicit ops keeps them.
 */
import {
  bitWidth,
  boolAttr,
  collect,
  definePass,
  elementCount,
  findOp,
  integerAttr,
  MemRefType,
  mapOps,
  type Operation,
  type TensorType,
  type Type,
  UseIndex,
  type Value,
  type ViewOf,
} from "tile-opt";
import { func, scf, tile } from "tile-opt/dialects";
import { WARP, WARPGROUP } from "./control/threads.ts";

/** Accumulators beyond this many registers leave too few for the rest of a loop. */
const MOST_ACCUMULATOR_REGISTERS = 192;
/** With up to this many, the registers of two blocks fit on an SM. */
export const FEW_ACCUMULATOR_REGISTERS = 112;
export const WGMMA_ROWS = 64;
/** No chip has more for a block. */
export const MOST_SHARED_BYTES = 227 * 1024;

type Grid = ViewOf<typeof tile.GridOp>;

export const isExplicit = (op: Operation): boolean =>
  tile.RoleOp.is(op) || /^(mbarrier|named_barrier|nvgpu|tmem|tcgen05)\./.test(op.name);

export const bytesOf = ({ shape, element }: { shape: readonly number[]; element: Type }): number =>
  (elementCount(shape) * bitWidth(element)) / 8;

/** If each buffer that a loop loads has so many stages. */
export function sharedBytesOf(grid: Grid, stages: number): number {
  const uses = UseIndex.of(grid.op);
  const isInLoop = (op: Operation): boolean => uses.ancestors(op).some((outer) => scf.ForOp.is(outer));
  const isStream = (buffer: Value): boolean =>
    uses
      .users(buffer)
      .some((user) => isInLoop(user) && user.operands.some(({ type }) => MemRefType.is(type)));
  return collect(grid.body, tile.AllocOp).reduce(
    (sum, { result }) => sum + bytesOf(result.type) * (isStream(result) ? stages : 1),
    0,
  );
}

/** The conversion names each product after its fragment. */
export const accumulatorsOf = (grid: Grid): TensorType[] => [
  ...new Map(
    collect(grid.body, tile.GemmOp).map(({ result }) => [result.name ?? result, result.type]),
  ).values(),
];

/**
 * The scheduler gives an SM to one persistent block. A lone warpgroup that alternates between MMAs and other work
 * would leave it half idle, and its author counts on several blocks sharing the SM, so that is kept possible.
 */
function sharingTheSm(grid: Grid): Operation {
  const uses = UseIndex.of(grid.op);
  if (2 * sharedBytesOf(grid, 2) > MOST_SHARED_BYTES) return grid.op;
  const stages = integerAttr(4 * sharedBytesOf(grid, 3) <= MOST_SHARED_BYTES ? 3 : 2);
  const streams = collect(grid.body, tile.AllocOp).filter(({ op, result }) => {
    const [first] = uses.users(result);
    // Only a producer warp follows branches, and a block of less than a warpgroup gets none.
    if (grid.warps * WARP < WARPGROUP && !scf.ForOp.match(uses.parent(op))) return false;
    return (
      MemRefType.is(tile.CopyOp.match(first)?.source.buffer.type ?? result.type) &&
      uses.parent(first) === uses.parent(op)
    );
  });
  const loops = new Set(streams.map(({ op }) => uses.ancestors(op).find((outer) => scf.ForOp.is(outer))));
  const pinned = mapOps(grid.op, (op) =>
    loops.has(op) ? op.withAttribute("tile.stages", stages) : undefined,
  );
  return pinned === grid.op ? pinned : pinned.withAttribute("tile.persistent", boolAttr(false));
}

function chooseOccupancy(grid: Grid): Operation {
  const gemms = collect(grid.body, tile.GemmOp);
  if (gemms.length === 0 || grid.warps * WARP > WARPGROUP || findOp(grid.body, isExplicit)) return grid.op;
  const accumulators = accumulatorsOf(grid);
  const registers = accumulators.reduce((sum, type) => sum + bytesOf(type) / 4, 0) / (grid.warps * WARP);
  const fillsRows = (warpgroups: number): boolean =>
    accumulators.every(({ shape }) => shape[0] % (warpgroups * WGMMA_ROWS) === 0);
  if (registers > MOST_ACCUMULATOR_REGISTERS || (gemms.length > 1 && registers > FEW_ACCUMULATOR_REGISTERS))
    return fillsRows(2) ? tile.GridOp.update(grid.op, { warps: 2 * grid.warps }) : grid.op;
  // The scheduler itself has two warpgroups take the tiles of a single wgmma in turn.
  return gemms.length === 1 && fillsRows(1) ? grid.op : sharingTheSm(grid);
}

export const chooseOccupancyPass = definePass({
  name: "tilelang-choose-occupancy",
  summary:
    "Gives a small block twice the warps if its accumulators are large, or else lets several blocks share an SM.",
  anchor: func.FuncOp,
  run: (root) =>
    mapOps(root, (op) => (tile.GridOp.is(op) ? chooseOccupancy(tile.GridOp.view(op)) : undefined)),
});
