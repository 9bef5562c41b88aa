// Generated from the definitions by `npm run reference`.
export {
  AssertOp,
  BranchOp,
  CondBranchOp,
  SwitchOp,
} from "../../dialects/cf/index.ts";
