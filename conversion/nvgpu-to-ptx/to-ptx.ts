import { FuncOp } from "../../dialects/func/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { targets } from "../../targets/index.ts";
import { targetOption } from "../../transforms/target-option.ts";
import { lowerToThreads } from "../thread/index.ts";
import { clusterPatterns } from "./cluster.ts";
import { cpAsyncPatterns } from "./cp-async.ts";
import { launchControlPatterns } from "./launch-control.ts";
import { lowerMmaSync } from "./mma-sync.ts";
import { checkPendingGroups } from "./pending-groups.ts";
import { prefetchTensorMaps } from "./prefetch-maps.ts";
import { stackLoads } from "./stack-loads.ts";
import { tmaPatterns } from "./tma.ts";
import { wgmmaPatterns } from "./wgmma.ts";

const patterns = [
  ...tmaPatterns,
  ...wgmmaPatterns,
  ...cpAsyncPatterns,
  lowerMmaSync,
  ...clusterPatterns,
  ...launchControlPatterns,
];

export const nvgpuToPtxPass = definePass({
  name: "nvgpu-to-ptx",
  summary: "Lowers nvgpu ops to the instructions of one thread.",
  anchor: FuncOp,
  options: { target: targetOption },
  run(func, { target }, { registry }) {
    checkPendingGroups(func);
    const lowered = lowerToThreads(stackLoads(func), patterns, targets[target], registry);
    return lowered === func ? func : prefetchTensorMaps(lowered);
  },
});
