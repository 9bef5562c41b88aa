/** What each chip can do and how much it holds. Passes ask for features, never for a chip's name. */
import { alignUp } from "../numerics/index.ts";

/** Of the targets that a chip can run, the last suits it best. */
export const targetNames = [
  "sm_80",
  "sm_86",
  "sm_89",
  "sm_90a",
  "sm_100f",
  "sm_100a",
  "sm_103a",
  "sm_110a",
  "sm_120",
  "sm_120a",
  "sm_121a",
] as const;
export type TargetName = (typeof targetNames)[number];

export type Feature =
  | "clusters"
  /** A kernel may start before the one ahead of it in the stream has ended. */
  | "dependentLaunch"
  /** One instruction adds or multiplies two f32 values. */
  | "f32x2"
  /** Conversions to and from fp4, and MMAs with block scales. */
  | "fp4"
  /** Conversions to and from fp8, and fp8 operands of some tensor core instruction. */
  | "fp8"
  /** `mma.sync` takes fp8 at full rate. */
  | "fp8MmaSync"
  /** A running CTA can cancel one that has not started, and do its work. */
  | "launchControl"
  | "multicast"
  /** The fp8 tensor cores keep only 13 fraction bits of their sums. */
  | "narrowFp8Sums"
  /** `mma.sync` takes block scales. */
  | "scaledMmaSync"
  | "setmaxnreg"
  | "stmatrix"
  | "tcgen05"
  /** `tcgen05.mma` takes 8-bit integers. */
  | "tcgen05Int8"
  /** Bulk copies, and with them `elect.sync`, `mbarrier.try_wait` and byte counts on mbarriers. */
  | "tma"
  | "wgmma";

/** Where a target's code runs: on its own chip and all later ones, on those of its family, or on that chip alone. */
export type Portability = "later" | "family" | "chip";

export interface Target {
  readonly name: TargetName;
  /** Ten times the major version plus the minor one. */
  readonly computeCapability: number;
  readonly portability: Portability;
  /** The first version of PTX that has the target. */
  readonly ptxVersion: string;
  readonly features: ReadonlySet<Feature>;
  readonly sharedBytesPerBlock: number;
  readonly sharedBytesPerSm: number;
  readonly threadsPerSm: number;
  readonly blocksPerSm: number;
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
  /** The most arrivals, and the most bytes, that a phase of an mbarrier can wait for. */
  mbarrierCount: 2 ** 20 - 1,
  /** The most groups that a wait can leave running. Waiting for more of them is always right. */
  pendingCopyGroups: 63,
  pendingWgmmaGroups: 7,
  /** What ptxas needs in a thread beside the registers that one such instruction moves or accumulates in. */
  registersBesideWgmma: 26,
  registersBesideTmemAccess: 18,
  blocksPerCluster: 8,
  parameterBytes: 32764,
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
  ptxVersion: string,
  sharedKibPerSm: number,
  threadsPerSm: number,
  features: readonly Feature[],
): Target {
  return {
    name,
    computeCapability: Number.parseInt(name.slice("sm_".length), 10),
    portability: name.endsWith("a") ? "chip" : name.endsWith("f") ? "family" : "later",
    ptxVersion,
    features: new Set(features),
    sharedBytesPerSm: sharedKibPerSm * 1024,
    sharedBytesPerBlock: sharedKibPerSm * 1024 - limits.reservedSharedBytesPerBlock,
    threadsPerSm,
    blocksPerSm: threadsPerSm === 2048 ? 32 : name === "sm_86" ? 16 : 24,
  };
}

const sinceHopper = ["fp8", "tma", "clusters", "stmatrix", "dependentLaunch"] as const;
const datacenter = [...sinceHopper, "multicast", "setmaxnreg"] as const;
const withTensorMemory = [...datacenter, "tcgen05", "f32x2", "fp4", "launchControl"] as const;
const geforce = [...sinceHopper, "fp8MmaSync"] as const;
const geforceChip = [...geforce, "setmaxnreg", "fp4", "scaledMmaSync"] as const;

export const targets: Readonly<Record<TargetName, Target>> = {
  sm_80: chip("sm_80", "7.0", 164, 2048, []),
  sm_86: chip("sm_86", "7.1", 100, 1536, []),
  sm_89: chip("sm_89", "7.8", 100, 1536, ["fp8", "fp8MmaSync", "narrowFp8Sums"]),
  sm_90a: chip("sm_90a", "8.0", 228, 2048, [...datacenter, "wgmma", "narrowFp8Sums"]),
  sm_100f: chip("sm_100f", "8.8", 228, 2048, withTensorMemory),
  sm_100a: chip("sm_100a", "8.6", 228, 2048, [...withTensorMemory, "tcgen05Int8"]),
  sm_103a: chip("sm_103a", "8.8", 228, 2048, withTensorMemory),
  sm_110a: chip("sm_110a", "9.0", 228, 1536, [...withTensorMemory, "tcgen05Int8"]),
  sm_120: chip("sm_120", "8.7", 100, 1536, geforce),
  sm_120a: chip("sm_120a", "8.7", 100, 1536, geforceChip),
  sm_121a: chip("sm_121a", "8.8", 100, 1536, geforceChip),
};

/** Chips of one family have the same major version. A cubin runs within its family; other chips compile the PTX. */
export function isInFamily(target: Target, computeCapability: number): boolean {
  return Math.floor(target.computeCapability / 10) === Math.floor(computeCapability / 10);
}

export function runsOn(target: Target, computeCapability: number): boolean {
  if (target.portability === "chip") return target.computeCapability === computeCapability;
  const isReached = target.portability === "later" || isInFamily(target, computeCapability);
  return isReached && target.computeCapability <= computeCapability;
}

/** The latest target whose every kernel runs on a chip that gives a CTA this much shared memory. */
export function bestTargetFor(computeCapability: number, sharedBytes: number): TargetName | undefined {
  return targetNames.findLast(
    (name) => runsOn(targets[name], computeCapability) && targets[name].sharedBytesPerBlock <= sharedBytes,
  );
}

export function isTargetName(name: string): name is TargetName {
  return Object.hasOwn(targets, name);
}
