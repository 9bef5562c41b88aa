/** Kernels as functions that Node programs call. */
import { type Argument, isWritten, type Program } from "../backends/plan/format.ts";
import { signatureOf } from "../backends/plan/signature.ts";
import { findOp, type Operation, UsageError } from "../ir/index.ts";
import type { TargetName } from "../targets/index.ts";
import { checkArgumentCount, formatShape, refuse } from "./arguments.ts";
import { type BuildOptions, Compiler, checkTarget, type Source } from "./build.ts";
import { Gpu, type Stream, type Timing } from "./cuda/gpu.ts";
import { findEntry, onlyEntry } from "./entry.ts";
import { type CallValue, CudaExecutable, hostFunctionOf, onHost, type Tensor } from "./executables.ts";
import { interpretCall } from "./host-call.ts";
import { inDeclaredLayout } from "./inputs.ts";
import { checkOptions } from "./option-checks.ts";
import { SimulatedModule, type SimulatorOptions } from "./simulated.ts";
import { alignmentOf, withAlignments } from "./specialize.ts";
import { CudaTensor, HostTensor } from "./tensor.ts";

export const deviceNames = ["cuda", "sim", "interp"] as const;
export type DeviceName = (typeof deviceNames)[number];

export interface CompileOptions extends BuildOptions {
  /** Default: `cuda`. */
  readonly device?: DeviceName;
  /** Default: the GPU's; on the simulator sm_90a, or sm_100a for a program that uses tensor memory. */
  readonly target?: string;
  /** The function to run, if the module has several. */
  readonly entry?: string;
  /** Which GPU. Default: the first. */
  readonly gpu?: Gpu;
  /** Whether to compile a version for the alignment of each call's tensors. Default: true. */
  readonly specialize?: boolean;
  /** The interpreter reads `multiprocessors`, `stepLimit` and `onPrint` too. */
  readonly simulator?: SimulatorOptions;
}

/** Stands for a tensor that the call allocates and fills with zeros first. */
export class Output {
  constructor(readonly shape?: readonly number[]) {}
}

/** The shape may be left out if the argument's is static. */
export function output(shape?: readonly number[]): Output {
  return new Output(shape);
}

export type CallArgument = CallValue | Output;

/** Call it with the function's arguments in order. It gives the tensors that the function writes. */
export interface CompiledKernel {
  (...args: CallArgument[]): Tensor[];
  readonly entry: string;
  readonly parameters: readonly Argument[];
  readonly device: DeviceName;
  readonly target: TargetName;
  /** The same call on a stream of the GPU. */
  on(stream: Stream): (...args: CallArgument[]) => Tensor[];
  /** The time of a call on the GPU, with L2 flushed before each run. */
  time(args: readonly CallArgument[], runs?: number): Timing;
  /** The PTX and launch plan that serve these arguments, or well-aligned ones. */
  program(args?: readonly CallArgument[]): Program;
}

interface Version {
  readonly program: Program;
  readonly cuda?: CudaExecutable;
  call(values: readonly CallValue[], stream?: Stream): void;
}

export const defaultSimulatedTarget = "sm_90a";

export function simulatedTarget(module: Operation): TargetName {
  return findOp(module, ({ definition }) => ["tmem", "tcgen05"].includes(definition.dialect))
    ? "sm_100a"
    : defaultSimulatedTarget;
}

function allocate(argument: Argument, { shape: given }: Output, gpu: Gpu | undefined): Tensor {
  if (argument.kind !== "tensor" || !argument.written)
    refuse(argument, "is not written, so it needs a value");
  const shape = given ?? argument.shape;
  if (!shape.every((extent) => extent !== null))
    refuse(argument, `is ${formatShape(shape)}, so output() needs its shape`);
  if (gpu && !argument.strides) return CudaTensor.zeros(argument.type, shape, gpu);
  const tensor = inDeclaredLayout(argument, HostTensor.zeros(argument.type, shape));
  return gpu ? tensor.toCuda(gpu) : tensor;
}

function isTensor(value: CallArgument | undefined): value is Tensor {
  return value instanceof HostTensor || value instanceof CudaTensor;
}

/** Compiles a function for a device. Errors in the source are thrown here, as DiagnosticErrors. */
export function compile(source: Source, options: CompileOptions = {}): CompiledKernel {
  checkOptions(options, ["device", "target", "entry", "gpu", "specialize", "simulator"]);
  const { device = "cuda", specialize = true } = options;
  if (!deviceNames.includes(device))
    throw new UsageError(`unknown device '${device}'; use ${deviceNames.join(", ")}`);
  const compiler = new Compiler(options);
  const module = compiler.load(source);
  const func = findEntry(module, options.entry);
  const { name, arguments: parameters } = signatureOf(func);
  const gpu = device === "cuda" ? (options.gpu ?? Gpu.open()) : undefined;
  const target = checkTarget(options.target ?? gpu?.bestTarget() ?? simulatedTarget(onlyEntry(module, func)));
  const versions = new Map<string, Version>();

  function buildVersion(alignments: readonly (number | undefined)[]): Version {
    const program = compiler.program(onlyEntry(module, func, withAlignments(func, alignments)), target);
    const host = hostFunctionOf(program, func);
    if (gpu) {
      const cuda = new CudaExecutable(gpu, host, program, () => compiler.cubin(program));
      return { program, cuda, call: (values, stream) => cuda.call(values, stream) };
    }
    const simulated = new SimulatedModule(program);
    return { program, call: (values) => simulated.call(host, onHost(parameters, values), options.simulator) };
  }

  function versionFor(values: readonly CallArgument[]): Version {
    const alignments = parameters.map((parameter, i) => {
      const value = values[i];
      if (!specialize || parameter.kind !== "tensor") return undefined;
      const fits =
        isTensor(value) && value.shape.length === parameter.shape.length && !value.shape.includes(0);
      return alignmentOf(parameter, fits ? value : undefined);
    });
    const version = versions.get(`${alignments}`) ?? buildVersion(alignments);
    versions.set(`${alignments}`, version);
    return version;
  }

  function withOutputs(args: readonly CallArgument[]): CallValue[] {
    if (!Array.isArray(args)) throw new UsageError("the arguments must be given as one array");
    checkArgumentCount(name, parameters, args.length);
    const stranger = args.findIndex(
      (value) => value instanceof Object && !isTensor(value) && !(value instanceof Output),
    );
    if (stranger >= 0) refuse(parameters[stranger], "is an object, but not a HostTensor or a CudaTensor");
    const home = args.some((value) => value instanceof HostTensor) ? undefined : gpu;
    return args.map((value, i) => (value instanceof Output ? allocate(parameters[i], value, home) : value));
  }

  function call(args: readonly CallArgument[], stream?: Stream): Tensor[] {
    const values = withOutputs(args);
    if (device === "interp")
      interpretCall(module, func, onHost(parameters, values), {
        ...options.simulator,
        registry: options.registry,
      });
    else versionFor(values).call(values, stream);
    return values.filter((_, i) => isWritten(parameters[i])).filter(isTensor);
  }

  function requireGpu(what: string): never {
    throw new UsageError(`${what} needs the device 'cuda', but the kernel was compiled for '${device}'`);
  }

  if (device !== "interp") versionFor([]);
  return Object.assign((...args: CallArgument[]) => call(args), {
    entry: name,
    parameters,
    device,
    target,
    on: (stream: Stream) => (gpu ? (...args: CallArgument[]) => call(args, stream) : requireGpu("a stream")),
    time(args: readonly CallArgument[], runs?: number): Timing {
      const values = withOutputs(args);
      return (gpu && versionFor(values).cuda?.time(values, runs)) ?? requireGpu("timing");
    },
    program: (args: readonly CallArgument[] = []) => versionFor(args).program,
  });
}
