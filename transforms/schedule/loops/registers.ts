/** How a block's registers are shared out when a warpgroup that only loads joins those that compute. */

import { GemmOp } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { bitWidth, collect, elementCount, type TensorType, type Value } from "../../../ir/index.ts";
import { limits, registerShare, type Target } from "../../../targets/index.ts";

const REGISTER_BITS = 32;
/** Enough for a loader that works out its tile's coordinates. */
const LEAST_LOADER_REGISTERS = 32;
/** The least that `setmaxnreg` allows, where the consumers need every register more. */
const STARVED_LOADER_REGISTERS = 24;
/** Enough that it never spills. */
const AMPLE_LOADER_REGISTERS = 56;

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

/** `workersNeed` is given where it is known, so that the loader may have what they would leave unused. */
export function splitRegisters(workerWarps: number, target: Target, workersNeed = Infinity): RegisterSplit {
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
  const beside = (loader: number): number => roundDown((pool - loader) / groups);
  const isAmple = beside(AMPLE_LOADER_REGISTERS) >= workersNeed && beside(AMPLE_LOADER_REGISTERS) > entry;
  const isTight =
    Number.isFinite(workersNeed) &&
    workersNeed > beside(LEAST_LOADER_REGISTERS) &&
    !target.features.has("tcgen05");
  const worker = beside(
    isAmple ? AMPLE_LOADER_REGISTERS : isTight ? STARVED_LOADER_REGISTERS : LEAST_LOADER_REGISTERS,
  );
  return worker > entry
    ? { warps, handOver: { worker, loader: pool - worker * groups } }
    : { warps: workerWarps + 1 };
}

/** The registers that each thread of so many warps needs for tensors or accumulators of these types. */
export function registersFor(types: readonly Pick<TensorType, "shape" | "element">[], warps: number): number {
  const bits = types.reduce((sum, { shape, element }) => sum + elementCount(shape) * bitWidth(element), 0);
  return bits / (REGISTER_BITS * warps * limits.warpSize);
}

/** Left for addresses and an epilogue beside the accumulators. */
const BESIDE_A_SUM = 64;

/** What the consumers need, where something simple tells: one accumulator out of TMEM, or many in registers. */
export function registersOfConsumers({ body, warps }: Grid, { features }: Target): number {
  const mmas = collect(body, GemmOp);
  const results = new Set<Value>(mmas.map(({ result }) => result));
  const accumulators = mmas.filter(({ c }) => !results.has(c)).map(({ c }) => c.type);
  const isKnown = features.has("tcgen05") ? mmas.length === 1 : accumulators.length > 2;
  return isKnown ? registersFor(accumulators, warps) + BESIDE_A_SUM : Infinity;
}
