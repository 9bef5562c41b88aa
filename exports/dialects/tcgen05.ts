// Generated from the definitions by `npm run reference`.
export {
  Tcgen05CommitOp,
  Tcgen05CpOp,
  Tcgen05FenceOp,
  Tcgen05MmaOp,
} from "../../dialects/tcgen05/index.ts";
