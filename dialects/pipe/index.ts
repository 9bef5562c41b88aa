import { defineDialect } from "../../ir/index.ts";
import {
  AcquireOp,
  CommitOp,
  CopyOp,
  CreateOp,
  PipeType,
  ReleaseOp,
  SkipOp,
  TryCancelOp,
  WaitOp,
} from "./ops.ts";

export * from "./ops.ts";

export const pipeDialect = defineDialect({
  name: "pipe",
  summary:
    "Rings of slots between producer and consumer warps, with no barrier counts or parities to work out.",
  dependsOn: ["tile", "nvgpu"],
  types: [PipeType],
  operations: [CreateOp, AcquireOp, CopyOp, TryCancelOp, CommitOp, WaitOp, ReleaseOp, SkipOp],
});
