/** The standard pipeline, from a portable tile program down to the `llvm` and `ptx` ops that print as PTX. */

import { outlineGridsPass } from "../conversion/grid-to-launch/outline-grids.ts";
import { mbarrierToPtxPass } from "../conversion/mbarrier-to-ptx/to-ptx.ts";
import { namedBarrierToPtxPass } from "../conversion/named-barrier-to-ptx/to-ptx.ts";
import { nvgpuToPtxPass } from "../conversion/nvgpu-to-ptx/to-ptx.ts";
import { serializeLoopsPass } from "../conversion/scf-to-cf/serialize.ts";
import { scfToLlvmPass } from "../conversion/scf-to-llvm/to-llvm.ts";
import { tcgen05ToPtxPass } from "../conversion/tcgen05-to-ptx/to-ptx.ts";
import { splitCarriedTensorsPass } from "../conversion/tile-to-ptx/carried-tensors.ts";
import { rolesToScfPass } from "../conversion/tile-to-ptx/roles.ts";
import { syncsToPtxPass } from "../conversion/tile-to-ptx/syncs.ts";
import { tileToPtxPass } from "../conversion/tile-to-ptx/tile-to-ptx.ts";
import { tmemToPtxPass } from "../conversion/tmem-to-ptx/to-ptx.ts";
import { ubToArithPass } from "../conversion/ub-to-arith/to-arith.ts";
import type { OptionValues } from "../pass-manager/index.ts";
import { boolOption, definePipeline, extensionPoint, inlinePass, type Step } from "../pass-manager/index.ts";
import type { TargetName } from "../targets/index.ts";
import { checkPass } from "../transforms/check/check.ts";
import { checkFeaturesPass } from "../transforms/check/check-features.ts";
import { checkTmemLifetimesPass } from "../transforms/check/tmem-lifetimes.ts";
import { markReadOnlyPass } from "../transforms/memory/mark-read-only.ts";
import { convertBitFieldsPass } from "../transforms/scalar/convert-bit-fields.ts";
import { dependentLaunchesPass } from "../transforms/scalar/dependent-launches.ts";
import { sinkMmaOperandsPass } from "../transforms/scalar/sink-mma-operands.ts";
import { dotProductsOption, selectDotProductsPass } from "../transforms/schedule/select-dot-products.ts";
import { takeTurnsPass } from "../transforms/schedule/take-turns.ts";
import { rematerializePass } from "../transforms/simplify/rematerialize.ts";
import { tileCanonicalizePass, tileCsePass } from "../transforms/simplify/simplify.ts";
import { assignBarrierIdsPass } from "../transforms/sync/assign-barrier-ids.ts";
import { insertSyncsPass } from "../transforms/sync/insert-syncs.ts";
import { targetOption } from "../transforms/target-option.ts";
import { layOut } from "./lay-out.ts";
import { scalarsToLlvmPipeline } from "./scalars-to-llvm.ts";
import { scheduleOptions, schedulePipeline, withinBudgets } from "./schedule.ts";

/** Simplifies the program, and refuses one that breaks a rule which no single op can check. */
function prepare(target: TargetName): Step[] {
  return [
    inlinePass,
    extensionPoint("portable"),
    serializeLoopsPass,
    ubToArithPass,
    checkFeaturesPass.with({ target }),
    checkPass,
    checkTmemLifetimesPass,
    tileCanonicalizePass,
    tileCsePass,
    rematerializePass,
    markReadOnlyPass,
  ];
}

function synchronize(target: TargetName): Step[] {
  return [insertSyncsPass, assignBarrierIdsPass.with({ target }), takeTurnsPass.with({ target })];
}

function lowerToThreads(target: TargetName): Step[] {
  const hardwareDialects = [
    mbarrierToPtxPass.with({ target }),
    namedBarrierToPtxPass.with({ target }),
    nvgpuToPtxPass.with({ target }),
    tcgen05ToPtxPass.with({ target }),
    tmemToPtxPass.with({ target }),
  ];
  return [
    splitCarriedTensorsPass,
    // These go first, since they prove alignments from the ranges of ops that a plugin is about to lower.
    ...hardwareDialects,
    extensionPoint("distributed", hardwareDialects),
    // The others leave addresses and tensors to it.
    tileToPtxPass.with({ target }),
    syncsToPtxPass.with({ target }),
    rolesToScfPass.with({ target }),
    sinkMmaOperandsPass,
  ];
}

function lowerToLlvm(target: TargetName): Step[] {
  return [
    outlineGridsPass,
    convertBitFieldsPass,
    scalarsToLlvmPipeline.with({ target }),
    extensionPoint("thread", [scalarsToLlvmPipeline.with({ target })]),
  ];
}

const options = {
  target: targetOption,
  ...scheduleOptions,
  dotProducts: dotProductsOption,
  dependentLaunch: boolOption(
    false,
    "Let each kernel start before the one ahead of it in the stream has ended",
  ),
};

/** Makes every choice: what is left is grids of explicit ops, with layouts, addresses and barriers. */
function decide({
  target,
  dotProducts,
  dependentLaunch: _,
  ...choices
}: OptionValues<typeof options>): Step[] {
  return [
    ...prepare(target),
    ...withinBudgets([
      schedulePipeline.with({ target, ...choices, fit: false }),
      extensionPoint("explicit"),
      ...layOut(target),
    ]),
    selectDotProductsPass.with({ dotProducts }),
    ...synchronize(target),
  ];
}

export const tileToThreads = definePipeline({
  name: "tile-to-threads",
  summary: "All of tile-to-llvm but its last pass: each kernel is one thread's program, still in scf.",
  options,
  steps: (chosen) => [
    ...decide(chosen),
    ...lowerToThreads(chosen.target),
    ...lowerToLlvm(chosen.target),
    ...(chosen.dependentLaunch ? [dependentLaunchesPass.with({ target: chosen.target })] : []),
  ],
});

export const tileToLlvm = definePipeline({
  name: "tile-to-llvm",
  summary: "The standard pipeline: lowers tile programs to the llvm and ptx ops of one chip.",
  options: {
    ...options,
    lower: boolOption(true, "Go on to threads, once layouts, addresses and barriers are chosen"),
  },
  steps: ({ lower, ...chosen }) => (lower ? [...tileToThreads.steps(chosen), scfToLlvmPass] : decide(chosen)),
});
