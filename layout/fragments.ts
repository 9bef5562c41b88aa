/**
 * The register fragments of `mma.sync`, which wgmma and tensor memory's 16-lane shapes share. Each is one
 * warp's part of one instruction; whole tiles come from `repeat`, `replicate` and `cover`.
 */
import { along, replicated } from "./digits.ts";
import { type RegisterLayout, registerLayout } from "./registers.ts";

/** The 16x8 accumulator. */
export const accumulatorFragment: RegisterLayout = registerLayout(2, {
  register: [along(1, 2, 1), along(0, 2, 8)],
  lane: [along(1, 4, 2), along(0, 8, 1)],
});

/** A as (m, k): 16 rows of 32 bytes. */
export function lhsFragment(elementBytes: number): RegisterLayout {
  const perWord = 4 / elementBytes;
  return registerLayout(2, {
    register: [along(1, perWord, 1), along(0, 2, 8), along(1, 2, 4 * perWord)],
    lane: [along(1, 4, perWord), along(0, 8, 1)],
  });
}

/** B as (k, n): 8 columns of 32 bytes. */
export function rhsFragment(elementBytes: number): RegisterLayout {
  const perWord = 4 / elementBytes;
  return registerLayout(2, {
    register: [along(0, perWord, 1), along(0, 2, 4 * perWord)],
    lane: [along(0, 4, perWord), along(1, 8, 1)],
  });
}

/** A sparse A's metadata, as 16 rows of four i16: one word in each lane, for two instructions on 16-bit inputs or one on bytes. */
export function metadataFragment(elementBytes: number): RegisterLayout {
  return elementBytes === 2
    ? registerLayout(2, { register: [along(0, 2, 8)], lane: [along(1, 4, 1), along(0, 8, 1)] })
    : registerLayout(2, {
        register: [along(1, 2, 1)],
        lane: [along(0, 2, 8), along(1, 2, 2), along(0, 8, 1)],
      });
}

/** The block scales of A's 16 rows, and of B's 8 columns, as a word of four in each lane. */
export const scaleFragments: readonly [RegisterLayout, RegisterLayout] = [
  registerLayout(2, { register: [along(1, 4, 1)], lane: [along(0, 2, 8), replicated(2), along(0, 8, 1)] }),
  registerLayout(2, { register: [along(1, 4, 1)], lane: [replicated(4), along(0, 8, 1)] }),
];
