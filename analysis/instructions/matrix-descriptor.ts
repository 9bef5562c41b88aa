/**
 * The 64-bit word by which wgmma and tcgen05 find a matrix in shared memory. Only its lowest field, the
 * start address, changes from one instruction to the next; everything else follows from the layout.
 */
import { CHUNK_BYTES, ROW_GROUP, type SharedLayout, type SlabBytes } from "../../layout/index.ts";

/** Which axis of an MMA's operand is contiguous: the summed one, or A's rows or B's columns. */
export type Major = "k" | "mn";
export type DescriptorFormat = "wgmma" | "tcgen05";

/** The two halves of a descriptor whose start address is zero. */
export interface DescriptorWords {
  readonly low: number;
  readonly high: number;
}

export interface MatrixStrides {
  readonly slabBytes: SlabBytes;
  readonly wideChunks?: boolean;
  readonly leadingBytes: number;
  readonly strideBytes: number;
}

/** Addresses and strides are counted in units of this many bytes. */
export const DESCRIPTOR_UNIT = 16;

/** An address in a cluster carries its block's rank above these bits. */
export const SHARED_OFFSET_MASK = 0x3ffff;

const swizzleCodes: Readonly<Record<SlabBytes, number>> = { 0: 0, 16: 0, 32: 3, 64: 2, 128: 1 };

export function matrixStrides(layout: SharedLayout, major: Major): MatrixStrides {
  const { slabBytes, slabStrideBytes } = layout;
  if (layout.wideChunks) {
    return {
      slabBytes,
      wideChunks: true,
      leadingBytes: slabStrideBytes,
      strideBytes: layout.swizzledChunks * slabBytes,
    };
  }
  const rowGroupBytes = ROW_GROUP * slabBytes;
  if (slabBytes === CHUNK_BYTES && major === "mn") {
    return { slabBytes, leadingBytes: rowGroupBytes, strideBytes: slabStrideBytes };
  }
  // One instruction's K never leaves a swizzled slab, so there the hardware ignores the leading offset.
  const crossesSlabs = major === "mn" || slabBytes === CHUNK_BYTES;
  return {
    slabBytes,
    leadingBytes: crossesSlabs ? slabStrideBytes : DESCRIPTOR_UNIT,
    strideBytes: rowGroupBytes,
  };
}

export function descriptorWords(strides: MatrixStrides, format: DescriptorFormat): DescriptorWords {
  const version = format === "tcgen05" ? 1 << 14 : 0;
  const swizzle = strides.wideChunks ? 1 << 29 : swizzleCodes[strides.slabBytes] << 30;
  return {
    low: (strides.leadingBytes / DESCRIPTOR_UNIT) << 16,
    high: (strides.strideBytes / DESCRIPTOR_UNIT) | version | swizzle,
  };
}
