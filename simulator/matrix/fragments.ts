/** How a warp's registers hold the operands of mma.sync and wgmma. Lane l is in group l / 4, at place l % 4. */
import { f16 } from "../../numerics/index.ts";
import type { Warp } from "../machine/warp.ts";
import { decodeWord, type ElementType } from "./elements.ts";
import { A, type AccumulatorName, B, D } from "./product.ts";

/** One register of all the lanes: eight rows of `k` from `corner` on, and 16 bytes of each. */
function readRegister(
  ints: Int32Array,
  slot: number,
  type: ElementType,
  out: Float64Array,
  corner: number,
  k: number,
): void {
  const { bits, table } = type;
  if (bits !== 16) {
    for (let lane = 0; lane < 32; lane++)
      decodeWord(type, ints[slot + lane], out, corner + (lane >> 2) * k + ((lane & 3) * 32) / bits, 1);
    return;
  }
  for (let lane = 0; lane < 32; lane++) {
    const word = ints[slot + lane];
    const at = corner + (lane >> 2) * k + 2 * (lane & 3);
    out[at] = table[word & 0xffff];
    out[at + 1] = table[word >>> 16];
  }
}

/** Register j holds row `group + 8 * (j % 2)`, and the lane's word of the (j / 2)th 16 bytes. */
export function readFragmentA({ ints }: Warp, slots: Int32Array, type: ElementType, k: number): void {
  const perChunk = (128 / type.bits) | 0;
  for (let register = 0; register < slots.length; register++) {
    readRegister(ints, slots[register], type, A, 8 * (register & 1) * k + perChunk * (register >> 1), k);
  }
}

/** Register j holds column `group`, and the lane's word of the jth 16 bytes. */
export function readFragmentB({ ints }: Warp, slots: Int32Array, type: ElementType, k: number): void {
  const perChunk = (128 / type.bits) | 0;
  for (let register = 0; register < slots.length; register++)
    readRegister(ints, slots[register], type, B, perChunk * register, k);
}

/** Where lane 0's accumulator element `element` is in D, which has `m` rows. */
function cornerOf(element: number, m: number): number {
  return (8 * (element >> 2) + (element & 1)) * m + 8 * ((element >> 1) & 1);
}

function laneOffset(lane: number, m: number): number {
  return 2 * (lane & 3) * m + (lane >> 2);
}

export function readAccumulator(
  { ints, floats }: Warp,
  slots: Int32Array,
  type: AccumulatorName,
  m: number,
): void {
  for (let register = 0; register < slots.length; register++) {
    const slot = slots[register];
    const corner = cornerOf(type === "f16" ? 2 * register : register, m);
    if (type === "f32")
      for (let lane = 0; lane < 32; lane++) D[corner + laneOffset(lane, m)] = floats[slot + lane];
    else if (type === "s32")
      for (let lane = 0; lane < 32; lane++) D[corner + laneOffset(lane, m)] = ints[slot + lane];
    else {
      for (let lane = 0; lane < 32; lane++) {
        D[corner + laneOffset(lane, m)] = f16.decode(ints[slot + lane] & 0xffff);
        D[corner + laneOffset(lane, m) + m] = f16.decode(ints[slot + lane] >>> 16);
      }
    }
  }
}

export function writeAccumulator(
  { ints, floats }: Warp,
  slots: Int32Array,
  type: AccumulatorName,
  m: number,
): void {
  for (let register = 0; register < slots.length; register++) {
    const slot = slots[register];
    const corner = cornerOf(type === "f16" ? 2 * register : register, m);
    if (type === "f32")
      for (let lane = 0; lane < 32; lane++) floats[slot + lane] = D[corner + laneOffset(lane, m)];
    else if (type === "s32")
      for (let lane = 0; lane < 32; lane++) ints[slot + lane] = D[corner + laneOffset(lane, m)];
    else {
      for (let lane = 0; lane < 32; lane++) {
        ints[slot + lane] =
          f16.encode(D[corner + laneOffset(lane, m)]) |
          (f16.encode(D[corner + laneOffset(lane, m) + m]) << 16);
      }
    }
  }
}
