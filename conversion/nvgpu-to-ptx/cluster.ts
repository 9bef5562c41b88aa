import * as arith from "../../dialects/arith/index.ts";
import {
  ClusterArriveOp,
  ClusterRankOp,
  ClusterSyncOp,
  ClusterWaitOp,
  FenceProxyOp,
} from "../../dialects/nvgpu/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { index } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { threadPattern } from "../thread/index.ts";

/** The mask changes nothing, but keeps the rank's bounds provable for the lowerings that follow. */
const rank = threadPattern(ClusterRankOp, (_, t) => {
  const { result } = t.create(ptx.SpecialOp, { register: "cluster_ctarank" });
  return t.cast(t.binary(arith.AndIOp, result, limits.blocksPerCluster - 1), index);
});

const arrive = threadPattern(ClusterArriveOp, ({ relaxed }, t) => {
  t.create(ptx.ClusterArriveOp, { relaxed });
});

const wait = threadPattern(ClusterWaitOp, (_, t) => {
  t.create(ptx.ClusterWaitOp, {});
});

const sync = threadPattern(ClusterSyncOp, ({ relaxed }, t) => {
  t.create(ptx.ClusterArriveOp, { relaxed });
  t.create(ptx.ClusterWaitOp, {});
});

const fence = threadPattern(FenceProxyOp, ({ space }, t) => {
  t.create(ptx.FenceOp, { kind: space === "shared" ? "proxy.async.shared::cta" : "proxy.async.global" });
});

export const clusterPatterns = [rank, arrive, wait, sync, fence];
