/** Ops on a cluster of blocks, and the fence between proxies. */

import { NeedsFeatures } from "../../../interfaces/features.ts";
import { InfersRanges } from "../../../interfaces/integer-ranges.ts";
import { Synchronizes } from "../../../interfaces/synchronization.ts";
import { attr, defineOp, defineTrait, exactly, index, Pure } from "../../../ir/index.ts";
import { integerRange } from "../../../numerics/ranges.ts";
import { limits } from "../../../targets/index.ts";
import { synchronizing } from "../../mbarrier/index.ts";
import { Collective, RoleOp } from "../../tile/index.ts";

/** The hardware's cluster barrier counts every thread, so a role that skipped it would hang the rest. */
const AllWarps = defineTrait({
  name: "AllWarps",
  verify(_op, context) {
    if (context.enclosing(RoleOp))
      context.error("needs all the warps of the block, so it cannot stand in a role");
  },
});

const clusterBarrier = { traits: [Collective, AllWarps], effects: synchronizing };

export const ClusterRankOp = defineOp({
  name: "nvgpu.cluster_rank",
  summary: "This block's position in its cluster.",
  results: { result: exactly(index) },
  traits: [Pure],
  inferResults: () => ({ result: index }),
  format: "attr-dict `:` type($result)",
});

export const ClusterArriveOp = defineOp({
  name: "nvgpu.cluster_arrive",
  summary: "The block arrives at its cluster's barrier. Unless `relaxed`, this publishes its earlier writes.",
  attributes: { relaxed: attr.flag },
  ...clusterBarrier,
  format: "$relaxed attr-dict",
});
Synchronizes.attach(ClusterArriveOp, () => [{ kind: "cluster-arrive" }]);

export const ClusterWaitOp = defineOp({
  name: "nvgpu.cluster_wait",
  summary: "Waits until every block of the cluster has arrived.",
  ...clusterBarrier,
  format: "attr-dict",
});
Synchronizes.attach(ClusterWaitOp, () => [{ kind: "cluster-wait" }]);

export const ClusterSyncOp = defineOp({
  name: "nvgpu.cluster_sync",
  summary: "Arrives at the cluster's barrier and waits there.",
  attributes: { relaxed: attr.flag },
  ...clusterBarrier,
  format: "$relaxed attr-dict",
});
Synchronizes.attach(ClusterSyncOp, ({ relaxed }) => [{ kind: "barrier", scope: "cluster", relaxed }]);

export const FenceProxyOp = defineOp({
  name: "nvgpu.fence_proxy",
  summary:
    "Orders each thread's ordinary accesses with those of TMA and tensor cores. The compiler inserts it.",
  attributes: { space: attr.enum(["shared", "global"]) },
  effects: synchronizing,
  format: "$space attr-dict",
});
Synchronizes.attach(FenceProxyOp, ({ space }) => [{ kind: "fence", fence: `proxy-${space}` }]);

NeedsFeatures.attach(ClusterRankOp, () => ["clusters"]);
NeedsFeatures.attach(ClusterArriveOp, () => ["clusters"]);
NeedsFeatures.attach(ClusterWaitOp, () => ["clusters"]);
NeedsFeatures.attach(ClusterSyncOp, () => ["clusters"]);
NeedsFeatures.attach(FenceProxyOp, () => ["tma"]);

InfersRanges.attach(
  ClusterRankOp,
  ({ result }) =>
    (ranges) =>
      ranges.set(result, integerRange(0, limits.blocksPerCluster - 1)),
);
