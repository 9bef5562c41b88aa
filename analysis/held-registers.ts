/** The registers of one thread's program that stay taken all through a loop, and those that it may use. */

import * as ptx from "../dialects/ptx/index.ts";
import { isKernel, kernelOf } from "../dialects/ptx/kernel.ts";
import { bitWidth, freeValues, i1, type Operation, type UseIndex, type Value } from "../ir/index.ts";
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

/** Whether ptxas can keep it in a uniform register, or needs none: it comes from parameters and the CTA's place alone. */
function isUniform(value: Value, uses: UseIndex, known: Map<Value, boolean>): boolean {
  const op = uses.definingOp(value);
  if (!op) return isKernel(uses.ancestors(value)[0]);
  if (ptx.SpecialOp.is(op)) return !/^(tid|laneid)/.test(ptx.SpecialOp.view(op).register);
  const result =
    known.get(value) ??
    (ptx.ShflOp.is(op)
      ? uses.constant(ptx.ShflOp.view(op).lane) !== undefined && ptx.ShflOp.view(op).mode === "idx"
      : op.regions.length === 0 && op.operands.every((operand) => isUniform(operand, uses, known)));
  known.set(value, result);
  return result;
}

/** For what the loop carries, and what it reads from outside. */
export function heldRegisters(loop: Operation, uses: UseIndex): number {
  const known = new Map<Value, boolean>();
  const inits = new Set(loop.operands);
  const read = [...freeValues(loop)].filter((value) => !inits.has(value) && !isUniform(value, uses, known));
  return [...read, ...loop.results]
    .filter(({ type }) => type !== i1)
    .reduce((sum, { type }) => sum + Math.ceil(bitWidth(type) / REGISTER_BITS), 0);
}
