/** Matrix descriptors, and the operands in shared memory that they describe. */
import type { Access } from "../checks/access.ts";
import { sharedRange } from "../machine/addressing.ts";
import type { Block } from "../machine/block.ts";
import { SWIZZLES, type Swizzle, swizzled } from "../machine/swizzle.ts";
import type { Warp } from "../machine/warp.ts";
import { decodePaddedSlot, decodeWord, type ElementType } from "./elements.ts";

export const CHUNK = 16;
/** Every MMA takes this much of each row along K, and twice as much of the B that meets a sparse A. */
export const K_BYTES = 32;

export interface Descriptor {
  readonly start: number;
  readonly leading: number;
  readonly stride: number;
  readonly swizzle: Swizzle;
  /** `leading` is the address at which K goes on, after the end of a swizzled row. */
  readonly continues: boolean;
}

/** By the top three bits. wgmma's two-bit field is the upper two of them. */
const SWIZZLE_MODES: readonly (Swizzle | undefined)[] = [
  SWIZZLES.none,
  SWIZZLES["128B_ATOM_32B"],
  SWIZZLES["128B"],
  undefined,
  SWIZZLES["64B"],
  undefined,
  SWIZZLES["32B"],
];

export function showDescriptor(low: number, high: number): string {
  return `0x${[high, low].map((word) => (word >>> 0).toString(16).padStart(8, "0")).join("")}`;
}

export function decodeDescriptor(
  warp: Warp,
  lane: number,
  low: number,
  high: number,
  family: "wgmma" | "tcgen05",
): Descriptor {
  const refuse = (kind: "illegal" | "unsupported", problem: string): never =>
    warp.fail(kind, lane, `the matrix descriptor ${showDescriptor(low, high)} ${problem}`);
  const isTcgen05 = family === "tcgen05";
  if (isTcgen05 && ((high >> 14) & 7) !== 1) refuse("illegal", "must have 1 in bits 46-48");
  const continues = isTcgen05 && ((high >> 20) & 1) === 1;
  if (continues && (warp.grid.architecture !== 103 || SWIZZLE_MODES[high >>> 29] !== SWIZZLES["128B"]))
    refuse("illegal", "has an absolute leading address, which needs sm_103a and the 128B swizzle");
  if (low & 0xc000c000 || high & (isTcgen05 ? 0x1fe00000 : 0x3ff1c000))
    refuse("illegal", "has reserved bits set; is its address masked with 0x3FFFF?");
  const swizzle =
    SWIZZLE_MODES[high >>> 29] ??
    refuse("illegal", `has the swizzle mode ${high >>> 29}, which does not exist`);
  if ((high >> 17) & 7 && swizzle !== SWIZZLES.none)
    refuse(
      "unsupported",
      "has a swizzle and a base offset, which is not modelled; align the tile to its swizzle pattern",
    );
  return {
    start: (low & 0x3fff) << 4,
    leading: ((low >> 16) & 0x3fff) << 4,
    stride: (high & 0x3fff) << 4,
    swizzle,
    continues,
  };
}

/** The address of byte `byte` of row `row` in a K-major operand. */
export function kMajorAddress(
  { start, leading, stride, swizzle, continues }: Descriptor,
  row: number,
  byte: number,
): number {
  const rowStart = start + (row >> 3) * stride + (row & 7) * swizzle.width;
  const beyond = continues ? (start % swizzle.width) + byte - swizzle.width : -1;
  if (beyond >= 0) return swizzled(rowStart - start + leading + beyond, swizzle);
  return swizzle.mask === 0
    ? rowStart + (byte >> 4) * leading + (byte & 15)
    : swizzled(rowStart + byte, swizzle);
}

/** The address of byte `byte` along M or N, at index `k`, in an MN-major operand. */
function mnMajorAddress({ start, leading, stride, swizzle }: Descriptor, byte: number, k: number): number {
  const { width, rows } = swizzle;
  const inAtom = (byte & (width - 1)) + (k & (rows - 1)) * width;
  const alongMn = (byte / width) | 0;
  const alongK = (k / rows) | 0;
  return swizzle.mask === 0
    ? start + inAtom + alongMn * stride + alongK * leading
    : swizzled(start + inAtom + alongMn * leading + alongK * stride, swizzle);
}

export function requireKMajor(
  warp: Warp,
  lane: number,
  { start, swizzle, continues }: Descriptor,
  bytes: number,
): void {
  if (swizzle === SWIZZLES["128B_ATOM_32B"])
    warp.fail("illegal", lane, "a K-major operand cannot have the swizzle with 32-byte atoms");
  if (swizzle.mask !== 0 && !continues && (start % swizzle.width) + bytes > swizzle.width) {
    warp.fail(
      "unsupported",
      lane,
      `a K slice that crosses the end of a ${swizzle.width}-byte swizzled row is not modelled`,
    );
  }
}

/** One instruction's reads of a block's shared memory. `access` is null without checks. */
export interface SharedReader {
  readonly warp: Warp;
  readonly lane: number;
  readonly block: Block;
  readonly access: Access | null;
}

export function readChunk({ warp, lane, block, access }: SharedReader, address: number, bytes: number): void {
  sharedRange(warp, lane, block, address, bytes, 1);
  if (access && warp.order) block.shared.shadow?.touch(warp.order, access, address, bytes);
}

export interface SharedOperand {
  readonly descriptor: Descriptor;
  readonly type: ElementType;
  readonly mnMajor: boolean;
  /** The elements along K. */
  readonly k: number;
  /** The bytes that they take, if not `K_BYTES`. */
  readonly kBytes?: number;
}

/** Decodes `count` rows from `firstRow` into `out`, where the first becomes row `outRow`. */
export function readSharedOperand(
  reader: SharedReader,
  operand: SharedOperand,
  firstRow: number,
  count: number,
  out: Float64Array,
  outRow: number,
): void {
  const { descriptor, type, k, kBytes = K_BYTES } = operand;
  const { words, bytes } = reader.block.shared;
  const perChunk = (k * CHUNK) / kBytes;
  const perWord = perChunk / 4;
  if (operand.mnMajor) {
    for (let index = 0; index < k; index++) {
      for (let row = 0; row < count; row += perChunk) {
        const address = mnMajorAddress(descriptor, ((firstRow + row) * CHUNK) / perChunk, index);
        readChunk(reader, address, CHUNK);
        for (let word = 0; word < 4; word++)
          decodeWord(type, words[(address >> 2) + word], out, (outRow + row + word * perWord) * k + index, k);
      }
    }
    return;
  }
  requireKMajor(reader.warp, reader.lane, descriptor, kBytes);
  const usedBytes = (perChunk * type.bits) / 8;
  for (let row = 0; row < count; row++) {
    for (let chunk = 0; chunk < kBytes / CHUNK; chunk++) {
      const address = kMajorAddress(descriptor, firstRow + row, chunk * CHUNK);
      const at = (outRow + row) * k + chunk * perChunk;
      readChunk(reader, address, usedBytes);
      if (usedBytes < CHUNK) decodePaddedSlot(type, bytes, address, out, at);
      else
        for (let word = 0; word < 4; word++)
          decodeWord(type, words[(address >> 2) + word], out, at + word * perWord, 1);
    }
  }
}
