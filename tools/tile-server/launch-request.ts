/** Launches anyone's PTX on the simulator, over copies of the client's memory at the client's addresses. */

import { UsageError } from "../../pass-manager/errors.ts";
import { SimulationError } from "../../runtime/simulated.ts";
import { DeviceMemory, type LaunchOptions, launch, SWITCHES } from "../../simulator/index.ts";
import type { SavedVariable } from "../../simulator/module.ts";
import { LoadedModule } from "../../simulator/module.ts";
import { parsePtx } from "../../simulator/ptx/parser.ts";
import type { Declaration } from "../../simulator/ptx/syntax.ts";
import { withProgressLine } from "../command-line/progress.ts";
import { type RequestContext, simulatorReport } from "./protocol.ts";

interface ModuleState {
  readonly ptx: string;
  /** The client keeps the module's global variables between launches. */
  readonly variables: readonly SavedVariable[];
}

interface LaunchParameters extends ModuleState {
  readonly storages: readonly {
    readonly name: string;
    readonly address: number;
    readonly bytes: Uint8Array;
  }[];
  readonly options: LaunchOptions;
}

interface LaunchAnswer {
  /** Null for those that are unchanged. */
  readonly storages: readonly (Uint8Array | null)[];
  readonly variables: readonly SavedVariable[];
  readonly output: string;
}

let last: { readonly ptx: string; readonly module: LoadedModule } | undefined;

function load(ptx: string): LoadedModule {
  if (last?.ptx !== ptx) last = { ptx, module: new LoadedModule(parsePtx(ptx, "<ptx>")) };
  return last.module;
}

/** By kernel. */
export function kernelParameters({
  ptx,
}: {
  ptx: string;
}): Record<string, { type: string; bytes: number }[]> {
  const { kernels, syntax } = load(ptx);
  const describe = ({ type, bytes }: Declaration): { type: string; bytes: number } => ({
    type: type.name,
    bytes,
  });
  return Object.fromEntries(
    kernels.map((name) => [name, syntax.functions.get(name)?.parameters.map(describe) ?? []]),
  );
}

export function addVariable({ ptx, variables, name }: ModuleState & { name: string }): SavedVariable[] {
  const memory = new DeviceMemory();
  load(ptx).restoreVariables(memory, variables);
  return load(ptx).saveVariables(memory, [name]);
}

export function launchPtx(
  { ptx, variables, storages, options }: LaunchParameters,
  context: RequestContext,
): LaunchAnswer {
  for (const name of Object.keys(options.warnings ?? {})) {
    if (!Object.hasOwn(SWITCHES, name))
      throw new UsageError(`there is no switch '${name}'; there are ${Object.keys(SWITCHES).join(", ")}`);
  }
  const module = load(ptx);
  const memory = new DeviceMemory();
  module.restoreVariables(memory, variables);
  for (const { address, bytes, name } of storages) memory.map(address, bytes, name);
  const { ok, diagnostics, output } = withProgressLine((onProgress) =>
    launch(module, memory, { ...options, onProgress }),
  );
  if (!ok)
    throw new SimulationError(
      diagnostics.toSorted((a, b) => Number(b.severity === "error") - Number(a.severity === "error")),
    );
  for (const diagnostic of diagnostics) context.report(simulatorReport(diagnostic));
  const changed = storages.map(({ address, bytes }) => {
    const now = memory.read(address, bytes.length);
    return Buffer.compare(now, bytes) === 0 ? null : now;
  });
  return { storages: changed, variables: module.saveVariables(memory), output };
}
