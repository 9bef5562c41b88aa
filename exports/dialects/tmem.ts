// Generated from the definitions by `npm run reference`.
export {
  TmemAllocOp,
  TmemBufferType,
  TmemDeallocOp,
  TmemLoadOp,
  TmemReleaseOp,
  TmemRelinquishOp,
  TmemReserveOp,
  TmemStoreOp,
  TmemViewOp,
} from "../../dialects/tmem/index.ts";
