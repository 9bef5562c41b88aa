/** The standard pipeline, from a portable tile program down to the `llvm` and `ptx` ops that print as PTX. */

import { markReadOnlyPass, outlineGridsPass } from "../dialects/launch/passes.ts";
import { mbarrierToPtxPass } from "../dialects/mbarrier/lowering/to-ptx.ts";
import { namedBarrierToPtxPass } from "../dialects/named_barrier/lowering/to-ptx.ts";
import { nvgpuToPtxPass } from "../dialects/nvgpu/lowering/to-ptx.ts";
import { sinkMmaOperandsPass } from "../dialects/ptx/transforms/sink-mma-operands.ts";
import { scfToLlvmPass } from "../dialects/scf/lowering/to-llvm.ts";
import { tcgen05ToPtxPass } from "../dialects/tcgen05/lowering/to-ptx.ts";
import { splitCarriedTensorsPass } from "../dialects/tile/lowering/carried-tensors.ts";
import { rolesToScfPass } from "../dialects/tile/lowering/roles.ts";
import { syncsToPtxPass } from "../dialects/tile/lowering/syncs.ts";
import { tileToPtxPass } from "../dialects/tile/lowering/tile-to-ptx.ts";
import { targetOption } from "../dialects/tile/support/target-option.ts";
import { assignBarrierIdsPass } from "../dialects/tile/transforms/assign-barrier-ids.ts";
import { checkPass } from "../dialects/tile/transforms/check.ts";
import { checkFeaturesPass } from "../dialects/tile/transforms/check-features.ts";
import { expandPass } from "../dialects/tile/transforms/expand.ts";
import { insertSyncsPass } from "../dialects/tile/transforms/insert-syncs.ts";
import { expandExchangesPass } from "../dialects/tile/transforms/layouts/expand-exchanges.ts";
import { inferLayoutsPass } from "../dialects/tile/transforms/layouts/infer-layouts.ts";
import { placeSharedPass } from "../dialects/tile/transforms/place-shared.ts";
import { rematerializePass } from "../dialects/tile/transforms/rematerialize.ts";
import { restoreRegistersPass } from "../dialects/tile/transforms/restore-registers.ts";
import { takeTurnsPass } from "../dialects/tile/transforms/schedule/take-turns.ts";
import { tileCanonicalizePass, tileCsePass } from "../dialects/tile/transforms/simplify.ts";
import { tmemToPtxPass } from "../dialects/tmem/lowering/to-ptx.ts";
import { checkTmemLifetimesPass } from "../dialects/tmem/transforms/check-lifetimes.ts";
import { placeTmemPass } from "../dialects/tmem/transforms/place.ts";
import {
  definePipeline,
  extensionPoint,
  firstThatFits,
  inlinePass,
  type Step,
} from "../pass-manager/index.ts";
import type { TargetName } from "../targets/index.ts";
import { scalarsToLlvmPipeline } from "./scalars-to-llvm.ts";
import { scheduleOptions, schedulesToTry } from "./schedule.ts";

/** Simplifies the program, and refuses one that breaks a rule which no single op can check. */
function prepare(target: TargetName): Step[] {
  return [
    inlinePass,
    extensionPoint("portable"),
    checkFeaturesPass.with({ target }),
    checkPass,
    checkTmemLifetimesPass,
    tileCanonicalizePass,
    tileCsePass,
    rematerializePass,
    markReadOnlyPass,
  ];
}

/** Decides where every element lives. */
function layOut(target: TargetName): Step[] {
  return [
    restoreRegistersPass,
    expandPass,
    inferLayoutsPass,
    expandExchangesPass,
    placeTmemPass,
    placeSharedPass.with({ target }),
  ];
}

function synchronize(target: TargetName): Step[] {
  return [insertSyncsPass, assignBarrierIdsPass.with({ target }), takeTurnsPass.with({ target })];
}

function lowerToThreads(target: TargetName): Step[] {
  return [
    splitCarriedTensorsPass,
    // Each dialect's ops; tile's come last, since the others leave addresses and tensors to it.
    mbarrierToPtxPass.with({ target }),
    namedBarrierToPtxPass.with({ target }),
    nvgpuToPtxPass.with({ target }),
    tcgen05ToPtxPass.with({ target }),
    tmemToPtxPass.with({ target }),
    tileToPtxPass.with({ target }),
    syncsToPtxPass.with({ target }),
    rolesToScfPass.with({ target }),
    sinkMmaOperandsPass,
  ];
}

function lowerToLlvm(target: TargetName): Step[] {
  return [outlineGridsPass, scalarsToLlvmPipeline.with({ target }), extensionPoint("thread")];
}

export const tileToThreads = definePipeline({
  name: "tile-to-threads",
  summary: "All of tile-to-llvm but its last pass: each kernel is one thread's program, still in scf.",
  options: { target: targetOption, ...scheduleOptions },
  steps: ({ target, ...choices }) => [
    ...prepare(target),
    firstThatFits(
      schedulesToTry(target, choices).map((schedule) => [
        ...schedule,
        extensionPoint("explicit"),
        ...layOut(target),
      ]),
    ),
    ...synchronize(target),
    ...lowerToThreads(target),
    ...lowerToLlvm(target),
  ],
});

export const tileToLlvm = definePipeline({
  name: "tile-to-llvm",
  summary: "The standard pipeline: lowers tile programs to the llvm and ptx ops of one chip.",
  options: tileToThreads.options,
  steps: (options) => [...tileToThreads.steps(options), scfToLlvmPass],
});
