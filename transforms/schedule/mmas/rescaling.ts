/**
 * An online softmax scales its accumulator in each iteration, mostly by one. Where no MMA runs under that, a warp
 * tests its factors first.
 */

import { registersFor } from "../../../analysis/register-pressure.ts";
import { MulFOp } from "../../../dialects/arith/index.ts";
import { Exp2Op, ExpOp } from "../../../dialects/math/index.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import { BroadcastOp } from "../../../dialects/tile/index.ts";
import type { Block, Operation, UseIndex, Value } from "../../../ir/index.ts";
import { skipOnesPin } from "../loops/pins.ts";

/** For each thread. Fewer multiplications cost little more than the test. */
export const LEAST_SKIPPED_REGISTERS = 128;

export function skipRescaling(block: Block, warps: number, uses: UseIndex): Block {
  const accumulators = block.operations.flatMap((op) => WgmmaOp.match(op)?.c ?? []);
  const large = new Set<Value>(
    accumulators.filter(({ type }) => registersFor([type], warps) >= LEAST_SKIPPED_REGISTERS),
  );
  if (large.size === 0) return block;
  const isDecay = (value: Value): boolean => {
    const factors = BroadcastOp.match(uses.definingOp(value))?.source;
    const decay = factors && uses.definingOp(factors);
    return Exp2Op.is(decay) || ExpOp.is(decay);
  };
  const skipping = (op: Operation): Operation => {
    if (!MulFOp.is(op) || !large.has(op.results[0])) return op;
    const [lhs, rhs] = isDecay(op.operands[0]) ? op.operands.toReversed() : op.operands;
    const isRescaling = block.arguments.includes(lhs) && isDecay(rhs);
    return isRescaling ? skipOnesPin.set(op.with({ operands: [lhs, rhs] }), true) : op;
  };
  let inFlight = 0;
  return block.withOperations(
    block.operations.map((op) => {
      inFlight = WgmmaWaitOp.match(op)?.pending ?? inFlight + Number(WgmmaOp.is(op));
      return inFlight === 0 ? skipping(op) : op;
    }),
  );
}
