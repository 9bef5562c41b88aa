/** Everything that is built in, registered the way a plugin is. */
import { ptxBackend } from "../backends/ptx/index.ts";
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
import { ptxDialect } from "../dialects/ptx/index.ts";
import { sinkMmaOperandsPass } from "../dialects/ptx/transforms/sink-mma-operands.ts";
import { scfDialect } from "../dialects/scf/index.ts";
import { tcgen05Dialect } from "../dialects/tcgen05/index.ts";
import { tileDialect } from "../dialects/tile/index.ts";
import { splitCarriedTensorsPass } from "../dialects/tile/lowering/carried-tensors.ts";
import { tileToPtxPass } from "../dialects/tile/lowering/tile-to-ptx.ts";
import { expandPass } from "../dialects/tile/transforms/expand.ts";
import { expandExchangesPass } from "../dialects/tile/transforms/layouts/expand-exchanges.ts";
import { inferLayoutsPass } from "../dialects/tile/transforms/layouts/infer-layouts.ts";
import { tmemDialect } from "../dialects/tmem/index.ts";
import { CompilerRegistry, definePlugin, genericPasses } from "../pass-manager/index.ts";
import { toLlvmPasses } from "./scalars-to-llvm.ts";
import { tileToLlvm } from "./tile-to-llvm.ts";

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

    // Layouts, placement and synchronisation
    expandPass,
    inferLayoutsPass,
    expandExchangesPass,

    // Down to threads
    splitCarriedTensorsPass,
    tileToPtxPass,
    sinkMmaOperandsPass,

    // Outlining

    // Down to llvm
    ...toLlvmPasses,

    // Pipelines
    tileToLlvm,
  ],
  backends: [
    // Device code
    ptxBackend,
    // Launchers
  ],
  extensionPoints: ["portable", "explicit", "thread"],
});

/** A registry of all that is built in, to which plugins can be added. */
export function createRegistry(): CompilerRegistry {
  return new CompilerRegistry().use(builtIn);
}
