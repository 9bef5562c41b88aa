// Generated from the definitions by `npm run reference`.
export {
  AcquireOp,
  CommitOp,
  CopyOp,
  CreateOp,
  PipeType,
  ReleaseOp,
  SkipOp,
  TryCancelOp,
  WaitOp,
} from "../../dialects/pipe/index.ts";
