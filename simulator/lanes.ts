/** Sets of a warp's lanes, as 32-bit masks. */
import { formatRanges } from "./diagnostics.ts";

export const ALL_LANES = -1;

export function firstLane(mask: number): number {
  return 31 - Math.clz32(mask & -mask);
}

export function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

export function lanesOf(mask: number): number[] {
  const lanes: number[] = [];
  for (let rest = mask; rest !== 0; rest &= rest - 1) lanes.push(firstLane(rest));
  return lanes;
}

export function describeLanes(mask: number): string {
  return `${countBits(mask) === 1 ? "lane" : "lanes"} ${formatRanges(lanesOf(mask))}`;
}
