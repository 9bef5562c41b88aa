/** The CUDA driver API, bound through koffi on first use. */
import { createRequire } from "node:module";
import type Koffi from "koffi";
import { DeviceError, NoDeviceError } from "../errors.ts";

/** Handles and device addresses travel as 64-bit integers, and results through typed arrays. */
const signatures = {
  cuInit: ["uint32"],
  cuGetErrorString: ["int", "void *"],
  cuDeviceGet: ["void *", "int"],
  cuDeviceGetName: ["void *", "int", "int"],
  cuDeviceGetAttribute: ["void *", "int", "int"],
  cuDevicePrimaryCtxRetain: ["void *", "int"],
  cuCtxSetCurrent: ["uint64"],
  cuCtxSynchronize: [],
  cuModuleLoadData: ["void *", "void *"],
  cuModuleGetFunction: ["void *", "uint64", "str"],
  cuFuncSetAttribute: ["uint64", "int", "int"],
  cuMemAlloc_v2: ["void *", "size_t"],
  cuMemFree_v2: ["uint64"],
  cuMemAllocAsync: ["void *", "size_t", "uint64"],
  cuMemFreeAsync: ["uint64", "uint64"],
  cuDeviceGetDefaultMemPool: ["void *", "int"],
  cuMemPoolSetAttribute: ["uint64", "int", "void *"],
  cuMemcpyHtoD_v2: ["uint64", "void *", "size_t"],
  cuMemcpyDtoH_v2: ["void *", "uint64", "size_t"],
  cuMemsetD8Async: ["uint64", "uint8", "size_t", "uint64"],
  cuStreamCreate: ["void *", "uint32"],
  cuStreamSynchronize: ["uint64"],
  cuStreamDestroy_v2: ["uint64"],
  cuEventCreate: ["void *", "uint32"],
  cuEventRecord: ["uint64", "uint64"],
  cuEventQuery: ["uint64"],
  cuEventElapsedTime: ["void *", "uint64", "uint64"],
  cuEventDestroy_v2: ["uint64"],
  cuTensorMapEncodeIm2col: [
    ...[
      "void *",
      "int",
      "uint32",
      "uint64",
      "void *",
      "void *",
      "void *",
      "void *",
      "uint32",
      "uint32",
      "void *",
    ],
    ...["int", "int", "int", "int"],
  ],
  cuTensorMapEncodeTiled: [
    ...["void *", "int", "uint32", "uint64", "void *", "void *", "void *", "void *"],
    ...["int", "int", "int", "int"],
  ],
  cuLaunchKernel: ["uint64", ...Array<string>(7).fill("uint32"), "uint64", "void *", "void *"],
  cuLaunchKernelEx: ["void *", "uint64", "void *", "void *"],
} satisfies Record<string, readonly string[]>;

export type DriverFunction = keyof typeof signatures;
export type DriverArgument = number | bigint | string | ArrayBufferView | null;

export interface Driver {
  /** Throws a DeviceError unless the call succeeds. */
  call(name: DriverFunction, ...args: DriverArgument[]): void;
  /** Gives the call's status. */
  attempt(name: DriverFunction, ...args: DriverArgument[]): number;
  /** Calls a function whose first parameter receives a handle or an address. */
  create(name: DriverFunction, ...args: DriverArgument[]): bigint;
  /** Memory outside the JavaScript heap, aligned for tensor maps. It is never freed. */
  pinnedBytes(length: number): { readonly address: bigint; readonly bytes: Uint8Array };
}

const MAP_ALIGNMENT = 128n;

function bind(): Driver {
  const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
  const library = koffi.load(process.platform === "win32" ? "nvcuda.dll" : "libcuda.so.1");
  const bound = new Map<DriverFunction, (...args: DriverArgument[]) => number>();
  const out = new BigUint64Array(1);

  function invoke(name: DriverFunction, args: DriverArgument[]): number {
    const native = bound.get(name) ?? library.func(name, "int", signatures[name]);
    bound.set(name, native);
    return native(...args);
  }

  function call(name: DriverFunction, ...args: DriverArgument[]): void {
    const status = invoke(name, args);
    if (status === 0) return;
    const reason = invoke("cuGetErrorString", [status, out]) === 0 ? koffi.decode.string(out[0]) : "unknown";
    throw new DeviceError(`${name} failed: ${reason} (CUDA error ${status})`);
  }

  call("cuInit", 0);
  return {
    call,
    attempt: (name, ...args) => invoke(name, args),
    create(name, ...args) {
      out[0] = 0n;
      call(name, out, ...args);
      return out[0];
    },
    pinnedBytes(length) {
      const start: bigint = koffi.alloc("uint8", length + Number(MAP_ALIGNMENT));
      const address = ((start + MAP_ALIGNMENT - 1n) / MAP_ALIGNMENT) * MAP_ALIGNMENT;
      return { address, bytes: new Uint8Array(koffi.view(address, length)) };
    },
  };
}

let loaded: Driver | undefined;

export function cudaDriver(): Driver {
  try {
    loaded ??= bind();
    return loaded;
  } catch (error) {
    const reason = error instanceof Error ? error.message.split("\n")[0] : String(error);
    throw new NoDeviceError(
      `no CUDA driver or GPU was found (${reason}); the device 'sim' runs kernels on the simulator instead`,
    );
  }
}
