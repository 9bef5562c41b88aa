/** A register layout through which a tile passes from one shared buffer to its transpose without bank conflicts. */
import { primeFactors } from "./blocked.ts";
import { accumulatorFragment } from "./fragments.ts";
import { LANES, type RegisterLayout, registerLayout } from "./registers.ts";

/** `read` and `write` are the axes of `shape` that are contiguous in the source and in the destination. */
export function transposingLayout(
  shape: readonly number[],
  read: number,
  write: number,
  elementBytes: number,
  warps: number,
): RegisterLayout {
  let layout = warpTile(shape, read, write, elementBytes);
  for (const factor of primeFactors(warps)) {
    const extents = layout.extents;
    const left = (axis: number): number => shape[axis] / extents[axis];
    const roomiest = [...shape.keys()].reduce((best, axis) => (left(axis) > left(best) ? axis : best));
    layout = layout.repeat("warp", roomiest, factor);
  }
  return shape.reduceRight((covered, extent, axis) => covered.cover("register", axis, extent), layout);
}

function warpTile(
  shape: readonly number[],
  read: number,
  write: number,
  elementBytes: number,
): RegisterLayout {
  if (elementBytes === 2) {
    // A transposing ldmatrix reads eight whole rows, and leaves words that run along the written axis.
    const tile = accumulatorFragment.repeat("register", 1, shape[write] % 16 === 0 ? 2 : 1);
    return tile.mapDigits(shape.length, (digit) => ({ ...digit, axis: digit.axis === 0 ? read : write }));
  }
  // Each lane reads 16 bytes of its own row, which the swizzle spreads; a warp then writes neighbours.
  let run = 16 / elementBytes;
  while (shape[read] % run !== 0) run /= 2;
  let layout = registerLayout(shape.length).repeat("register", read, run);
  for (let lanes = 1; lanes < LANES; lanes *= 2) {
    layout = layout.repeat("lane", lanes < shape[write] ? write : read, 2);
  }
  return layout;
}
