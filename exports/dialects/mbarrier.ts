// Generated from the definitions by `npm run reference`.
export {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierExpectOp,
  MbarrierGroupType,
  MbarrierInvalidateOp,
  MbarrierSyncOp,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
