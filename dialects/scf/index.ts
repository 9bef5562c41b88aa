import { defineDialect } from "../../ir/index.ts";
import { ExecuteRegionOp, IfOp, IndexSwitchOp } from "./branches.ts";
import { branchPatterns } from "./canonical/branches.ts";
import { loopPatterns } from "./canonical/loops.ts";
import { mergingPatterns } from "./canonical/merge-branches.ts";
import { parallelPatterns } from "./canonical/parallel-loops.ts";
import { ForallOp, InParallelOp } from "./forall.ts";
import { ForOp, WhileOp } from "./loops.ts";
import { ParallelOp, ReduceOp, ReduceReturnOp } from "./parallel.ts";
import { ConditionOp, YieldOp } from "./yield.ts";

export * from "./branches.ts";
export * from "./builders.ts";
export * from "./forall.ts";
export { ForOp, WhileOp } from "./loops.ts";
export * from "./parallel.ts";
export { ConditionOp, YieldOp, yieldedBy } from "./yield.ts";

export const scfDialect = defineDialect({
  name: "scf",
  summary: "Structured control flow: loops and branches that yield values.",
  dependsOn: ["arith"],
  operations: [
    ForOp,
    WhileOp,
    IfOp,
    IndexSwitchOp,
    ExecuteRegionOp,
    YieldOp,
    ConditionOp,
    ParallelOp,
    ReduceOp,
    ReduceReturnOp,
    ForallOp,
    InParallelOp,
  ],
  patterns: [...branchPatterns, ...mergingPatterns, ...loopPatterns, ...parallelPatterns],
});
