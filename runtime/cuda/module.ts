/** A program's kernels, loaded on a GPU. */
import {
  type HostFunction,
  type LaunchStep,
  launchesOf,
  type Program,
  tensorMapBytes,
  tensorMapEnums,
} from "../../backends/plan/format.ts";
import { targets } from "../../targets/index.ts";
import type { ArgumentValue } from "../arguments.ts";
import { LaunchError } from "../errors.ts";
import { executePlan, type LaunchParameter, type TensorMap } from "../execute-plan.ts";
import type { Driver } from "./driver.ts";
import type { Gpu, Stream } from "./gpu.ts";

const MAX_DYNAMIC_SHARED_BYTES = 8;
const PROMOTE_128_BYTES = 2;

interface LoadedKernel {
  readonly handle: bigint;
  /** One slot of a tensor map's size for each parameter, and the table of their addresses. */
  readonly slots: Uint8Array;
  readonly pointers: BigUint64Array;
}

function encodeMap(driver: Driver, slot: bigint, map: TensorMap): void {
  const [dataType, swizzle] = tensorMapEnums(map);
  const rank = map.extents.length;
  driver.call(
    "cuTensorMapEncodeTiled",
    ...[slot, dataType, rank, map.address],
    BigUint64Array.from(map.extents, BigInt),
    BigUint64Array.from([...map.strideBytes, 0], BigInt),
    Uint32Array.from(map.box),
    new Uint32Array(rank).fill(1),
    ...[0, swizzle, PROMOTE_128_BYTES, 0],
  );
}

export class CudaModule {
  private readonly kernels = new Map<string, LoadedKernel>();

  /** `cubin` is asked for only on the chip that it was made for; later chips compile the PTX. */
  constructor(
    readonly gpu: Gpu,
    { plan, ptx }: Program,
    cubin: () => Uint8Array,
  ) {
    const target = targets[plan.target];
    if (!gpu.canRun(target)) {
      throw new LaunchError(
        `code for ${target.name} cannot run on the ${gpu.name}, whose target is ${gpu.bestTarget()}`,
      );
    }
    const launches = launchesOf(plan.functions);
    if (launches.length === 0) return;
    const image = target.computeCapability === gpu.computeCapability ? cubin() : Buffer.from(`${ptx}\0`);
    const { driver } = gpu;
    const module = driver.create("cuModuleLoadData", image);
    for (const { kernel, sharedBytes, parameters } of launches) {
      const handle = driver.create("cuModuleGetFunction", module, kernel);
      driver.call("cuFuncSetAttribute", handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
      const count = parameters.length + 1;
      const { address, bytes } = driver.pinnedBytes(count * tensorMapBytes);
      const pointers = BigUint64Array.from({ length: count }, (_, i) => address + BigInt(i * tensorMapBytes));
      this.kernels.set(kernel, { handle, slots: bytes, pointers });
    }
  }

  /** Puts the function's kernels on the stream, and returns without waiting for them. */
  call(host: HostFunction, values: readonly ArgumentValue[], stream: Stream): void {
    const { gpu } = this;
    const workspaces: bigint[] = [];
    try {
      executePlan(host, values, {
        multiprocessors: gpu.multiprocessors,
        workspace(bytes) {
          const address = gpu.driver.create("cuMemAllocAsync", Math.max(bytes, 1), stream.handle);
          workspaces.push(address);
          return address;
        },
        clear: (address, bytes) => gpu.fill(address, bytes, 0, stream),
        launch: (step, blocks, parameters) => this.launch(step, blocks, parameters, stream),
      });
    } finally {
      for (const address of workspaces) gpu.driver.attempt("cuMemFreeAsync", address, stream.handle);
    }
  }

  private launch(
    step: LaunchStep,
    blocks: number,
    parameters: readonly LaunchParameter[],
    stream: Stream,
  ): void {
    const { driver } = this.gpu;
    const kernel = this.kernels.get(step.kernel);
    if (!kernel) throw new Error(`kernel '${step.kernel}' belongs to another program`);
    for (const [i, parameter] of parameters.entries()) {
      if (parameter instanceof Uint8Array) kernel.slots.set(parameter, i * tensorMapBytes);
      else encodeMap(driver, kernel.pointers[i], parameter);
    }
    const shape = [blocks, 1, 1, step.threads, 1, 1, step.sharedBytes];
    driver.call("cuLaunchKernel", kernel.handle, ...shape, stream.handle, kernel.pointers, null);
  }
}
