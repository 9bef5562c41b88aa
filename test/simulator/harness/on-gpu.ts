import { assemble } from "../../../backends/cubin/ptxas.ts";
import { tensorMapTypes } from "../../../backends/plan/format.ts";
import type { Gpu } from "../../../runtime/cuda/gpu.ts";
import { TENSOR_MAP_SWIZZLES } from "../../../simulator/machine/tensor-map.ts";
import { targets } from "../../../targets/index.ts";
import type { Case } from "./cases.ts";

const MAX_DYNAMIC_SHARED_BYTES = 8;
const DRIVER_TYPES: readonly string[] = [...tensorMapTypes, "f32-ftz", "tf32"];

/** What each buffer holds after the case has run on the GPU. */
export function runOnGpu(gpu: Gpu, { ptx, target, launch }: Case): Map<string, Uint8Array> {
  const { driver } = gpu;
  const image =
    targets[target].computeCapability === gpu.computeCapability
      ? assemble(ptx, target).cubin
      : Buffer.from(`${ptx}\0`);
  const kernel = driver.create(
    "cuModuleGetFunction",
    driver.create("cuModuleLoadData", image),
    launch.kernel,
  );
  driver.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED_BYTES, launch.dynamicSharedBytes ?? 0);
  const addresses = new Map<string, bigint>();
  for (const [name, { bytes, input }] of launch.buffers) {
    addresses.set(name, gpu.allocate(bytes));
    gpu.write(addresses.get(name), input ?? new Uint8Array(bytes).fill(0xff));
  }
  const slots = driver.pinnedBytes(128 * (launch.params.length + 1));
  const pointers = BigUint64Array.from(
    { length: launch.params.length + 1 },
    (_, index) => slots.address + BigInt(128 * index),
  );
  for (const [index, parameter] of launch.params.entries()) {
    if ("bytes" in parameter) {
      slots.bytes.set(parameter.bytes, 128 * index);
      continue;
    }
    const address = addresses.get(parameter.buffer) + BigInt(parameter.offset);
    const map = parameter.tensorMap;
    if (!map) slots.bytes.set(new Uint8Array(BigUint64Array.of(address).buffer), 128 * index);
    else {
      const extents = [map.dims, [...map.strideBytes, 0]].map((values) =>
        BigUint64Array.from(values, BigInt),
      );
      const { im2col } = map;
      const box = im2col
        ? [Int32Array.from(im2col.lowerCorner), Int32Array.from(im2col.upperCorner), ...map.box]
        : [Uint32Array.from(map.box)];
      const modes = [
        0,
        Object.keys(TENSOR_MAP_SWIZZLES).indexOf(map.swizzle),
        0,
        map.oobFill === "nan" ? 1 : 0,
      ];
      driver.call(
        im2col ? "cuTensorMapEncodeIm2col" : "cuTensorMapEncodeTiled",
        pointers[index],
        DRIVER_TYPES.indexOf(map.dtype),
        map.dims.length,
        address,
        ...extents,
        ...box,
        Uint32Array.from(map.elementStrides ?? map.dims.map(() => 1)),
        ...modes,
      );
    }
  }
  const shape = [launch.grid, launch.block].flatMap(([x, y = 1, z = 1]) => [x, y, z]);
  driver.call("cuLaunchKernel", kernel, ...shape, launch.dynamicSharedBytes ?? 0, 0n, pointers, null);
  gpu.synchronize();
  return new Map(
    [...launch.buffers].map(([name, { bytes }]) => {
      const held = new Uint8Array(bytes);
      gpu.read(addresses.get(name), held);
      gpu.free(addresses.get(name));
      return [name, held];
    }),
  );
}
