/** Runs a program's functions on the PTX simulator. */
import { type HostFunction, type Program, tensorMapType } from "../backends/plan/format.ts";
import { defaultMultiprocessors } from "../interpreter/index.ts";
import {
  DeviceMemory,
  formatSimDiagnostic,
  type LaunchParameter,
  launch,
  loadPtx,
  type PtxModule,
  type SimDiagnostic,
  type SimulationOptions,
  SimulatorError,
} from "../simulator/index.ts";
import { DeviceError } from "./errors.ts";
import { executePlan, type TensorMap } from "./execute-plan.ts";
import { placeTensors } from "./host-call.ts";
import type { HostValue } from "./inputs.ts";

export interface SimulatorOptions extends SimulationOptions {
  /** What `tile.multiprocessors` gives. */
  readonly multiprocessors?: number;
  readonly onWarning?: (diagnostic: SimDiagnostic) => void;
  readonly onPrint?: (text: string) => void;
}

/** A race, a deadlock or another fault that the simulator found. */
export class SimulationError extends DeviceError {
  constructor(readonly diagnostics: readonly SimDiagnostic[]) {
    super(diagnostics.map(formatSimDiagnostic).join("\n"));
  }
}

function simulatedMap({
  address,
  type,
  extents,
  strideBytes,
  box,
  swizzleBytes,
  wideChunks,
}: TensorMap): LaunchParameter {
  const plain = (["32B", "64B", "128B"] as const).find((name) => name === `${swizzleBytes}B`) ?? "none";
  const swizzle = wideChunks ? "128B_ATOM_32B" : plain;
  return {
    tensorMap: {
      address: Number(address),
      dtype: tensorMapType(type),
      dims: extents,
      strideBytes,
      box,
      swizzle,
    },
  };
}

export class SimulatedModule {
  #module: PtxModule | undefined;

  constructor(private readonly program: Program) {}

  /** Changes the written tensors in place. */
  call(host: HostFunction, values: readonly HostValue[], options: SimulatorOptions = {}): void {
    try {
      this.#run(host, values, options);
    } catch (error) {
      throw error instanceof SimulatorError ? new SimulationError([error.diagnostic]) : error;
    }
  }

  #run(host: HostFunction, values: readonly HostValue[], options: SimulatorOptions): void {
    const memory = new DeviceMemory();
    const { views, written } = placeTensors(host, values, (storage, name) => {
      const address = memory.allocate(storage.length, name);
      memory.write(address, storage);
      return BigInt(address);
    });
    const { multiprocessors = defaultMultiprocessors } = options;
    executePlan(host, views, {
      multiprocessors,
      workspace: (bytes, name) => BigInt(memory.allocate(bytes, name)),
      clear: (address, bytes) => memory.write(Number(address), new Uint8Array(bytes)),
      launch: (step, blocks, parameters) => {
        this.#module ??= loadPtx(this.program.ptx, "<ptx>");
        const { ok, diagnostics, output } = launch(this.#module, memory, {
          ...options,
          multiprocessors,
          kernel: step.kernel,
          grid: [blocks],
          block: [step.threads],
          cluster: [step.cluster],
          cooperative: step.cooperative,
          dynamicSharedBytes: step.sharedBytes,
          params: parameters.map((parameter) =>
            parameter instanceof Uint8Array ? parameter : simulatedMap(parameter),
          ),
        });
        if (output) options.onPrint?.(output);
        if (!ok) throw new SimulationError(diagnostics);
        for (const diagnostic of diagnostics) options.onWarning?.(diagnostic);
      },
    });
    for (const [storage, address] of written) storage.set(memory.read(Number(address), storage.length));
  }
}
