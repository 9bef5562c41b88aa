/** One compiled function on each kind of device. */

import { signatureProblem } from "../analysis/host/host-part.ts";
import type { HostFunction, Program } from "../backends/plan/format.ts";
import { FuncOp } from "../dialects/func/index.ts";
import { type Operation, opError } from "../ir/index.ts";
import type { Scalar } from "../numerics/index.ts";
import { refuse } from "./arguments.ts";
import type { Gpu, Stream, Timing } from "./cuda/gpu.ts";
import { CudaModule } from "./cuda/module.ts";
import { placeTensors } from "./host-call.ts";
import type { HostValue } from "./inputs.ts";
import { CudaTensor, type HostTensor } from "./tensor.ts";

export type Tensor = HostTensor | CudaTensor;
export type CallValue = Tensor | Scalar | boolean;

export function hostFunctionOf({ plan }: Program, func: Operation): HostFunction {
  const host = plan.functions.find(({ name }) => name === FuncOp.view(func).sym_name);
  if (host) return host;
  throw signatureProblem(func) ?? opError(func, "holds no 'tile.grid', so only the interpreter can run it");
}

export function onHost(names: readonly { name: string }[], values: readonly CallValue[]): HostValue[] {
  return values.map((value, i) =>
    value instanceof CudaTensor
      ? refuse(names[i], "is in a GPU's memory, but the kernel does not run on one")
      : value,
  );
}

export class CudaExecutable {
  readonly #module: CudaModule;

  constructor(
    private readonly gpu: Gpu,
    private readonly host: HostFunction,
    program: Program,
    cubin: () => Uint8Array,
  ) {
    this.#module = new CudaModule(gpu, program, cubin);
  }

  /** With tensors in the host's memory, the call copies them in, waits, and copies the written ones back. */
  call(values: readonly CallValue[], stream: Stream = this.gpu.defaultStream): void {
    this.#withTensorsOnGpu(values, stream, (enqueue, copyBack) => {
      enqueue();
      copyBack();
    });
  }

  /** Tensors in the host's memory are left as they were. */
  time(values: readonly CallValue[], runs?: number): Timing {
    return this.#withTensorsOnGpu(
      values,
      this.gpu.defaultStream,
      (enqueue) => this.gpu.time([enqueue], runs)[0],
    );
  }

  #withTensorsOnGpu<T>(
    values: readonly CallValue[],
    stream: Stream,
    use: (enqueue: () => void, copyBack: () => void) => T,
  ): T {
    const { gpu, host } = this;
    const elsewhere = values.findIndex((value) => value instanceof CudaTensor && value.gpu !== gpu);
    if (elsewhere >= 0) refuse(host.arguments[elsewhere], "is on another GPU than the kernel");
    const copies: bigint[] = [];
    try {
      const { views, written } = placeTensors(host, values, (storage) => {
        const address = gpu.allocate(storage.length);
        copies.push(address);
        gpu.write(address, storage);
        return address;
      });
      const copyBack = (): void => {
        if (copies.length > 0) stream.synchronize();
        for (const [storage, address] of written) gpu.read(address, storage);
      };
      return use(() => this.#module.call(host, views, stream), copyBack);
    } finally {
      for (const address of copies) gpu.free(address);
    }
  }
}
