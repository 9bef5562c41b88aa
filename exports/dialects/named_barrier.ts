// Generated from the definitions by `npm run reference`.
export {
  NamedBarrierArriveOp,
  NamedBarrierSyncOp,
} from "../../dialects/named_barrier/index.ts";
