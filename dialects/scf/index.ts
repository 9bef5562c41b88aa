import { defineDialect } from "../../ir/index.ts";
import { ExecuteRegionOp, IfOp, IndexSwitchOp } from "./branches.ts";
import { canonicalizations } from "./canonicalize.ts";
import { ForOp, WhileOp } from "./loops.ts";
import { ConditionOp, YieldOp } from "./yield.ts";

export * from "./branches.ts";
export * from "./builders.ts";
export * from "./loops.ts";
export { ConditionOp, YieldOp, yieldedBy } from "./yield.ts";

export const scfDialect = defineDialect({
  name: "scf",
  summary: "Structured control flow: loops and branches that yield values.",
  dependsOn: ["arith"],
  operations: [ForOp, WhileOp, IfOp, IndexSwitchOp, ExecuteRegionOp, YieldOp, ConditionOp],
  patterns: canonicalizations,
});
