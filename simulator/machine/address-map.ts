/**
 * Where things are in the address space.
 *
 * A shared address is `rank << 24 | offset`, with offsets from 1024, as on the hardware. A generic address
 * names its window in the high word. Each allocation has 16 GiB of addresses to itself, and starts 256 bytes
 * below a multiple of 4 GiB, so that address arithmetic in 32 bits fails at once.
 */
export const FIRST_SHARED_OFFSET = 1024;
/** Cooperative groups keep their tiles of several warps in the reserved part, where this register says. */
export const GROUP_SCRATCH_REGISTER = "%reserved_smem_offset_1";
export const GROUP_SCRATCH_OFFSET = 512;
export const RANK_SHIFT = 24;
export const OFFSET_MASK = (1 << RANK_SHIFT) - 1;

export const WORD = 2 ** 32;
export const WINDOWS = { shared: 1, local: 2, param: 3 } as const;

export const ALLOCATION_SPAN = 2 ** 34;
export const ALLOCATION_START = 2 ** 33 - 256;
