import { Synchronizes } from "../../interfaces/synchronization.ts";
import { defineDialect, defineOp, IntegerAttr, type VerifyContext } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { synchronizing } from "../mbarrier/index.ts";
import { GridOp, type Index, IndexOperand } from "../tile/index.ts";
import { PassTurnOp, TakeTurnOp } from "./turns.ts";

export * from "./turns.ts";

function constantOf(operand: Index, context: VerifyContext): number | undefined {
  if (typeof operand === "number") return operand;
  const constant = context.constant(operand);
  return IntegerAttr.is(constant) ? Number(constant.value) : undefined;
}

/** What the hardware cannot do with the operands that are known. */
export function barrierProblem(id: number | undefined, threads: number | undefined): string | undefined {
  if (id !== undefined && (id < 0 || id >= limits.namedBarriers))
    return `id must be 0 to ${limits.namedBarriers - 1}, but got ${id}`;
  if (threads !== undefined && (threads < 1 || threads % limits.warpSize !== 0))
    return `counts whole warps, so threads must be a positive multiple of 32, but got ${threads}`;
  return undefined;
}

const namedBarrier = {
  operands: { id: IndexOperand, threads: IndexOperand },
  effects: synchronizing,
  format: "$id `threads` `(` $threads `)` attr-dict",
  verify(view: { readonly id: Index; readonly threads: Index }, context: VerifyContext): void {
    const threads = constantOf(view.threads, context);
    const problem = barrierProblem(constantOf(view.id, context), threads);
    if (problem) context.error(problem);
    const available = (context.enclosing(GridOp)?.warps ?? limits.warpsPerBlock) * limits.warpSize;
    if (threads !== undefined && threads > available)
      context.error(`waits for ${threads} threads, but the block has ${available}`);
  },
};

export const NamedBarrierArriveOp = defineOp({
  name: "named_barrier.arrive",
  summary: "Each warp counts its 32 threads toward a hardware barrier, and goes on.",
  ...namedBarrier,
});
Synchronizes.attach(NamedBarrierArriveOp, ({ id, threads }) => [
  { kind: "named", id, threads, waits: false },
]);

export const NamedBarrierSyncOp = defineOp({
  name: "named_barrier.sync",
  summary: "Each warp arrives at a hardware barrier, then waits until `threads` threads have.",
  ...namedBarrier,
});
Synchronizes.attach(NamedBarrierSyncOp, ({ id, threads }) => [{ kind: "named", id, threads, waits: true }]);

export const namedBarrierDialect = defineDialect({
  name: "named_barrier",
  summary: "The 16 hardware barriers of a block, named by constant or run-time ids.",
  dependsOn: ["tile"],
  operations: [NamedBarrierArriveOp, NamedBarrierSyncOp, TakeTurnOp, PassTurnOp],
});
