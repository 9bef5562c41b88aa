import { WgmmaOp } from "../../../dialects/nvgpu/index.ts";
import { type ForOp, IfOp } from "../../../dialects/scf/index.ts";
import { FillOp, syncEffectsOf } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import {
  findOp,
  isEffectFree,
  type Operation,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../../ir/index.ts";
import { buffersReadBy, buffersWrittenBy } from "../loops/dependences.ts";
import { consumedPipe, waitAfter } from "./graph.ts";

/** A wgmma, and the wait that follows it at once. */
export interface Waited {
  readonly wgmma: ViewOf<typeof WgmmaOp>;
  readonly wait: Operation;
  readonly result: Value;
}

/** A loop whose MMAs may finish late: nothing in it but `fills` overwrites their operands, or counts on their being done. */
export interface MmaLoop extends ViewOf<typeof ForOp> {
  readonly mmas: readonly Waited[];
  /** Branches ahead of the MMAs that write their operands, as the fill of a masked tail does. They are seldom taken. */
  readonly fills: readonly Operation[];
  readonly uses: UseIndex;
}

export function mmaLoopOf(loop: ViewOf<typeof ForOp>, grid: Grid): MmaLoop | undefined {
  const uses = UseIndex.of(grid.op);
  const { operations } = loop.body;
  const mmas = operations.flatMap((op, i): Waited[] => {
    const wait = waitAfter(operations, i);
    return wait ? [{ wgmma: WgmmaOp.view(op), wait, result: wait.results[0] }] : [];
  });
  const operands = mmas.flatMap(({ wgmma }) => buffersReadBy(wgmma.op));
  // With a second slot, a wait or release may move into the next iteration, and nothing will hang.
  const hasSlack = (op: Operation): boolean =>
    (consumedPipe(op, uses)?.type.slots ?? 0) > 1 && operations.includes(op);
  const isFill = (op: Operation): boolean => {
    const branch = IfOp.match(op);
    const ops = branch && !branch.elseBlock ? branch.thenBlock.operations : [];
    return ops.some((it) => FillOp.is(it)) && ops.every((it) => FillOp.is(it) || isEffectFree(it));
  };
  const fills = operations
    .slice(0, mmas.length > 0 ? operations.indexOf(mmas[0].wgmma.op) : 0)
    .filter(isFill);
  const interferes = (op: Operation): boolean =>
    (buffersWrittenBy(op).some((buffer) => operands.includes(buffer)) &&
      !fills.includes(uses.parent(op) ?? op)) ||
    (syncEffectsOf(op).length > 0 &&
      !hasSlack(op) &&
      !mmas.some(({ wgmma, wait }) => op === wgmma.op || op === wait));
  return mmas.length > 0 && !findOp(loop.body, interferes) ? { ...loop, mmas, fills, uses } : undefined;
}
