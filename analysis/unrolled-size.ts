/** Refuses, before any code is made, a kernel that would unroll into too much of it. */

import { GemmOp, RoleOp } from "../dialects/tile/index.ts";
import type { Grid } from "../dialects/tile/scope.ts";
import {
  DiagnosticError,
  elementCount,
  type Operation,
  opError,
  TensorType,
  type Value,
} from "../ir/index.ts";
import { counted } from "../ir/spelling.ts";
import { limits } from "../targets/index.ts";

/** Code is unrolled over a thread's elements, so this bounds its size. A thread has only 255 registers. */
export const MAX_ELEMENTS_PER_THREAD = 2048;

/** Passes may still move a tensor below this to shared memory. On a larger one, they would only run out of time. */
const HOPELESS_ELEMENTS_PER_THREAD = 16 * MAX_ELEMENTS_PER_THREAD;

export function tooManyElements(warps: number, each: number): string {
  return `gives each thread of ${counted(warps, "warp")} ${each} elements, above the limit of ${MAX_ELEMENTS_PER_THREAD}; use a smaller tile or more warps`;
}

/** Roughly in instructions. */
const MAX_UNROLLED_SIZE = 250_000;

/** A `math` function is a short routine for each element. */
const MATH_WEIGHT = 16;
/** An MMA takes a few instructions for each register of its result. */
const MMA_WEIGHT = 4;

function elementsOf(values: readonly Value[]): number {
  return values.reduce(
    (most, { type }) => (TensorType.is(type) ? Math.max(most, elementCount(type.shape)) : most),
    0,
  );
}

function weightOf(op: Operation): number {
  if (op.definition.dialect === "math") return MATH_WEIGHT;
  return GemmOp.is(op) ? MMA_WEIGHT : 1;
}

export function checkUnrolledSize(grid: Grid): void {
  let total = 0;
  const visit = (op: Operation, warps: number): void => {
    const role = RoleOp.match(op);
    for (const { operations } of op.regions.flatMap(({ blocks }) => blocks)) {
      for (const nested of operations) visit(nested, role ? role.endWarp - role.firstWarp : warps);
    }
    const perThread = Math.max(elementsOf(op.operands), elementsOf(op.results)) / (warps * limits.warpSize);
    if (perThread > HOPELESS_ELEMENTS_PER_THREAD)
      throw opError(op, tooManyElements(warps, Math.ceil(perThread)));
    total += Math.ceil(Math.min(perThread, MAX_ELEMENTS_PER_THREAD)) * weightOf(op);
    if (total <= MAX_UNROLLED_SIZE) return;
    const message = `the kernel's tensor ops unroll to more than the limit of ${MAX_UNROLLED_SIZE} instructions; use loops, smaller tiles or more warps`;
    throw new DiagnosticError(grid.op.location, message, [
      { location: op.location, message: "the limit is passed here" },
    ]);
  };
  visit(grid.op, grid.warps);
}
