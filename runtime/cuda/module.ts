/** A program's kernels, loaded on a GPU. */
import {
  type HostFunction,
  type LaunchStep,
  launchAttributes,
  launchesOf,
  type Program,
  tensorMapBytes,
  tensorMapEnums,
} from "../../backends/plan/format.ts";
import { elementBytes } from "../../numerics/index.ts";
import { isInFamily, type Target, targets } from "../../targets/index.ts";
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
  /** A CUlaunchConfig, for a launch that has attributes. */
  readonly config: DataView | undefined;
}

/** Byte offsets in a CUlaunchConfig, and in each CUlaunchAttribute. */
const configLayout = { shape: 0, stream: 32, attributes: 40, count: 48, bytes: 56 } as const;
const attributeLayout = { id: 0, value: 8, bytes: 72 } as const;

function launchConfig(driver: Driver, attributes: readonly number[]): DataView | undefined {
  if (attributes.length === 0) return undefined;
  const { address, bytes } = driver.pinnedBytes(
    configLayout.bytes + attributes.length * attributeLayout.bytes,
  );
  const config = new DataView(bytes.fill(0).buffer);
  config.setBigUint64(configLayout.attributes, address + BigInt(configLayout.bytes), true);
  config.setUint32(configLayout.count, attributes.length, true);
  for (const [i, id] of attributes.entries()) {
    const start = configLayout.bytes + i * attributeLayout.bytes;
    config.setInt32(start + attributeLayout.id, id, true);
    config.setInt32(start + attributeLayout.value, 1, true);
  }
  return config;
}

function encodeMap(gpu: Gpu, address: bigint, slot: Uint8Array, map: TensorMap): void {
  const { extents, strideBytes, patch } = map;
  const [dataType, swizzle] = tensorMapEnums(map);
  gpu.driver.call(
    "cuTensorMapEncodeTiled",
    ...[address, dataType, extents.length, map.address],
    BigUint64Array.from(extents, BigInt),
    BigUint64Array.from([...strideBytes, 0], BigInt),
    Uint32Array.from(map.box),
    new Uint32Array(extents.length).fill(1),
    ...[0, swizzle, PROMOTE_128_BYTES, 0],
  );
  if (!patch || gpu.computeCapability > patch.lastCapability) return;
  const rowBytes = extents[0] * elementBytes(map.type);
  const span = strideBytes.reduce((sum, stride, i) => sum + (extents[i + 1] - 1) * stride, rowBytes);
  if (span < patch.belowBytes) slot[patch.clearBit >> 3] &= ~(1 << (patch.clearBit & 7));
}

/** A chip of another family, or a driver that refuses the cubin, compiles the PTX. */
function loadModule(gpu: Gpu, target: Target, ptx: string, cubin: () => Uint8Array): bigint {
  const module = new BigUint64Array(1);
  if (
    isInFamily(target, gpu.computeCapability) &&
    gpu.driver.attempt("cuModuleLoadData", module, cubin()) === 0
  )
    return module[0];
  return gpu.driver.create("cuModuleLoadData", Buffer.from(`${ptx}\0`));
}

export class CudaModule {
  private readonly kernels = new Map<string, LoadedKernel>();

  /** `cubin` is asked for only on a chip that might run it. */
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
    const { driver } = gpu;
    const module = loadModule(gpu, target, ptx, cubin);
    for (const launch of launches) {
      const { kernel, sharedBytes, parameters } = launch;
      const handle = driver.create("cuModuleGetFunction", module, kernel);
      driver.call("cuFuncSetAttribute", handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
      const count = parameters.length + 1;
      const { address, bytes } = driver.pinnedBytes(count * tensorMapBytes);
      const pointers = BigUint64Array.from({ length: count }, (_, i) => address + BigInt(i * tensorMapBytes));
      this.kernels.set(kernel, {
        handle,
        slots: bytes,
        pointers,
        config: launchConfig(driver, launchAttributes(launch)),
      });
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
      const slot = kernel.slots.subarray(i * tensorMapBytes);
      if (parameter instanceof Uint8Array) slot.set(parameter);
      else encodeMap(this.gpu, kernel.pointers[i], slot, parameter);
    }
    const { handle, pointers, config } = kernel;
    const shape = [blocks, 1, 1, step.threads, 1, 1, step.sharedBytes];
    if (!config) {
      driver.call("cuLaunchKernel", handle, ...shape, stream.handle, pointers, null);
      return;
    }
    for (const [i, size] of shape.entries()) config.setUint32(configLayout.shape + 4 * i, size, true);
    config.setBigUint64(configLayout.stream, stream.handle, true);
    driver.call("cuLaunchKernelEx", new Uint8Array(config.buffer), handle, pointers, null);
  }
}
