/** What one multiprocessor of each architecture can hold. */
import { FIRST_SHARED_OFFSET } from "./address-map.ts";

export interface Chip {
  /** For one block, without the part that the system reserves. */
  readonly sharedBytes: number;
  readonly residentWarps: number;
  readonly residentBlocks: number;
}

const DATA_CENTRE: Chip = { sharedBytes: 232448, residentWarps: 64, residentBlocks: 32 };
const DESKTOP: Chip = { sharedBytes: 101376, residentWarps: 48, residentBlocks: 24 };

const CHIPS: Readonly<Record<number, Chip>> = {
  80: { ...DATA_CENTRE, sharedBytes: 166912 },
  86: { ...DESKTOP, residentBlocks: 16 },
  87: { sharedBytes: 166912, residentWarps: 48, residentBlocks: 16 },
  90: DATA_CENTRE,
  100: DATA_CENTRE,
  101: { ...DESKTOP, sharedBytes: 232448 },
  103: DATA_CENTRE,
  110: { ...DESKTOP, sharedBytes: 232448 },
};

/** As many as an H100 has. */
export const DEFAULT_MULTIPROCESSORS = 132;

export const SHARED_ALLOCATION_UNIT = 128;

export function chipOf(architecture: number): Chip {
  return CHIPS[architecture] ?? DESKTOP;
}

/** The most blocks that can share a multiprocessor. Registers may allow fewer, but only ptxas knows how many they need. */
export function blocksPerMultiprocessor(chip: Chip, threads: number, sharedEnd: number): number {
  const sharedPerBlock = Math.ceil(sharedEnd / SHARED_ALLOCATION_UNIT) * SHARED_ALLOCATION_UNIT;
  return Math.min(
    chip.residentBlocks,
    Math.floor(chip.residentWarps / Math.ceil(threads / 32)),
    Math.floor((chip.sharedBytes + FIRST_SHARED_OFFSET) / sharedPerBlock),
  );
}
