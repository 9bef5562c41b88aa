/** How many warps a kernel gets. Threads are only lanes of tensors, so any number gives the same result. */
import { type Block, bitWidth, collect, elementCount, findOp, type Operation } from "tile-opt";
import { tile } from "tile-opt/dialects";
import { WARP, WARPGROUP } from "./threads.ts";

/** Accumulators beyond this many registers leave too few for the rest of a loop. */
const MOST_ACCUMULATOR_REGISTERS = 192;
const MOST_WARPS = 8;
const WGMMA_ROWS = 64;

export const isExplicit = (op: Operation): boolean =>
  tile.RoleOp.is(op) || /^(mbarrier|named_barrier|nvgpu|tmem|tcgen05)\./.test(op.name);

/** Those that the program asks for, or twice as many where its accumulators would spill and their rows can be shared. */
export function warpsFor(body: Block, asked: number): number {
  if (findOp(body, isExplicit) || 2 * asked > MOST_WARPS) return asked;
  const accumulators = [
    ...new Map(collect(body, tile.GemmOp).map(({ result }) => [result.name ?? result, result.type])).values(),
  ];
  const registers =
    accumulators.reduce(
      (sum, { shape, element }) => sum + (elementCount(shape) * bitWidth(element)) / 32,
      0,
    ) /
    (asked * WARP);
  const sharesRows = accumulators.every(
    ({ shape }) => shape[0] % ((WGMMA_ROWS * 2 * asked * WARP) / WARPGROUP) === 0,
  );
  return registers > MOST_ACCUMULATOR_REGISTERS && sharesRows ? 2 * asked : asked;
}
