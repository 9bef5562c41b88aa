/** An estimate of the registers that a block's tensors need, from their liveness. */

import { registersFor } from "../../../analysis/register-pressure.ts";
import * as arith from "../../../dialects/arith/index.ts";
import { AccumulatorType } from "../../../dialects/nvgpu/accumulator.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import { BroadcastOp, IotaOp, ReduceAllOp, ReduceOp, SplatOp } from "../../../dialects/tile/index.ts";
import {
  type Block,
  freeValues,
  type Operation,
  TensorType,
  terminatorOf,
  type UseIndex,
  type Value,
} from "../../../ir/index.ts";

/** Rebuilt where they are used, so they hold no registers of their own. */
const WEIGHTLESS = [arith.ConstantOp, SplatOp, IotaOp];

/**
 * With the block's ops in this order, the most registers that a thread holds at any MMA or wait, or without those, at any reduction. Between those, element-wise work streams through a few
 * registers at a time, however large its tensors are.
 */
export function peakRegisters(
  operations: readonly Operation[],
  block: Block,
  repeats: boolean,
  warps: number,
  uses: UseIndex,
): number {
  const defined = new Set(operations.flatMap(({ results }) => results));
  const weightOf = (value: Value): number => {
    const { type } = value;
    const producer = uses.definingOp(value);
    if (!(TensorType.is(type) || AccumulatorType.is(type)) || WEIGHTLESS.some((kind) => kind.is(producer)))
      return 0;
    const broadcast = BroadcastOp.match(producer);
    return broadcast ? weightOf(broadcast.source) : registersFor([type], warps);
  };
  const isInvariant = (value: Value): boolean => !defined.has(value) && !block.arguments.includes(value);
  const live = new Set([
    ...(terminatorOf(block)?.operands ?? []),
    ...(repeats ? operations.flatMap(freeValues).filter(isInvariant) : []),
  ]);

  // An A in registers stays there until its MMA is complete.
  const heldUntil = new Map<Operation, Value[]>();
  let queue: Value[] = [];
  for (const op of operations) {
    if (WgmmaOp.is(op)) queue.push(WgmmaOp.view(op).a.buffer);
    if (!WgmmaWaitOp.is(op)) continue;
    const retired = Math.max(0, queue.length - WgmmaWaitOp.view(op).pending);
    heldUntil.set(op, queue.slice(0, retired));
    queue = queue.slice(retired);
  }

  const multiplies = operations.some((op) => WgmmaOp.is(op));
  let peak = 0;
  const measure = (): void => {
    peak = Math.max(
      peak,
      [...live].reduce((sum, value) => sum + weightOf(value), 0),
    );
  };
  for (const op of operations.toReversed()) {
    if (multiplies ? WgmmaOp.is(op) : ReduceOp.is(op) || ReduceAllOp.is(op)) measure();
    for (const result of op.results) live.delete(result);
    for (const value of [...freeValues(op), ...(heldUntil.get(op) ?? [])]) live.add(value);
    if (WgmmaWaitOp.is(op)) measure();
  }
  return Math.round(peak);
}
