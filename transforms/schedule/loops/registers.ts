/** How a block's registers are shared out when a warpgroup that only loads joins those that compute. */

import { registersAtEntry, registersFor, roundDownRegisters } from "../../../analysis/register-pressure.ts";
import { GemmOp } from "../../../dialects/tile/index.ts";
import type { Grid, Role } from "../../../dialects/tile/scope.ts";
import { collect, type Value } from "../../../ir/index.ts";
import { limits, type Target } from "../../../targets/index.ts";

/** Enough for a producer that works out its tile's coordinates. */
const LEAST_PRODUCER_REGISTERS = 32;
/** The least that `setmaxnreg` allows, where the consumers need every register more. */
const STARVED_PRODUCER_REGISTERS = 24;
/** Enough that it never spills. */
const AMPLE_PRODUCER_REGISTERS = 56;

export interface RegisterSplit {
  /** The block's warps, the producer's included. */
  readonly warps: number;
  /** Absent: every warp keeps what it starts with. */
  readonly handOver?: { readonly producer: number; readonly consumer: number };
}

/** `consumersNeed` is given where it is known, so that the producer may have what they would leave unused. */
export function splitRegisters(
  consumerWarps: number,
  target: Target,
  consumersNeed = Infinity,
): RegisterSplit {
  const groups = consumerWarps / limits.warpsPerWarpgroup;
  const warps = consumerWarps + limits.warpsPerWarpgroup;
  const entry = registersAtEntry(warps);
  if (
    !target.features.has("setmaxnreg") ||
    !Number.isInteger(groups) ||
    entry === limits.registersPerThread
  ) {
    return { warps: consumerWarps + 1 };
  }
  const pool = entry * (groups + 1);
  const beside = (producer: number): number => roundDownRegisters((pool - producer) / groups);
  const isAmple =
    beside(AMPLE_PRODUCER_REGISTERS) >= consumersNeed && beside(AMPLE_PRODUCER_REGISTERS) > entry;
  const isTight =
    Number.isFinite(consumersNeed) &&
    consumersNeed > beside(LEAST_PRODUCER_REGISTERS) &&
    !target.features.has("tcgen05");
  const consumer = beside(
    isAmple ? AMPLE_PRODUCER_REGISTERS : isTight ? STARVED_PRODUCER_REGISTERS : LEAST_PRODUCER_REGISTERS,
  );
  return consumer > entry
    ? { warps, handOver: { consumer, producer: pool - consumer * groups } }
    : { warps: consumerWarps + 1 };
}

/** The split once ping-pong has doubled the consumers. A producer of several warps copies by threads, and needs more. */
export function splitDoubled(consumers: Role, producer: Role, target: Target): RegisterSplit {
  const size = consumers.endWarp;
  return splitRegisters(2 * size, target, producer.endWarp > size + 1 ? 0 : Infinity);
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
