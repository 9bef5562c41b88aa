// Generated from the definitions by `npm run reference`.
export {
  AllocOp,
  DeallocOp,
  DimOp,
  LoadOp,
  StoreOp,
} from "../../dialects/memref/index.ts";
