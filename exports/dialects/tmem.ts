// Generated from the definitions by `npm run reference`.
export {
  TmemAllocOp,
  TmemBufferType,
  TmemDeallocOp,
  TmemLoadOp,
  TmemReleaseOp,
  TmemRelinquishOp,
  TmemReserveOp,
  TmemScaleOp,
  TmemStoreOp,
  TmemViewOp,
} from "../../dialects/tmem/index.ts";
