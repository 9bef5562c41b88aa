import { defineDialect } from "../../ir/index.ts";
import { AccumulatorType } from "./accumulator.ts";
import * as cluster from "./ops/cluster.ts";
import * as copies from "./ops/copies.ts";
import { CancelledBlockOp, TryCancelOp } from "./ops/launch-control.ts";
import * as mmas from "./ops/mmas.ts";

export { AccumulatorType, accumulatorOf } from "./accumulator.ts";
export * from "./ops/cluster.ts";
export * from "./ops/copies.ts";
export * from "./ops/launch-control.ts";
export * from "./ops/mmas.ts";

export const nvgpuDialect = defineDialect({
  name: "nvgpu",
  summary: "TMA, cp.async, wgmma, mma.sync and clusters, on whole tiles.",
  dependsOn: ["tile", "mbarrier"],
  types: [AccumulatorType],
  operations: [
    TryCancelOp,
    CancelledBlockOp,
    copies.TmaLoadOp,
    copies.TmaStoreOp,
    copies.TmaStoreCommitOp,
    copies.TmaStoreWaitOp,
    copies.CpAsyncOp,
    copies.CpAsyncArriveOp,
    copies.CpAsyncCommitOp,
    copies.CpAsyncWaitOp,
    mmas.MmaSyncOp,
    mmas.WgmmaOp,
    mmas.WgmmaBeginOp,
    mmas.WgmmaWaitOp,
    cluster.ClusterRankOp,
    cluster.ClusterArriveOp,
    cluster.ClusterWaitOp,
    cluster.ClusterSyncOp,
    cluster.FenceProxyOp,
  ],
});
