// Generated from the definitions by `npm run reference`.
export {
  ConditionOp,
  ExecuteRegionOp,
  ForOp,
  IfOp,
  IndexSwitchOp,
  WhileOp,
  YieldOp,
} from "../../dialects/scf/index.ts";
