import type { Program } from "../program/program.ts";
import {
  FIRST_SHARED_OFFSET,
  GROUP_SCRATCH_OFFSET,
  GROUP_SCRATCH_REGISTER,
  RANK_SHIFT,
  WORD,
} from "./address-map.ts";
import { SHARED_ALLOCATION_UNIT } from "./chip.ts";
import { coordinatesOf, type Dim3, volume } from "./grid.ts";
import type { Warp } from "./warp.ts";

type Special = (warp: Warp, lane: number) => number;

const VECTORS: Readonly<Record<string, (warp: Warp, lane: number) => Dim3>> = {
  tid: (warp, lane) => coordinatesOf(32 * warp.index + lane, warp.grid.blockShape),
  ntid: ({ grid }) => grid.blockShape,
  ctaid: ({ block }) => block.id,
  nctaid: ({ grid }) => grid.shape,
  clusterid: ({ block }) => block.cluster.id,
  nclusterid: ({ grid }) => grid.clusterCounts,
  cluster_ctaid: ({ block, grid }) => coordinatesOf(block.rank, grid.clusterShape),
  cluster_nctaid: ({ grid }) => grid.clusterShape,
};

/** The block's shared memory, without the part below it that the system reserves. */
function allocatedShared({ grid }: Warp): number {
  return Math.ceil((grid.sharedEnd - FIRST_SHARED_OFFSET) / SHARED_ALLOCATION_UNIT) * SHARED_ALLOCATION_UNIT;
}

const SPECIALS: ReadonlyMap<string, Special> = new Map([
  ...Object.entries(VECTORS).flatMap(([name, read]) =>
    [..."xyzw"].map((axis, index): [string, Special] => [
      `%${name}.${axis}`,
      (warp, lane) => read(warp, lane)[index] ?? 0,
    ]),
  ),
  ...Object.entries<Special>({
    "%laneid": (_, lane) => lane,
    "%warpid": (warp) => warp.index,
    "%nwarpid": () => 64,
    "%smid": ({ block, grid }) => block.index % grid.multiprocessors,
    "%nsmid": ({ grid }) => grid.multiprocessors,
    "%gridid": () => 1,
    "%cluster_ctarank": ({ block }) => block.rank,
    "%cluster_nctarank": ({ grid }) => volume(grid.clusterShape),
    "%lanemask_eq": (_, lane) => 1 << lane,
    "%lanemask_lt": (_, lane) => ~(-1 << lane),
    "%lanemask_le": (_, lane) => ~(-2 << lane),
    "%lanemask_gt": (_, lane) => -2 << lane,
    "%lanemask_ge": (_, lane) => -1 << lane,
    "%dynamic_smem_size": ({ grid }) => grid.sharedEnd - grid.program.dynamicSharedOffset,
    "%total_smem_size": allocatedShared,
    "%aggr_smem_size": (warp) => allocatedShared(warp) + FIRST_SHARED_OFFSET,
    "%reserved_smem_offset_begin": () => 0,
    "%reserved_smem_offset_end": () => FIRST_SHARED_OFFSET,
    "%reserved_smem_offset_cap": () => FIRST_SHARED_OFFSET,
    "%reserved_smem_offset_0": ({ block }) => block.rank << RANK_SHIFT,
    [GROUP_SCRATCH_REGISTER]: ({ block }) => (block.rank << RANK_SHIFT) + GROUP_SCRATCH_OFFSET,
    // Cooperative groups find the grid's barrier here, and take null for a launch that is not cooperative.
    "%envreg1": ({ grid }) => Math.floor((grid.workspace?.address ?? 0) / WORD),
    "%envreg2": ({ grid }) => (grid.workspace?.address ?? 0) % WORD,
    // No launch is part of a graph.
    "%current_graph_exec": () => 0,
  }),
]);

export function isSpecialRegister(name: string): boolean {
  return SPECIALS.has(name);
}

/** PTX has these, but leaves their values to the driver or the profiler. */
export function isDriverRegister(name: string): boolean {
  return /^%(envreg([12]?\d|3[01])|pm[0-7](_64)?)$/.test(name);
}

export function readsSpecialRegister({ specials }: Program, name: string): boolean {
  return [...specials.values()].includes(name);
}

export function loadSpecialRegisters(warp: Warp): void {
  for (const [slot, name] of warp.grid.program.specials) {
    const read = SPECIALS.get(name);
    for (let lane = 0; read && lane < 32; lane++) warp.ints[slot + lane] = read(warp, lane);
  }
}
