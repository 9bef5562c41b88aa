// Generated from the definitions by `npm run reference`.
export {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierInvalidateOp,
  MbarrierSyncOp,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
