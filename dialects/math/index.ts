import { defineDialect } from "../../ir/index.ts";
import { arithDialect } from "../arith/index.ts";
import * as compound from "./compound-ops.ts";
import * as ops from "./ops.ts";

export * from "./compound-ops.ts";
export * from "./ops.ts";

export const mathDialect = defineDialect({
  name: "math",
  summary: "Functions beyond arithmetic, on scalars and element-wise on tensors.",
  dependsOn: ["arith"],
  operations: Object.values({ ...ops, ...compound }),
  materializeConstant: arithDialect.materializeConstant,
});
