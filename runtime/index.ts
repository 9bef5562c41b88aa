/** Calling kernels from Node. */
export type { LaunchPlan, Program } from "../backends/plan/format.ts";
export { type BuildOptions, build, type Source } from "./build.ts";
export type { CacheOptions } from "./cache.ts";
export { type Comparison, compareTensors, type Tolerance } from "./compare.ts";
export {
  type CallArgument,
  type CompiledKernel,
  type CompileOptions,
  compile,
  type DeviceName,
  output,
} from "./compile.ts";
export { compileAsync } from "./compile-async.ts";
export { Gpu, type Stream, type Timing } from "./cuda/gpu.ts";
export { DeviceError, LaunchError, NoDeviceError } from "./errors.ts";
export type { Tensor } from "./executables.ts";
export { tensorFromNpy, tensorToNpy } from "./npy.ts";
export { compressSparse, interleaveScales } from "./operand-formats.ts";
export { SimulationError, type SimulatorOptions } from "./simulated.ts";
export { CudaTensor, HostTensor } from "./tensor.ts";
export { compileTuned, type TunedOptions } from "./tuning/compile-tuned.ts";
export { tunedOperator } from "./tuning/tuned-operators.ts";
