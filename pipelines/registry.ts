/** Everything that is built in, registered the way a plugin is. */
import { arithDialect } from "../dialects/arith/index.ts";
import { cfDialect } from "../dialects/cf/index.ts";
import { funcDialect } from "../dialects/func/index.ts";
import { launchDialect } from "../dialects/launch/index.ts";
import { mathDialect } from "../dialects/math/index.ts";
import { mbarrierDialect } from "../dialects/mbarrier/index.ts";
import { memrefDialect } from "../dialects/memref/index.ts";
import { namedBarrierDialect } from "../dialects/named_barrier/index.ts";
import { nvgpuDialect } from "../dialects/nvgpu/index.ts";
import { ptxDialect } from "../dialects/ptx/index.ts";
import { scfDialect } from "../dialects/scf/index.ts";
import { tcgen05Dialect } from "../dialects/tcgen05/index.ts";
import { tileDialect } from "../dialects/tile/index.ts";
import { tmemDialect } from "../dialects/tmem/index.ts";
import { CompilerRegistry, definePlugin, genericPasses } from "../pass-manager/index.ts";

const builtIn = definePlugin({
  name: "tile-opt",
  dialects: [
    arithDialect,
    cfDialect,
    funcDialect,
    launchDialect,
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

    // Down to threads

    // Outlining

    // Down to llvm

    // Pipelines
  ],
  backends: [
    // Device code
    // Launchers
  ],
  extensionPoints: ["portable", "explicit", "thread"],
});

/** A registry of all that is built in, to which plugins can be added. */
export function createRegistry(): CompilerRegistry {
  return new CompilerRegistry().use(builtIn);
}
