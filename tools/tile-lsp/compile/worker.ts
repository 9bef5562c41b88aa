/** The process that compiles for the server. Its arguments are the plugins to load. */
import { findingsOf } from "../../../backends/schedule/index.ts";
import type { CompilerRegistry } from "../../../pass-manager/index.ts";
import { lowerModule } from "../../../pipelines/index.ts";
import { targets } from "../../../targets/index.ts";
import { messageOf } from "../../command-line/index.ts";
import { registryWithPlugins } from "../../command-line/plugins.ts";
import { diagnosticsOf, Piece } from "../source/piece.ts";
import { inferredLayouts } from "./layouts.ts";
import { type Compiled, type CompileRequest, failedCompile } from "./protocol.ts";

function compile({ chunk, target, allowUnregistered }: CompileRequest, registry: CompilerRegistry): Compiled {
  const { module } = new Piece(chunk, registry, allowUnregistered);
  let report: Pick<Compiled, "findings" | "layouts"> = { findings: [], layouts: [] };
  const diagnostics = diagnosticsOf(() => {
    if (!module) return;
    const decided = lowerModule(module, { target, registry, pipeline: "tile-to-llvm{lower=false}" });
    report = { findings: findingsOf(decided, targets[target]), layouts: inferredLayouts(decided) };
    // The rest of the way is gone only for its errors.
    lowerModule(decided, { target, registry });
  });
  return { target, diagnostics, ...report };
}

const loading = registryWithPlugins({ loadDialectPlugin: process.argv.slice(2) });

process.on("message", async (request: CompileRequest) => {
  try {
    process.send?.(compile(request, await loading));
  } catch (error) {
    process.send?.(failedCompile(request.target, `internal error: ${messageOf(error)}`));
  }
});
process.on("disconnect", () => process.exit());
