/**
 * Swizzles keep accesses of 16 bytes to different rows apart. Lanes can still meet in a bank, as with the pairs of an f32
 * accumulator, or long runs of a single row. Then half of the lanes take two of their accesses in the other order:
 *
 *   rows 0 to 3 store first   columns 0-3, 4-7     chunks 0 1, 1 0, 2 3, 3 2
 *   with a skew               columns 0-3, 20-23   chunks 0 5, 1 4, 2 7, 3 6
 */

import { along, coordinatesOf, type Digit, REPLICATED } from "./digits.ts";
import { LANES, type RegisterLayout } from "./registers.ts";
import { LINE_BYTES } from "./shared.ts";

const BANK_BYTES = 4;

export interface Skew {
  /** The lanes that have this bit take the later access first. */
  readonly laneMask: number;
  /** From the earlier access of a pair to the later. */
  readonly step: Digit;
}

/** The cycles of one warp's access: each line's worth of lanes takes as many as it has words in one bank. */
export function wavefronts(addresses: readonly number[], bytes: number): number {
  const lanes = LINE_BYTES / Math.max(bytes, BANK_BYTES);
  let total = 0;
  for (let first = 0; first < addresses.length; first += lanes) {
    const words = new Set(addresses.slice(first, first + lanes).map((at) => Math.floor(at / BANK_BYTES)));
    const banks = new Array<number>(LINE_BYTES / BANK_BYTES).fill(0);
    for (const word of words) banks[word % banks.length]++;
    total += Math.max(...banks);
  }
  return total;
}

export type Direction = "load" | "store";

/** A skew costs a select for each word. Those of a load hold its user up, so it takes a worse conflict to pay for them. */
const LEAST_CONFLICT: Readonly<Record<Direction, number>> = { load: 4, store: 2 };

/** For accesses of `bytes` at the places of the `starts` digits, if a skew halves their cycles. */
export function planSkew(
  layout: RegisterLayout,
  starts: readonly Digit[],
  bytes: number,
  direction: Direction,
  addressOf: (coordinates: readonly number[]) => number,
): Skew | undefined {
  if (bytes < BANK_BYTES || starts.length === 0) return undefined;
  const origins = Array.from({ length: LANES }, (_, lane) =>
    coordinatesOf(layout.digits.lane, lane, layout.rank),
  );
  const plain = wavefronts(origins.map(addressOf), bytes);
  if (plain < (LEAST_CONFLICT[direction] * LANES * bytes) / LINE_BYTES) return undefined;
  for (const { size, axis, stride } of starts.filter((digit) => digit.axis !== REPLICATED)) {
    for (let distance = 1; size % (2 * distance) === 0; distance *= 2) {
      const step = along(axis, 2, distance * stride);
      for (let laneMask = 1; laneMask < LANES; laneMask *= 2) {
        const skewed = origins.map((at, lane) =>
          lane & laneMask ? at.with(axis, at[axis] + step.stride) : at,
        );
        if (2 * wavefronts(skewed.map(addressOf), bytes) <= plain) return { laneMask, step };
      }
    }
  }
  return undefined;
}
