/** Calls a function on the simulator. */

import { type HostFunction, isWritten } from "../../backends/plan/format.ts";
import type { ElementName } from "../../numerics/index.ts";
import { checkTarget } from "../../runtime/build.ts";
import { simulatedTarget } from "../../runtime/compile.ts";
import { hostFunctionOf } from "../../runtime/executables.ts";
import type { HostValue } from "../../runtime/inputs.ts";
import { SimulatedModule, type SimulatorOptions } from "../../runtime/simulated.ts";
import { HostTensor, type TensorLayout } from "../../runtime/tensor.ts";
import { withProgressLine } from "../command-line/progress.ts";
import { type RequestContext, simulatorReport } from "./protocol.ts";
import { loadSource, type SourceParameters } from "./sources.ts";

/** Scalars travel as text, since JSON has neither 64-bit integers nor infinities. */
type Value =
  | { readonly integer: string }
  | { readonly float: string }
  | (TensorLayout & { readonly type: ElementName; readonly storage: number });

interface RunParameters {
  readonly source: SourceParameters;
  readonly target: string | null;
  readonly values: readonly Value[];
  readonly storages: readonly Uint8Array[];
  readonly simulator: SimulatorOptions;
}

interface RunResult {
  /** Null for those that the function does not write. */
  readonly storages: readonly (Uint8Array | null)[];
  readonly output: string;
}

interface Prepared {
  readonly host: HostFunction;
  readonly simulated: SimulatedModule;
}

const KEPT_PROGRAMS = 32;
/** The least recently used comes first. */
const prepared = new Map<string, Prepared>();

async function prepare({ source, target }: RunParameters, context: RequestContext): Promise<Prepared> {
  const key = JSON.stringify([source, target]);
  let found = prepared.get(key);
  if (!found) {
    const { compiler, module, func } = await loadSource(source, context);
    const program = compiler.program(module, target ? checkTarget(target) : simulatedTarget(module));
    found = { host: hostFunctionOf(program, func), simulated: new SimulatedModule(program) };
  }
  prepared.delete(key);
  prepared.set(key, found);
  for (const old of [...prepared.keys()].slice(0, -KEPT_PROGRAMS)) prepared.delete(old);
  return found;
}

export async function run(parameters: RunParameters, context: RequestContext): Promise<RunResult> {
  const { host, simulated } = await prepare(parameters, context);
  const { storages } = parameters;
  const values = parameters.values.map((value): HostValue => {
    if ("integer" in value) return BigInt(value.integer);
    return "float" in value
      ? Number(value.float)
      : new HostTensor(value.type, value, storages[value.storage]);
  });
  let output = "";
  withProgressLine((onProgress) =>
    simulated.call(host, values, {
      onProgress,
      ...parameters.simulator,
      onWarning: (diagnostic) => context.report(simulatorReport(diagnostic)),
      onPrint(text) {
        output += text;
      },
    }),
  );
  const written = values.flatMap((value, i) =>
    value instanceof HostTensor && isWritten(host.arguments[i]) ? [value.storage] : [],
  );
  return { storages: storages.map((storage) => (written.includes(storage) ? storage : null)), output };
}
