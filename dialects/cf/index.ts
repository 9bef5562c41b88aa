import { BuildsJumps, defineDialect } from "../../ir/index.ts";
import { FuncOp } from "../func/index.ts";
import { canonicalizations } from "./canonicalize.ts";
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
  patterns: canonicalizations,
});
