// Generated from the definitions by `npm run reference`.
export {
  ConditionOp,
  ExecuteRegionOp,
  ForOp,
  ForallOp,
  IfOp,
  InParallelOp,
  IndexSwitchOp,
  ParallelOp,
  ReduceOp,
  ReduceReturnOp,
  WhileOp,
  YieldOp,
} from "../../dialects/scf/index.ts";
