import { MbarrierArriveOp, MbarrierWaitOp } from "../../../dialects/mbarrier/index.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import type { ForOp } from "../../../dialects/scf/index.ts";
import { syncEffectsOf } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { findOp, type Operation, UseIndex, type Value, type ViewOf } from "../../../ir/index.ts";
import { buffersReadBy, buffersWrittenBy } from "../loops/dependences.ts";
import { slackPin } from "../loops/pins.ts";

/** A wgmma, and the wait that follows it at once. */
export interface Waited {
  readonly wgmma: ViewOf<typeof WgmmaOp>;
  readonly wait: Operation;
  readonly result: Value;
}

/** A loop whose products may finish late: nothing in it overwrites their operands or counts on their being done. */
export interface ProductLoop extends ViewOf<typeof ForOp> {
  readonly products: readonly Waited[];
  readonly uses: UseIndex;
}

export function productLoopOf(loop: ViewOf<typeof ForOp>, grid: Grid): ProductLoop | undefined {
  const uses = UseIndex.of(grid.op);
  const { operations } = loop.body;
  const products = operations.flatMap((op, i): Waited[] => {
    const [wgmma, wait] = [WgmmaOp.match(op), WgmmaWaitOp.match(operations[i + 1])];
    const isWaited = wgmma && wait?.pending === 0 && wait.accumulators[0] === wgmma.result;
    return isWaited ? [{ wgmma, wait: wait.op, result: wait.results[0] }] : [];
  });
  const operands = products.flatMap(({ wgmma }) => buffersReadBy(wgmma.op));
  const hasSlack = (op: Operation): boolean => {
    const barrier = MbarrierArriveOp.match(op) ?? MbarrierWaitOp.match(op);
    const alloc = barrier && uses.definingOp(barrier.group);
    return alloc !== undefined && slackPin.of(alloc) === true && operations.includes(op);
  };
  const interferes = (op: Operation): boolean =>
    buffersWrittenBy(op).some((buffer) => operands.includes(buffer)) ||
    (syncEffectsOf(op).length > 0 &&
      !hasSlack(op) &&
      !products.some(({ wgmma, wait }) => op === wgmma.op || op === wait));
  return products.length > 0 && !findOp(loop.body, interferes) ? { ...loop, products, uses } : undefined;
}
