import { describe } from "vitest";
import { wgmmaPipeline } from "../kernels/tensor-cores.ts";
import { bulkRing, clusterExchange, copyPipeline } from "../kernels/threads.ts";
import { changed, kernel, reports } from "./faults.ts";

describe("asynchronous operations", () => {
  reports({
    "a read of a cp.async that may be pending": [
      changed(copyPipeline, "wait_group 1", "wait_group 2"),
      /error: race: ld.shared.*cp.async.wait_group that covers it/,
    ],
    "a read of a bulk load that nobody waited for": [
      changed(bulkRing, /mbarrier.try_wait.*1024.*/, "mov.pred %p7, 1;"),
      /error: (race|uninitialised read)/,
    ],
    "a bulk store's source reused too soon": [
      changed(bulkRing, /.*wait_group.read.*/),
      /error: race: st.shared.*wait_group.read in the issuing thread/,
    ],
    "a bulk store of what no proxy fence follows": [
      changed(bulkRing, "fence.proxy.async.shared::cta;"),
      /error: no proxy fence.*fence.proxy.async.shared::cta in the writing thread/,
    ],
    "a proxy fence for the wrong space": [
      changed(bulkRing, "async.shared::cta;", "async.global;"),
      /error: no proxy fence/,
    ],
    "a bulk load of global memory that no proxy fence follows": [
      changed(bulkRing, "bar.sync 0;", "@%p0 st.global.b32 [%a], 0; bar.sync 0;"),
      /error: no proxy fence.*fence.proxy.async.global/,
    ],
    "a stage refilled under a wgmma": [
      changed(wgmmaPipeline, "aligned 1;", "aligned 2;"),
      /error: race: cp.async.bulk.tensor.*wgmma.wait_group that covers it/,
    ],
    "an accumulator read before its wait": [
      changed(wgmmaPipeline, "wgmma.wait_group.sync.aligned 0;"),
      /error: race: st.global.* reads register %r10/,
    ],
    "no wgmma.fence": [changed(wgmmaPipeline, "wgmma.fence.sync.aligned;"), /error: no wgmma fence/],
    "warps with different descriptors": [
      changed(wgmmaPipeline, "add.u32 %r5, %r3, 2048;", "mad.lo.u32 %r5, %w, 256, %r3;"),
      /error: .*the warps of a warpgroup must agree/,
    ],
    "a block that exits under its peer's reads": [
      changed(clusterExchange, /.*\/\/ done/),
      /error: ld.shared::cluster.*(has exited|when that block exits)/,
    ],
    "a block that may not have started": [
      kernel(
        "xor.b32 %r0, %rank, 1; mapa.shared::cluster.u32 %r0, %s, %r0; st.shared::cluster.b32 [%r0], 1; barrier.cluster.arrive; barrier.cluster.wait;",
        { blocks: 2, cluster: 2 },
      ),
      /error: .*may not have started/,
    ],
  });
});
