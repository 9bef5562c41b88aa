/** Launches anyone's PTX on the simulator, over copies of the client's memory at the client's addresses. */
import { UsageError } from "../../pass-manager/errors.ts";
import { SimulationError } from "../../runtime/simulated.ts";
import {
  DeviceMemory,
  type LaunchOptions,
  launch,
  loadPtx,
  type PtxModule,
  SWITCHES,
} from "../../simulator/index.ts";
import { withProgressLine } from "../command-line/progress.ts";
import { type RequestContext, simulatorReport } from "./protocol.ts";

interface LaunchParameters {
  readonly ptx: string;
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
  readonly output: string;
}

let last: { readonly ptx: string; readonly module: PtxModule } | undefined;

export function launchPtx(
  { ptx, storages, options }: LaunchParameters,
  context: RequestContext,
): LaunchAnswer {
  for (const name of Object.keys(options.warnings ?? {})) {
    if (!Object.hasOwn(SWITCHES, name))
      throw new UsageError(`there is no switch '${name}'; there are ${Object.keys(SWITCHES).join(", ")}`);
  }
  if (last?.ptx !== ptx) last = { ptx, module: loadPtx(ptx, `${options.kernel}.ptx`) };
  const { module } = last;
  const memory = new DeviceMemory();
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
  return { storages: changed, output };
}
