/** How a block's registers are shared out when a warpgroup that only loads joins those that compute. */
import { bitWidth, elementCount, type TensorType } from "../../../../../ir/index.ts";
import { limits, registerShare, type Target } from "../../../../../targets/index.ts";

const REGISTER_BITS = 32;
/** Enough for a loader that works out its tile's coordinates. */
const LEAST_LOADER_REGISTERS = 32;

export interface RegisterSplit {
  /** The block's warps, the loader's included. */
  readonly warps: number;
  /** Absent: every warp keeps what it starts with. */
  readonly handOver?: { readonly loader: number; readonly worker: number };
}

const roundDown = (registers: number): number =>
  Math.floor(registers / limits.registerStep) * limits.registerStep;

/** The most registers that each thread of so many warps can start with. */
export function registersAtEntry(warps: number): number {
  return Math.min(limits.registersPerThread, roundDown(registerShare(warps)));
}

export function splitRegisters(workerWarps: number, target: Target): RegisterSplit {
  const groups = workerWarps / limits.warpsPerWarpgroup;
  const warps = workerWarps + limits.warpsPerWarpgroup;
  const entry = registersAtEntry(warps);
  if (
    !target.features.has("setmaxnreg") ||
    !Number.isInteger(groups) ||
    entry === limits.registersPerThread
  ) {
    return { warps: workerWarps + 1 };
  }
  const pool = entry * (groups + 1);
  const worker = roundDown((pool - LEAST_LOADER_REGISTERS) / groups);
  return worker > entry
    ? { warps, handOver: { worker, loader: pool - worker * groups } }
    : { warps: workerWarps + 1 };
}

/** The registers that each thread of so many warps needs for tensors or accumulators of these types. */
export function registersFor(types: readonly Pick<TensorType, "shape" | "element">[], warps: number): number {
  const bits = types.reduce((sum, { shape, element }) => sum + elementCount(shape) * bitWidth(element), 0);
  return bits / (REGISTER_BITS * warps * limits.warpSize);
}
