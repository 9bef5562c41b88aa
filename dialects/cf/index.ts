import { BuildsJumps, defineDialect } from "../../ir/index.ts";
import { FuncOp } from "../func/index.ts";
import { blockPatterns } from "./canonical/blocks.ts";
import { branchPatterns } from "./canonical/branches.ts";
import { AssertOp, BranchOp, CondBranchOp } from "./ops.ts";
import { SwitchOp } from "./switch.ts";

export * from "./ops.ts";
export * from "./switch.ts";

BuildsJumps.attach(
  FuncOp,
  () => (dest, destOperands, location) => BranchOp.build({ dest, destOperands }, location),
);

export const cfDialect = defineDialect({
  name: "cf",
  summary: "Branches between blocks.",
  dependsOn: ["arith", "func"],
  operations: [BranchOp, CondBranchOp, SwitchOp, AssertOp],
  patterns: [...branchPatterns, ...blockPatterns],
});
