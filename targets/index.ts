/** What each chip can do and how much it holds. Passes ask for features, never for a chip's name. */
import { alignUp } from "../numerics/integers.ts";

export const targetNames = ["sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120"] as const;
export type TargetName = (typeof targetNames)[number];

export type Feature =
  | "clusters"
  /** Conversions to and from fp8, and fp8 operands of some tensor core instruction. */
  | "fp8"
  /** `mma.sync` takes fp8 at full rate. */
  | "fp8MmaSync"
  | "multicast"
  /** The fp8 tensor cores keep only 13 fraction bits of their sums. */
  | "narrowFp8Sums"
  | "setmaxnreg"
  | "stmatrix"
  | "tcgen05"
  /** Bulk copies, and with them `elect.sync`, `mbarrier.try_wait` and byte counts on mbarriers. */
  | "tma"
  | "wgmma";

export interface Target {
  readonly name: TargetName;
  /** Ten times the major version plus the minor one. */
  readonly computeCapability: number;
  readonly ptxVersion: string;
  readonly features: ReadonlySet<Feature>;
  readonly sharedBytesPerBlock: number;
  readonly sharedBytesPerSm: number;
  readonly threadsPerSm: number;
}

/** Limits that every supported chip shares. */
export const limits = {
  warpSize: 32,
  warpsPerWarpgroup: 4,
  warpsPerBlock: 32,
  registersPerSm: 65536,
  registersPerThread: 255,
  /** A thread gets registers in multiples of this. */
  registerStep: 8,
  reservedSharedBytesPerBlock: 1024,
  namedBarriers: 16,
  blocksPerCluster: 8,
  tensorMapRank: 5,
  tensorMapBoxExtent: 256,
  tmemLanes: 128,
  tmemColumns: 512,
  maxDimension: 2 ** 31 - 1,
} as const;

/**
 * Each thread's share of the register file, unrounded, when a multiprocessor holds so many blocks of so many
 * warps. Its four quarters each hold a warp of every warpgroup, whole or not.
 */
export function registerShare(warps: number, blocks = 1): number {
  return limits.registersPerSm / (alignUp(warps, limits.warpsPerWarpgroup) * limits.warpSize * blocks);
}

function chip(
  name: TargetName,
  sharedKibPerSm: number,
  threadsPerSm: number,
  features: readonly Feature[],
): Target {
  return {
    name,
    computeCapability: Number.parseInt(name.slice("sm_".length), 10),
    ptxVersion: "8.7",
    features: new Set(features),
    sharedBytesPerSm: sharedKibPerSm * 1024,
    sharedBytesPerBlock: sharedKibPerSm * 1024 - limits.reservedSharedBytesPerBlock,
    threadsPerSm,
  };
}

const datacenter = ["fp8", "tma", "clusters", "stmatrix", "multicast", "setmaxnreg"] as const;

export const targets: Readonly<Record<TargetName, Target>> = {
  sm_80: chip("sm_80", 164, 2048, []),
  sm_89: chip("sm_89", 100, 1536, ["fp8", "fp8MmaSync", "narrowFp8Sums"]),
  sm_90a: chip("sm_90a", 228, 2048, [...datacenter, "wgmma", "narrowFp8Sums"]),
  sm_100a: chip("sm_100a", 228, 2048, [...datacenter, "tcgen05"]),
  sm_120: chip("sm_120", 100, 1536, ["fp8", "fp8MmaSync", "tma", "clusters", "stmatrix"]),
};

export function isTargetName(name: string): name is TargetName {
  return Object.hasOwn(targets, name);
}
