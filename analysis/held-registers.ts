/** The registers of one thread's program that stay taken all through a loop, and those that it may use. */

import * as ptx from "../dialects/ptx/index.ts";
import { isKernel, kernelOf } from "../dialects/ptx/kernel.ts";
import {
  bitWidth,
  blocksOf,
  freeValues,
  i1,
  type Operation,
  ScalarType,
  type UseIndex,
  type Value,
  walk,
} from "../ir/index.ts";
import { limits } from "../targets/index.ts";
import { registersAtEntry } from "./register-pressure.ts";

const REGISTER_BITS = 32;

/** As the kernel's bounds, or the last `setmaxnreg` before the op, have it. */
export function registerLimit(op: Operation, uses: UseIndex): number | undefined {
  for (const inner of [op, ...uses.ancestors(op)]) {
    if (isKernel(inner)) {
      const { threads, minBlocks, maxRegisters } = kernelOf(inner);
      return maxRegisters ?? registersAtEntry(Math.ceil(threads / limits.warpSize), minBlocks);
    }
    const siblings = uses.placeOf(inner)?.block.operations ?? [];
    const change = siblings.slice(0, siblings.indexOf(inner)).findLast((it) => ptx.SetmaxnregOp.is(it));
    if (change) return ptx.SetmaxnregOp.view(change).count;
  }
  return undefined;
}

function givesAllLanesOneValue(op: Operation, uniform: ReadonlySet<Value>): boolean {
  const [special, shuffle] = [ptx.SpecialOp.match(op), ptx.ShflOp.match(op)];
  if (special) return !/^(tid|laneid)/.test(special.register);
  if (shuffle?.mode === "idx") return uniform.has(shuffle.lane);
  return op.regions.length === 0 && op.operands.every((operand) => uniform.has(operand));
}

/** Those that ptxas can keep in a uniform register, or that need none. */
export function uniformValues(func: Operation): ReadonlySet<Value> {
  const uniform = new Set<Value>(blocksOf(func)[0]?.arguments);
  walk(func, (op) => {
    if (givesAllLanesOneValue(op, uniform)) for (const result of op.results) uniform.add(result);
  });
  return uniform;
}

/** For what the loop carries, and what it reads from outside. */
export function heldRegisters(loop: Operation, uniform: ReadonlySet<Value>): number {
  const read = freeValues(loop).filter((value) => !loop.operands.includes(value) && !uniform.has(value));
  return [...read, ...loop.results]
    .filter(({ type }) => ScalarType.is(type) && type !== i1)
    .reduce((sum, { type }) => sum + Math.ceil(bitWidth(type) / REGISTER_BITS), 0);
}
