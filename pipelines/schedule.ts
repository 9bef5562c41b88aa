/** From the portable level to the explicit one. docs/scheduling.md describes each step. */

import { lowerPipesPass } from "../conversion/pipe-to-mbarrier/index.ts";
import {
  boolOption,
  definePipeline,
  firstThatFits,
  intOption,
  type OptionValues,
  type Step,
} from "../pass-manager/index.ts";
import { type TargetName, targets } from "../targets/index.ts";
import { balanceExponentialsPass } from "../transforms/schedule/balance-exponentials.ts";
import { closeBudgetsPass, openBudgetsPass } from "../transforms/schedule/budgets.ts";
import { deferSumsPass } from "../transforms/schedule/defer-sums.ts";
import { expandMmasPass } from "../transforms/schedule/expand-mmas.ts";
import { expandPipelinesPass } from "../transforms/schedule/expand-pipelines.ts";
import { foldScalesPass } from "../transforms/schedule/fold-scales.ts";
import { forwardStoresPass } from "../transforms/schedule/forward-stores.ts";
import { evictFirstOption, hintEvictionPass } from "../transforms/schedule/hint-eviction.ts";
import { keepAccumulatorsPass } from "../transforms/schedule/keep-accumulators.ts";
import { lagMaximaPass } from "../transforms/schedule/lag-maxima.ts";
import { normalizePass, prefetchOption } from "../transforms/schedule/normalize.ts";
import { overlapMmasPass } from "../transforms/schedule/overlap-mmas.ts";
import { partitionPass } from "../transforms/schedule/partition.ts";
import { pingPongTilesPass } from "../transforms/schedule/ping-pong-tiles.ts";
import { planOptions, planSchedulePass } from "../transforms/schedule/plan-schedule.ts";
import { scheduleGridPass } from "../transforms/schedule/schedule-grid.ts";
import { selectCopiesPass } from "../transforms/schedule/select-copies.ts";
import { selectDotProductsPass } from "../transforms/schedule/select-dot-products.ts";
import { selectMmasPass } from "../transforms/schedule/select-mmas.ts";
import { splitKOption, splitKPass, streamKOption } from "../transforms/schedule/split-k.ts";
import { splitMasksPass } from "../transforms/schedule/split-masks.ts";
import { splitMmaWarpsPass } from "../transforms/schedule/split-mma-warps.ts";
import { splitRescaleWarpsPass } from "../transforms/schedule/split-rescale-warps.ts";
import { splitRowsPass } from "../transforms/schedule/split-rows.ts";
import { stageEpiloguesPass } from "../transforms/schedule/stage-epilogues.ts";
import { stealWorkPass } from "../transforms/schedule/steal-work.ts";
import { stripEpiloguesPass } from "../transforms/schedule/strip-epilogues.ts";
import { takeTurnsPass } from "../transforms/schedule/take-turns.ts";
import { rematerializePass } from "../transforms/simplify/rematerialize.ts";
import { tileCanonicalizePass, tileCsePass } from "../transforms/simplify/simplify.ts";
import { targetOption } from "../transforms/target-option.ts";
import { tryLayoutPass } from "./lay-out.ts";

/** The options of `tile-to-llvm` that pin or disable a part of the schedule. */
export const scheduleOptions = {
  ...planOptions,
  prefetch: prefetchOption,
  splitK: splitKOption,
  streamK: streamKOption,
  evictFirst: evictFirstOption,
  deferSums: boolOption(true, "Add a running row sum across lanes once, after its loop"),
  lagMaxima: boolOption(true, "Let the maximum of an online softmax lag, where that saves rescaling"),
  polynomials: boolOption(true, "Compute some exponentials as polynomials, where they would be the bound"),
  foldScales: boolOption(true, "Fold a scale into a row's maximum and into fused multiply-adds"),
};

/** Sums in TMEM are made by a warp of their own, and read a strip at a time. */
function aroundTensorMemory(target: TargetName): Step[] {
  return [
    stageEpiloguesPass.with({ target }),
    keepAccumulatorsPass,
    stripEpiloguesPass.with({ target }),
    ...[splitMmaWarpsPass, splitRowsPass, splitRescaleWarpsPass].map((pass) => pass.with({ target })),
  ];
}

/** Sums in registers are made by the consumers, whose other work must fit between their MMAs. */
function aroundRegisters(target: TargetName): Step[] {
  return [overlapMmasPass, stageEpiloguesPass, pingPongTilesPass].map((pass) => pass.with({ target }));
}

const pipelineOptions = {
  target: targetOption,
  ...scheduleOptions,
  reserve: intOption(0, "Bytes of shared memory to leave for the scratch space of later passes", { min: 0 }),
  asyncMma: boolOption(true, "Use wgmma or tcgen05 where the chip has it"),
  fit: boolOption(true, "Lay each kernel out on trial, and revise its plan until it fits"),
};

function scheduleSteps(options: Omit<OptionValues<typeof pipelineOptions>, "fit">): Step[] {
  const {
    target,
    asyncMma,
    deferSums,
    foldScales,
    lagMaxima,
    polynomials,
    prefetch,
    splitK,
    streamK,
    evictFirst,
    ...choices
  } = options;
  const hasTensorMemory = targets[target].features.has("tcgen05");
  return [
    expandMmasPass.with({ target }),
    // In a pair of CTAs only MMAs may read what the producer loads, and pairs save more than one load's latency.
    normalizePass.with({ prefetch, prefetchScalars: !hasTensorMemory }),
    ...(choices.staging === 0 || choices.specialize === false ? [] : [forwardStoresPass.with({ target })]),
    splitKPass.with({ splitK, streamK }),
    ...(lagMaxima ? [lagMaximaPass.with({ target })] : []),
    ...(polynomials ? [balanceExponentialsPass.with({ target })] : []),
    ...(deferSums ? [deferSumsPass] : []),
    planSchedulePass.with({ target, ...choices }),
    scheduleGridPass.with({ target }),
    partitionPass.with({ target }),
    expandPipelinesPass.with({ target }),
    selectCopiesPass.with({ target }),
    selectMmasPass.with({ target, asyncMma }),
    ...(hasTensorMemory ? aroundTensorMemory(target) : aroundRegisters(target)),
    stealWorkPass.with({ target }),
    lowerPipesPass.with({ target }),
    hintEvictionPass.with({ evictFirst }),
    splitMasksPass.with({ target }),
    tileCanonicalizePass,
    ...(foldScales ? [foldScalesPass, tileCanonicalizePass] : []),
    tileCsePass,
    rematerializePass,
  ];
}

/** Repeats steps that end in placement, with revised plans, until each kernel fits. */
export function withinBudgets(steps: readonly Step[]): Step[] {
  return [openBudgetsPass, firstThatFits([steps]), closeBudgetsPass];
}

export const schedulePipeline = definePipeline({
  name: "tile-schedule",
  summary:
    "Chooses instructions, pipelines loops, splits warps into roles and schedules grids, all in explicit ops.",
  options: pipelineOptions,
  steps: ({ fit, ...options }) =>
    fit
      ? withinBudgets([...scheduleSteps(options), tryLayoutPass.with({ target: options.target })])
      : scheduleSteps(options),
});

export const schedulePasses = [
  expandMmasPass,
  normalizePass,
  planSchedulePass,
  scheduleGridPass,
  partitionPass,
  expandPipelinesPass,
  selectCopiesPass,
  stageEpiloguesPass,
  selectMmasPass,
  selectDotProductsPass,
  keepAccumulatorsPass,
  stripEpiloguesPass,
  splitMmaWarpsPass,
  splitRowsPass,
  splitRescaleWarpsPass,
  stealWorkPass,
  lagMaximaPass,
  balanceExponentialsPass,
  overlapMmasPass,
  forwardStoresPass,
  hintEvictionPass,
  splitKPass,
  pingPongTilesPass,
  takeTurnsPass,
  deferSumsPass,
  splitMasksPass,
  foldScalesPass,
  lowerPipesPass,
  openBudgetsPass,
  closeBudgetsPass,
  tryLayoutPass,
  schedulePipeline,
];
