import { once } from "node:events";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { packageFile } from "../backends/package-file.ts";
import { UsageError } from "../ir/index.ts";
import { printOp } from "../syntax/index.ts";
import type { Source } from "./build.ts";
import type { CacheOptions } from "./cache.ts";
import { type CompiledKernel, type CompileOptions, compile } from "./compile.ts";
import { textOrModule } from "./option-checks.ts";

/** Any error is left for the calling thread to meet again, where it keeps its class. */
const FILL_CACHE = `
  const { runtime, text, options } = require("node:worker_threads").workerData;
  import(runtime).then(({ compile }) => compile(text, options)).catch(() => {});`;

function suitsAnotherThread({ plugins, registry, cache }: CompileOptions): boolean {
  return !plugins?.length && !registry && cache !== false;
}

/** Like `compile`, but another thread does the work and hands it over through the disk cache. */
export async function compileAsync(
  source: Source,
  options: Omit<CompileOptions, "plugins" | "registry" | "cache"> & { readonly cache?: CacheOptions } = {},
): Promise<CompiledKernel> {
  if (!suitsAnotherThread(options))
    throw new UsageError("compileAsync needs the cache, and cannot send plugins to its thread; use compile");
  const given = textOrModule(source);
  const text = typeof given === "string" ? given : printOp(given, { locations: true });
  const { gpu, simulator: _simulator, onDiagnostic: _onDiagnostic, ...plain } = options;
  const runtime = pathToFileURL(packageFile("dist/exports/runtime.js")).href;
  const workerData = { runtime, text, options: { target: gpu?.bestTarget(), ...plain } };
  await once(new Worker(FILL_CACHE, { eval: true, workerData, execArgv: [] }), "exit");
  return compile(text, options);
}
