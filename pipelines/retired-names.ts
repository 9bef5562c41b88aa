/** Released names of passes, which stored pipelines still use. */

import { lowerPipesPass } from "../conversion/pipe-to-mbarrier/index.ts";
import type { RetiredName } from "../pass-manager/registry.ts";
import { expandPipelinesPass } from "../transforms/schedule/expand-pipelines.ts";
import { normalizePass } from "../transforms/schedule/normalize.ts";
import { overlapMmasPass } from "../transforms/schedule/overlap-mmas.ts";
import { partitionPass } from "../transforms/schedule/partition.ts";
import { pingPongTilesPass } from "../transforms/schedule/ping-pong-tiles.ts";
import { selectMmasPass } from "../transforms/schedule/select-mmas.ts";
import { splitMmaWarpsPass } from "../transforms/schedule/split-mma-warps.ts";
import { stageEpiloguesPass } from "../transforms/schedule/stage-epilogues.ts";

/** Under these names the passes wrote mbarriers, where they now write pipes. */
const finish = lowerPipesPass;

export const retiredNames: readonly RetiredName[] = [
  { name: "tile-stage-operands", pass: normalizePass },
  { name: "tile-specialize-warps", pass: partitionPass, finish },
  { name: "tile-pipeline-loops", pass: expandPipelinesPass, finish },
  { name: "tile-select-products", pass: selectMmasPass, finish },
  { name: "tile-overlap-products", pass: overlapMmasPass, finish },
  { name: "tile-stage-stores", pass: stageEpiloguesPass, finish },
  { name: "tile-split-teams", pass: pingPongTilesPass, finish },
  { name: "tile-split-issuers", pass: splitMmaWarpsPass, finish },
];
