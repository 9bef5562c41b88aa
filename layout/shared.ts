/** Layouts of shared memory: a map from an offset to an element, and a swizzle of the resulting address. */

import { alignUp } from "../numerics/integers.ts";
import { Layout } from "./layout.ts";

/** The width of a slab in bytes. The three widest are swizzled; 0 is plain row-major order. */
export type SlabBytes = 0 | 16 | 32 | 64 | 128;
export const slabWidths: readonly SlabBytes[] = [128, 64, 32, 16, 0];

/** A swizzle repeats after this many rows, and tensor cores read rows in groups of this size. */
export const ROW_GROUP = 8;
/** The bytes that a swizzle keeps together. */
export const CHUNK_BYTES = 16;
/** The swizzle takes its key from the address bits above one line of all the banks. */
export const LINE_BYTES = 128;

/**
 * The last two axes are cut into slabs, each all the rows by `slabBytes` of columns, stored one after
 * another; leading axes come outermost. That is what a TMA box writes and what a matrix descriptor reads.
 */
export class SharedLayout {
  readonly shape: readonly number[];
  readonly elementBytes: number;
  readonly slabBytes: SlabBytes;
  /** The swizzle moves 32 bytes at a time. Only so can tcgen05 read 32-bit values whose K is not contiguous. */
  readonly wideChunks: boolean;
  /** From the offset in elements, before the swizzle, to coordinates. */
  readonly offsets: Layout<"offset">;

  /** Slabs need at least two axes. */
  constructor(shape: readonly number[], elementBytes: number, slabBytes: SlabBytes, wideChunks = false) {
    this.wideChunks = wideChunks;
    this.shape = shape;
    this.elementBytes = elementBytes;
    this.slabBytes = slabBytes;
    let offsets = new Layout<"offset">(shape.length, { offset: [] });
    if (slabBytes > 0) {
      const rowAxis = shape.length - 2;
      offsets = offsets
        .repeat("offset", rowAxis + 1, slabBytes / elementBytes)
        .repeat("offset", rowAxis, alignUp(shape[rowAxis], ROW_GROUP));
    }
    this.offsets = shape.reduceRight(
      (covered, extent, axis) => covered.cover("offset", axis, extent),
      offsets,
    );
  }

  get bytes(): number {
    return this.offsets.size("offset") * this.elementBytes;
  }

  /** What the buffer's address must be a multiple of, for the swizzle and for TMA. */
  get alignment(): number {
    return Math.max(this.bytes < CHUNK_BYTES ? CHUNK_BYTES : LINE_BYTES, ROW_GROUP * this.slabBytes);
  }

  get chunkBytes(): number {
    return this.wideChunks ? 2 * CHUNK_BYTES : CHUNK_BYTES;
  }

  /** How many chunks of a row the swizzle permutes; 1 when there is none. */
  get swizzledChunks(): number {
    return Math.max(1, this.slabBytes / this.chunkBytes);
  }

  /** The distance from one slab to the next. */
  get slabStrideBytes(): number {
    return this.offsets.extents[this.shape.length - 2] * this.slabBytes;
  }

  /** The offset that TMA and descriptors take: they apply the swizzle themselves. */
  unswizzledByteOffset(coordinates: readonly number[]): number {
    return this.offsets.locate(coordinates).offset * this.elementBytes;
  }

  byteOffset(coordinates: readonly number[]): number {
    const offset = this.unswizzledByteOffset(coordinates);
    return offset ^ ((Math.floor(offset / LINE_BYTES) % this.swizzledChunks) * this.chunkBytes);
  }
}

/** The slab widths for a buffer, best first: those that waste no space and spread rows over the most banks. */
export function rankedSlabWidths(shape: readonly number[], elementBytes: number): SlabBytes[] {
  if (shape.length < 2) return [0];
  const rowBytes = shape[shape.length - 1] * elementBytes;
  const swizzled = slabWidths.filter((width) => width > CHUNK_BYTES && rowBytes % width === 0);
  return shape[shape.length - 2] < ROW_GROUP ? [0, ...swizzled, 16] : [...swizzled, 0, 16];
}
