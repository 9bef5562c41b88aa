/** The registers that a thread needs for the tensors that are live, and those that it has. */

import { bitWidth, elementCount, type TensorType } from "../ir/index.ts";
import { limits, registerShare } from "../targets/index.ts";

const REGISTER_BITS = 32;

/** For addresses, counters and the temporaries of element-wise work. ptxas wants 26 beside one wgmma. */
export const SCALAR_REGISTERS = 26;

/** What each thread of so many warps holds of tensors or accumulators of these types. */
export function registersFor(types: readonly Pick<TensorType, "shape" | "element">[], warps: number): number {
  const bits = types.reduce((sum, { shape, element }) => sum + elementCount(shape) * bitWidth(element), 0);
  return bits / (REGISTER_BITS * warps * limits.warpSize);
}

/** Registers are handed out in steps. */
export function roundDownRegisters(registers: number): number {
  return Math.floor(registers / limits.registerStep) * limits.registerStep;
}

/** The most that each thread can start with, when an SM holds so many CTAs of so many warps. */
export function registersAtEntry(warps: number, ctas = 1): number {
  return Math.min(limits.registersPerThread, roundDownRegisters(registerShare(warps, ctas)));
}
