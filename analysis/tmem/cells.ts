/** Where the elements of a buffer lie among tensor memory's 128 lanes and 512 columns. */
import { along, Layout, replicated } from "../../layout/index.ts";
import { limits } from "../../targets/index.ts";

export const CELL_BYTES = 4;
/** Each warp of a warpgroup reaches this many lanes, and no others. */
export const LANES_PER_WARP = 32;

export interface TmemShape {
  readonly shape: readonly number[];
  readonly elementBytes: number;
  readonly scales: boolean;
  readonly folded?: boolean;
}

/** `slot` counts elements along a lane, so narrow types are packed. */
export type TmemLayout = Layout<"lane" | "slot">;

/** The rows that lie side by side in the lanes, which is also the M of an MMA on this buffer. */
export function rowsPerBlock(shape: readonly number[]): 64 | 128 {
  return shape[shape.length - 2] % limits.tmemLanes === 0 ? 128 : 64;
}

/**
 * A block of 128 rows takes one lane each. A block of 64 takes the first 16 lanes of each warp's 32, and
 * if it is folded, its right half takes the others.
 * Scales fold their rows into 32 lanes, four to a cell, and every warp's lanes hold a copy.
 * Further blocks, and then leading axes, repeat along the columns.
 */
export function tmemLayout({ shape, elementBytes, scales, folded }: TmemShape): TmemLayout {
  const [row, column] = [shape.length - 2, shape.length - 1];
  const perCell = CELL_BYTES / elementBytes;
  const lanes = { 128: [along(row, 128, 1)], 64: [along(row, 16, 1), replicated(2), along(row, 4, 16)] };
  if (folded) {
    const half = shape[column] / 2;
    const matrix: TmemLayout = new Layout(shape.length, {
      lane: lanes[64].with(1, along(column, 2, half)),
      slot: [along(column, half, 1)],
    });
    return shape.reduceRight((covered, extent, axis) => covered.cover("slot", axis, extent), matrix);
  }
  const cell: TmemLayout = new Layout(shape.length, {
    lane: scales ? [along(row, LANES_PER_WARP, 1), replicated(4)] : lanes[rowsPerBlock(shape)],
    slot: [along(column, perCell, 1)],
  });
  const start = scales ? cell.cover("slot", row, shape[row]) : cell;
  return shape.reduceRight((covered, extent, axis) => covered.cover("slot", axis, extent), start);
}

/** A TMEM address, or the distance between two. */
export function cellAddress(lane: number, column: number): number {
  return lane * 0x10000 + column;
}
