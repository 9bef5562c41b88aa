/**
 * A wgmma of few columns takes longer to read its A from shared memory than to multiply. If A is the same in each
 * iteration of a loop, as a decoder's queries are, its first columns are loaded once into the registers that are spare.
 */

import { problemOf } from "../../../analysis/instructions/matrix-operand.ts";
import { splitWarpgroups, WGMMA_ROWS } from "../../../analysis/instructions/wgmma-plan.ts";
import { registersFor } from "../../../analysis/register-pressure.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import * as pipe from "../../../dialects/pipe/index.ts";
import { isValueOperand, LoadOp, type RegionOperand, whole } from "../../../dialects/tile/index.ts";
import {
  type Block,
  Builder,
  bitWidth,
  findOp,
  type Operation,
  tensorType,
  type UseIndex,
  Value,
} from "../../../ir/index.ts";
import { buffersWrittenBy } from "../loops/dependences.ts";
import { waitAfter } from "./graph.ts";
import { partOf } from "./instruction.ts";

/** Whole slabs of a swizzled buffer. */
const HELD_COLUMNS_STEP = 64;

export interface Held {
  /** For ahead of the loop. */
  readonly loads: readonly Operation[];
  readonly body: Block;
}

/** Whether a slot of a pipe holds it, which was waited for ahead of the loop, and which the loop leaves alone. */
function isSettled({ buffer, offsets }: RegionOperand, loop: Operation, uses: UseIndex): boolean {
  const values = offsets.filter((offset) => offset instanceof Value);
  return (
    values.some((offset) => pipe.WaitOp.is(uses.definingOp(offset))) &&
    !values.some((offset) => uses.ancestors(offset).includes(loop)) &&
    !findOp(loop, (op) => buffersWrittenBy(op).includes(buffer))
  );
}

/** For the first wgmma of a loop's body that gains by it, with so many `spare` registers in each thread. */
export function holdOperand(
  body: Block,
  loop: Operation,
  warps: number,
  spare: () => number,
  uses: UseIndex,
): Held | undefined {
  for (const [position, op] of body.operations.entries()) {
    if (!waitAfter(body.operations, position)) continue;
    const mma = WgmmaOp.view(op);
    if (isValueOperand(mma.a) || mma.transposeA || mma.metadata || !isSettled(mma.a, loop, uses)) continue;
    const { m, n, k, a, b, elements } = problemOf(mma, mma.c.type);
    const split = splitWarpgroups(m, n, warps);
    if (typeof split === "string" || n / split.alongN >= WGMMA_ROWS || bitWidth(elements.a) !== 16) continue;
    const perStep = split.alongN * registersFor([tensorType([m, HELD_COLUMNS_STEP], elements.a)], warps);
    const columns = Math.min(k, HELD_COLUMNS_STEP * Math.floor(spare() / perStep));
    if (columns <= 0) return undefined;

    const [before, within] = [new Builder(op.location), new Builder(op.location)];
    const ofB = (stretch: [number, number]): RegionOperand =>
      partOf(within, mma.b, b, mma.transposeB ? 1 : 0, stretch);
    const source = partOf(before, mma.a, a, 1, [0, columns]);
    const held = whole(
      before.create(LoadOp, { source, result: tensorType([m, columns], elements.a) }).result,
    );
    if (columns === k) within.insert(WgmmaOp.update(op, { a: held }));
    else {
      const { transposeB, c, accumulate } = mma;
      const first = within.create(WgmmaOp, { a: held, b: ofB([0, columns]), c, accumulate, transposeB });
      const [sum] = within.create(WgmmaWaitOp, { pending: 0, accumulators: [first.result] }).results;
      const rest: [number, number] = [columns, k - columns];
      within.insert(
        WgmmaOp.update(op, {
          a: partOf(within, mma.a, a, 1, rest),
          b: ofB(rest),
          c: sum,
          accumulate: undefined,
        }),
      );
    }
    return {
      loads: before.take(),
      body: body.withOperations(body.operations.toSpliced(position, 1, ...within.take())),
    };
  }
  return undefined;
}
