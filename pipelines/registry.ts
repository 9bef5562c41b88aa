/** Everything that is built in, registered the way a plugin is. */

import { cuteDslBackend } from "../backends/cutedsl/index.ts";
import { launcherBackends } from "../backends/launchers.ts";
import { ptxBackend } from "../backends/ptx/index.ts";
import { scheduleBackend } from "../backends/schedule/index.ts";
import { upstreamLlvmBackend } from "../backends/upstream-llvm/index.ts";
import { outlineGridsPass } from "../conversion/grid-to-launch/outline-grids.ts";
import { mbarrierToPtxPass } from "../conversion/mbarrier-to-ptx/to-ptx.ts";
import { namedBarrierToPtxPass } from "../conversion/named-barrier-to-ptx/to-ptx.ts";
import { nvgpuToPtxPass } from "../conversion/nvgpu-to-ptx/to-ptx.ts";
import { distributedAccumulator } from "../conversion/nvgpu-to-ptx/wgmma.ts";
import { serializeLoopsPass } from "../conversion/scf-to-cf/serialize.ts";
import { scfToCfPass } from "../conversion/scf-to-cf/to-cf.ts";
import { tcgen05ToPtxPass } from "../conversion/tcgen05-to-ptx/to-ptx.ts";
import { splitCarriedTensorsPass } from "../conversion/tile-to-ptx/carried-tensors.ts";
import { rolesToScfPass } from "../conversion/tile-to-ptx/roles.ts";
import { syncsToPtxPass } from "../conversion/tile-to-ptx/syncs.ts";
import { tileToPtxPass } from "../conversion/tile-to-ptx/tile-to-ptx.ts";
import { tmemToPtxPass } from "../conversion/tmem-to-ptx/to-ptx.ts";
import { ubToArithPass } from "../conversion/ub-to-arith/to-arith.ts";
import { arithDialect } from "../dialects/arith/index.ts";
import { cfDialect } from "../dialects/cf/index.ts";
import { funcDialect } from "../dialects/func/index.ts";
import { launchDialect } from "../dialects/launch/index.ts";
import { llvmDialect } from "../dialects/llvm/index.ts";
import { mathDialect } from "../dialects/math/index.ts";
import { mbarrierDialect } from "../dialects/mbarrier/index.ts";
import { memrefDialect } from "../dialects/memref/index.ts";
import { namedBarrierDialect } from "../dialects/named_barrier/index.ts";
import { nvgpuDialect } from "../dialects/nvgpu/index.ts";
import { pipeDialect } from "../dialects/pipe/index.ts";
import { ptxDialect } from "../dialects/ptx/index.ts";
import { scfDialect } from "../dialects/scf/index.ts";
import { tcgen05Dialect } from "../dialects/tcgen05/index.ts";
import { tileDialect } from "../dialects/tile/index.ts";
import { tmemDialect } from "../dialects/tmem/index.ts";
import { ubDialect } from "../dialects/ub/index.ts";
import { CompilerRegistry, definePlugin, genericPasses } from "../pass-manager/index.ts";
import { checkPass } from "../transforms/check/check.ts";
import { checkFeaturesPass } from "../transforms/check/check-features.ts";
import { checkTmemLifetimesPass } from "../transforms/check/tmem-lifetimes.ts";
import { expandPass } from "../transforms/expand/expand.ts";
import { expandExchangesPass } from "../transforms/layout/expand-exchanges.ts";
import { inferLayoutsPass } from "../transforms/layout/infer-layouts.ts";
import { markReadOnlyPass } from "../transforms/memory/mark-read-only.ts";
import { placeSharedPass } from "../transforms/memory/place-shared.ts";
import { placeTmemPass } from "../transforms/memory/place-tmem.ts";
import { restoreRegistersPass } from "../transforms/memory/restore-registers.ts";
import { dependentLaunchesPass } from "../transforms/scalar/dependent-launches.ts";
import { hoistAddressesPass } from "../transforms/scalar/hoist-addresses.ts";
import { sinkMmaOperandsPass } from "../transforms/scalar/sink-mma-operands.ts";
import { RETIRED_PINS } from "../transforms/schedule/loops/pins.ts";
import { rematerializePass } from "../transforms/simplify/rematerialize.ts";
import { tileCanonicalizePass, tileCsePass } from "../transforms/simplify/simplify.ts";
import { assignBarrierIdsPass } from "../transforms/sync/assign-barrier-ids.ts";
import { expandGridSyncsPass } from "../transforms/sync/grid-barriers.ts";
import { insertSyncsPass } from "../transforms/sync/insert-syncs.ts";
import { retiredNames } from "./retired-names.ts";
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
    pipeDialect,
    memrefDialect,
    namedBarrierDialect,
    nvgpuDialect,
    ptxDialect,
    scfDialect,
    tcgen05Dialect,
    tileDialect,
    tmemDialect,
    ubDialect,
  ],
  passes: [
    // Passes that know no dialect
    ...genericPasses,
    // Upstream dialects
    serializeLoopsPass,
    scfToCfPass,
    ubToArithPass,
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
    expandGridSyncsPass,
    insertSyncsPass,
    assignBarrierIdsPass,

    // Down to threads
    splitCarriedTensorsPass,
    dependentLaunchesPass,
    mbarrierToPtxPass,
    namedBarrierToPtxPass,
    nvgpuToPtxPass,
    tcgen05ToPtxPass,
    tmemToPtxPass,
    tileToPtxPass,
    syncsToPtxPass,
    rolesToScfPass,
    sinkMmaOperandsPass,
    hoistAddressesPass,

    // Outlining
    markReadOnlyPass,
    outlineGridsPass,

    // Down to llvm
    ...toLlvmPasses,

    // Pipelines
    tileToThreads,
    tileToLlvm,
  ],
  retiredNames,
  retiredOptions: RETIRED_PINS,
  backends: [
    // Device code
    ptxBackend,
    cuteDslBackend,
    upstreamLlvmBackend,
    // Reports
    scheduleBackend,
    // Launchers
    ...launcherBackends,
  ],
  extensionPoints: ["portable", "explicit", "distributed", "thread"],
  implementations: [distributedAccumulator],
});

/** A registry of all that is built in, to which plugins can be added. */
export function createRegistry(): CompilerRegistry {
  return new CompilerRegistry().use(builtIn);
}
