// Generated from the definitions by `npm run reference`.
export {
  NamedBarrierArriveOp,
  NamedBarrierSyncOp,
  PassTurnOp,
  TakeTurnOp,
} from "../../dialects/named_barrier/index.ts";
