/** What one SM does in a cycle, on a typical device of each chip. Only sm_90a's have been checked against a GPU. */

import type { TargetName } from "./index.ts";

export interface Rates {
  readonly device: string;
  readonly gigahertz: number;
  /** With 16-bit inputs, by the chip's best instruction and by `mma.sync`. */
  readonly tensorFlops: number;
  readonly mmaSyncFlops: number;
  readonly aluLanes: number;
  /** One instruction adds or multiplies two f32 values, or takes the maximum of three. */
  readonly pairsFloats?: boolean;
  readonly sfuLanes: number;
  readonly sharedBytes: number;
  /** An SM's share, when all are busy. */
  readonly l2Bytes: number;
  readonly dramBytes: number;
}

const common = { aluLanes: 128, sfuLanes: 16, sharedBytes: 128, l2Bytes: 45 };

const b200 = {
  ...common,
  device: "B200",
  gigahertz: 1.85,
  pairsFloats: true,
  tensorFlops: 8192,
  mmaSyncFlops: 2048,
  l2Bytes: 64,
  dramBytes: 26,
};
const rtxPro6000 = {
  ...common,
  device: "RTX PRO 6000",
  gigahertz: 2.6,
  tensorFlops: 1024,
  mmaSyncFlops: 1024,
  dramBytes: 3.3,
};

export const rates: Readonly<Record<TargetName, Rates>> = {
  sm_80: {
    ...common,
    device: "A100 80GB",
    gigahertz: 1.41,
    tensorFlops: 2048,
    mmaSyncFlops: 2048,
    aluLanes: 64,
    dramBytes: 12,
  },
  sm_86: { ...common, device: "A40", gigahertz: 1.74, tensorFlops: 1024, mmaSyncFlops: 1024, dramBytes: 4.3 },
  sm_89: {
    ...common,
    device: "L40S",
    gigahertz: 2.52,
    tensorFlops: 1024,
    mmaSyncFlops: 1024,
    dramBytes: 2.2,
  },
  sm_90a: {
    ...common,
    device: "H100 SXM",
    gigahertz: 1.755,
    tensorFlops: 4096,
    mmaSyncFlops: 2700,
    dramBytes: 13,
  },
  sm_100f: b200,
  sm_100a: b200,
  // Twice the exponentials of a B200.
  sm_103a: { ...b200, device: "B300", sfuLanes: 32 },
  sm_110a: { ...b200, device: "Jetson T5000", gigahertz: 1.57, dramBytes: 8 },
  sm_120: rtxPro6000,
  sm_120a: rtxPro6000,
  sm_121a: { ...rtxPro6000, device: "GB10", gigahertz: 2.4, dramBytes: 2.1 },
};
