/** Everything that is built in, registered the way a plugin is. */

import { cuteDslBackend } from "../backends/cutedsl/index.ts";
import { launcherBackends } from "../backends/launchers.ts";
import { ptxBackend } from "../backends/ptx/index.ts";
import { upstreamLlvmBackend } from "../backends/upstream-llvm/index.ts";
import { arithDialect } from "../dialects/arith/index.ts";
import { cfDialect } from "../dialects/cf/index.ts";
import { funcDialect } from "../dialects/func/index.ts";
import { launchDialect } from "../dialects/launch/index.ts";
import { launchPasses } from "../dialects/launch/passes.ts";
import { llvmDialect } from "../dialects/llvm/index.ts";
import { mathDialect } from "../dialects/math/index.ts";
import { mbarrierDialect } from "../dialects/mbarrier/index.ts";
import { mbarrierToPtxPass } from "../dialects/mbarrier/lowering/to-ptx.ts";
import { memrefDialect } from "../dialects/memref/index.ts";
import { namedBarrierDialect } from "../dialects/named_barrier/index.ts";
import { namedBarrierToPtxPass } from "../dialects/named_barrier/lowering/to-ptx.ts";
import { nvgpuDialect } from "../dialects/nvgpu/index.ts";
import { nvgpuToPtxPass } from "../dialects/nvgpu/lowering/to-ptx.ts";
import { ptxDialect } from "../dialects/ptx/index.ts";
import { sinkMmaOperandsPass } from "../dialects/ptx/transforms/sink-mma-operands.ts";
import { scfDialect } from "../dialects/scf/index.ts";
import { tcgen05Dialect } from "../dialects/tcgen05/index.ts";
import { tcgen05ToPtxPass } from "../dialects/tcgen05/lowering/to-ptx.ts";
import { tileDialect } from "../dialects/tile/index.ts";
import { splitCarriedTensorsPass } from "../dialects/tile/lowering/carried-tensors.ts";
import { rolesToScfPass } from "../dialects/tile/lowering/roles.ts";
import { syncsToPtxPass } from "../dialects/tile/lowering/syncs.ts";
import { tileToPtxPass } from "../dialects/tile/lowering/tile-to-ptx.ts";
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
import { tileCanonicalizePass, tileCsePass } from "../dialects/tile/transforms/simplify.ts";
import { tmemDialect } from "../dialects/tmem/index.ts";
import { tmemToPtxPass } from "../dialects/tmem/lowering/to-ptx.ts";
import { checkTmemLifetimesPass } from "../dialects/tmem/transforms/check-lifetimes.ts";
import { placeTmemPass } from "../dialects/tmem/transforms/place.ts";
import { CompilerRegistry, definePlugin, genericPasses } from "../pass-manager/index.ts";
import { toLlvmPasses } from "./scalars-to-llvm.ts";
import { schedulePasses } from "./schedule.ts";
import { tileToLlvm, tileToThreads } from "./tile-to-llvm.ts";

const builtIn = definePlugin({
  name: "tile-opt",
  dialects: [
    arithDialect,
    cfDialect,
    funcDialect,
    launchDialect,
    llvmDialect,
    mathDialect,
    mbarrierDialect,
    memrefDialect,
    namedBarrierDialect,
    nvgpuDialect,
    ptxDialect,
    scfDialect,
    tcgen05Dialect,
    tileDialect,
    tmemDialect,
  ],
  passes: [
    // Passes that know no dialect
    ...genericPasses,
    // Portable to explicit
    tileCanonicalizePass,
    tileCsePass,
    checkPass,
    checkTmemLifetimesPass,
    rematerializePass,
    ...schedulePasses,

    // Layouts, placement and synchronisation
    checkFeaturesPass,
    restoreRegistersPass,
    expandPass,
    inferLayoutsPass,
    expandExchangesPass,
    placeTmemPass,
    placeSharedPass,
    insertSyncsPass,
    assignBarrierIdsPass,

    // Down to threads
    splitCarriedTensorsPass,
    mbarrierToPtxPass,
    namedBarrierToPtxPass,
    nvgpuToPtxPass,
    tcgen05ToPtxPass,
    tmemToPtxPass,
    tileToPtxPass,
    syncsToPtxPass,
    rolesToScfPass,
    sinkMmaOperandsPass,

    // Outlining
    ...launchPasses,

    // Down to llvm
    ...toLlvmPasses,

    // Pipelines
    tileToThreads,
    tileToLlvm,
  ],
  backends: [
    // Device code
    ptxBackend,
    cuteDslBackend,
    upstreamLlvmBackend,
    // Launchers
    ...launcherBackends,
  ],
  extensionPoints: ["portable", "explicit", "thread"],
});

/** A registry of all that is built in, to which plugins can be added. */
export function createRegistry(): CompilerRegistry {
  return new CompilerRegistry().use(builtIn);
}
