import type { TensorMapFences } from "../checks/tensor-map-fences.ts";
import type { Program } from "../program/program.ts";
import type { Declaration } from "../ptx/syntax.ts";
import type { Reporter } from "../reporter.ts";
import type { Heap } from "./device-memory.ts";
import type { Allocation, Region } from "./region.ts";

export type Dim3 = readonly [number, number, number];

export function volume([x, y, z]: Dim3): number {
  return x * y * z;
}

export function coordinatesOf(index: number, [x, y]: Dim3): Dim3 {
  return [index % x, Math.floor(index / x) % y, Math.floor(index / (x * y))];
}

/** The state of one launch that all its blocks share. */
export interface Grid {
  readonly program: Program;
  readonly architecture: number;
  readonly multiprocessors: number;
  readonly heap: Heap;
  /** What the driver gives a cooperative launch for its barrier; null for any other launch. */
  workspace: Allocation | null;
  readonly parameters: Region;
  readonly globalAddresses: ReadonlyMap<Declaration, number>;
  /** In blocks. */
  readonly shape: Dim3;
  readonly blockShape: Dim3;
  readonly clusterShape: Dim3;
  readonly clusterCounts: Dim3;
  /** The launch or the kernel names a cluster's shape. */
  readonly explicitCluster: boolean;
  /** The offset at which a block's shared memory ends. */
  readonly sharedEnd: number;
  readonly checks: boolean;
  /** Null without checks. */
  readonly tensorMapFences: TensorMapFences | null;
  readonly exactMma: boolean;
  readonly stepLimit: number;
  readonly reporter: Reporter;
  /** An integer below `bound`, from the seed. */
  readonly random: (bound: number) => number;
  /** Register files that finished warps have left, with their constants in place. */
  readonly spareRegisters: Int32Array[];
  /** The first cluster that has neither started nor been cancelled. */
  nextCluster: number;
  /** Counts the events that can end a spin on memory: changed flags, and threads that exit. */
  signals: number;
  /** Counts all that shows a kernel to be getting somewhere. */
  progress: number;
  output: string;
}

/** Mulberry32. */
export function seededRandom(seed: number): (bound: number) => number {
  let state = seed | 0;
  return (bound) => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) % bound;
  };
}
