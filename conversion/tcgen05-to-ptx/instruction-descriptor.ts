/** The 32-bit word that tells `tcgen05.mma` its shape, types and major-ness. */
import type { MmaInput, MmaSum } from "../../dialects/nvgpu/mma-types.ts";

export type MmaKind = "f16" | "tf32" | "f8f6f4" | "i8" | "mxf8f6f4" | "mxf4" | "mxf4nvf4";

/** A type's code is its position within its kind, so different kinds reuse codes. */
const inputs: Readonly<Record<MmaInput, { readonly kind: MmaKind; readonly code: number }>> = {
  f16: { kind: "f16", code: 0 },
  bf16: { kind: "f16", code: 1 },
  tf32: { kind: "tf32", code: 2 },
  e4m3: { kind: "f8f6f4", code: 0 },
  e5m2: { kind: "f8f6f4", code: 1 },
  e2m1: { kind: "mxf4", code: 1 },
  s8: { kind: "i8", code: 1 },
};

const accumulatorCodes: Readonly<Record<MmaSum, number>> = { f16: 0, f32: 1, s32: 2 };

export interface MmaInstruction {
  /** Rows and columns of D; for a pair of blocks, those of the whole pair. */
  readonly m: number;
  readonly n: number;
  readonly a: MmaInput;
  readonly b: MmaInput;
  readonly d: MmaSum;
  readonly aIsMnMajor: boolean;
  readonly bIsMnMajor: boolean;
  /** For a block-scaled MMA: which byte of their TMEM cells holds the scales of A and of B. */
  readonly scaleBytes?: readonly [number, number];
  /** The scales are e4m3, not powers of two. */
  readonly hasFineScales?: boolean;
  /** For a sparse A: which of a pair of TMEM columns holds the metadata. */
  readonly sparsitySelector?: number;
}

export function mmaKind({ a, scaleBytes, hasFineScales }: MmaInstruction): MmaKind {
  if (hasFineScales) return "mxf4nvf4";
  return scaleBytes && a !== "e2m1" ? "mxf8f6f4" : inputs[a].kind;
}

export function instructionDescriptor(mma: MmaInstruction): number {
  const shared =
    (mma.sparsitySelector === undefined ? 0 : mma.sparsitySelector | (1 << 2)) |
    (inputs[mma.a].code << 7) |
    (inputs[mma.b].code << 10) |
    (Number(mma.aIsMnMajor) << 15) |
    (Number(mma.bIsMnMajor) << 16) |
    ((mma.n >> 3) << 17) |
    ((mma.m >> 4) << 24);
  if (!mma.scaleBytes) return shared | (accumulatorCodes[mma.d] << 4);
  const [byteOfA, byteOfB] = mma.scaleBytes;
  const scalesArePowersOfTwo = Number(!mma.hasFineScales) << 23;
  return shared | (byteOfB << 4) | scalesArePowersOfTwo | (byteOfA << 29);
}
