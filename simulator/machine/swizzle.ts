/** A permutation of 16-byte chunks within rows of shared memory. It acts on the whole address. */
export interface Swizzle {
  /** The bytes of a row that it permutes; 16 for none. */
  readonly width: number;
  /** The rows after which the pattern repeats. */
  readonly rows: number;
  readonly mask: number;
  readonly shift: number;
}

export const SWIZZLES = {
  none: { width: 16, rows: 8, mask: 0, shift: 4 },
  "32B": { width: 32, rows: 8, mask: 1, shift: 4 },
  "64B": { width: 64, rows: 8, mask: 3, shift: 4 },
  "128B": { width: 128, rows: 8, mask: 7, shift: 4 },
  "128B_ATOM_32B": { width: 128, rows: 4, mask: 3, shift: 5 },
} as const satisfies Record<string, Swizzle>;

export function swizzled(address: number, { mask, shift }: Swizzle): number {
  return address ^ (((address >> 7) & mask) << shift);
}
