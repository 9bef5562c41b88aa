import { type Argument, isWritten } from "../../backends/plan/format.ts";
import { signatureOf } from "../../backends/plan/signature.ts";
import { Tile } from "../../interpreter/index.ts";
import { fileLocation, type Operation, unknownLocation } from "../../ir/index.ts";
import { countElements, NpyError } from "../../numerics/index.ts";
import { formatShape } from "../../runtime/arguments.ts";
import { type BuildOptions, Compiler, checkTarget } from "../../runtime/build.ts";
import { compareOutputs } from "../../runtime/check.ts";
import { formatComparison } from "../../runtime/compare.ts";
import { compile } from "../../runtime/compile.ts";
import { Gpu } from "../../runtime/cuda/gpu.ts";
import { findEntry, onlyEntry } from "../../runtime/entry.ts";
import { interpretCall } from "../../runtime/host-call.ts";
import {
  bindInputs,
  cloneInputs,
  findArgument,
  type HostValue,
  type InputSpec,
  inDeclaredLayout,
} from "../../runtime/inputs.ts";
import { kernelNoise } from "../../runtime/kernel-noise.ts";
import { tensorFromNpy, tensorToNpy } from "../../runtime/npy.ts";
import { SimulationError } from "../../runtime/simulated.ts";
import { HostTensor } from "../../runtime/tensor.ts";
import type { SimDiagnostic, SimLocation } from "../../simulator/index.ts";
import {
  displayName,
  ExitStatus,
  InputError,
  openInput,
  printDiagnostic,
  readText,
  UsageError,
  writeOutput,
} from "../command-line/index.ts";
import { registryWithPlugins } from "../command-line/plugins.ts";
import { type Flags, parseCommandLine } from "./flags.ts";

const PREVIEW_ELEMENTS = 8;

function print(text: string): void {
  writeOutput("-", text);
}

function readInputs(parameters: readonly Argument[], flags: Flags): HostValue[] {
  const specs = new Map<string, InputSpec>();
  for (const [name, text] of flags.arg ?? []) {
    const parameter = findArgument(parameters, name);
    if (specs.has(name)) throw new UsageError(`argument '${name}' is given twice`);
    if (parameter.kind === "scalar" || !/\.np[yz]$|\//i.test(text)) {
      specs.set(name, text);
      continue;
    }
    try {
      specs.set(name, inDeclaredLayout(parameter, tensorFromNpy(openInput(text), parameter.type)));
    } catch (error) {
      throw error instanceof NpyError
        ? new InputError(`${text}, given for '${name}': ${error.message}`)
        : error;
    }
  }
  return bindInputs(parameters, specs, flags.seed);
}

/** Points at the user's source, with the PTX instruction as a note. */
function printSimulated({ severity, message, location, notes }: SimDiagnostic): void {
  const located = (text: string, place: SimLocation | undefined) => {
    const position = place?.source ?? place;
    return {
      message: text,
      location: position ? fileLocation(position.file, position.line, position.column) : unknownLocation,
    };
  };
  const instruction = location && {
    message: `line ${location.line} of the PTX is: ${location.text.trim()}`,
    location: unknownLocation,
  };
  const all = [
    ...notes.map((note) => located(note.message, note.location)),
    ...(instruction ? [instruction] : []),
  ];
  printDiagnostic({ severity, ...located(message, location), notes: all });
}

function preview(name: string, tensor: HostTensor): string {
  const [read, count] = [tensor.reader(), countElements(tensor.shape)];
  const shown = Array.from({ length: Math.min(count, PREVIEW_ELEMENTS) }, (_, i) => {
    const value = read(i);
    return String(typeof value === "number" ? Number(value.toPrecision(7)) : value);
  });
  return `${name}: ${formatShape(tensor.shape)} ${tensor.type} [${[...shown, ...(count > shown.length ? ["..."] : [])].join(", ")}]\n`;
}

/** Runs the function on `values`, and says how many multiprocessors it saw. */
function execute(
  module: Operation,
  func: Operation,
  values: HostValue[],
  flags: Flags,
  options: BuildOptions,
): number | undefined {
  const { device, target, entry, seed, checks, multiprocessors, stepLimit } = flags;
  if (device === "interp") {
    for (const result of interpretCall(module, func, values, {
      multiprocessors,
      stepLimit,
      onPrint: print,
      registry: options.registry,
    })) {
      print(`${result instanceof Tile ? `[${[...result.elements].join(", ")}]` : result}\n`);
    }
    return multiprocessors;
  }
  const simulator = { seed, checks, multiprocessors, stepLimit, onPrint: print, onWarning: printSimulated };
  const kernel = compile(module, { ...options, device, target, entry, simulator, specialize: false });
  if (flags.bench) {
    const { medianMs, minMs, runs } = kernel.time(values);
    const [median, least] = [medianMs, minMs].map((ms) => `${(1000 * ms).toFixed(1)} us`);
    print(
      `${kernel.entry}: median ${median}, fastest ${least} of ${runs} runs with L2 flushed, on ${Gpu.open().name}\n`,
    );
  }
  kernel(...values);
  return device === "cuda" ? Gpu.open().multiprocessors : multiprocessors;
}

async function run(file: string, flags: Flags): Promise<number> {
  if (flags.bench && flags.device !== "cuda") throw new UsageError("--bench needs --device=cuda");
  if (flags.target) checkTarget(flags.target);
  const options: BuildOptions = {
    file: displayName(file),
    pipeline: flags.passPipeline,
    passOptions: Object.fromEntries(flags.passOption ?? []),
    onDiagnostic: printDiagnostic,
    registry: await registryWithPlugins(flags),
  };
  const module = new Compiler(options).load(readText(file));
  const func = findEntry(module, flags.entry);
  const parameters = signatureOf(func).arguments;
  const saves = (flags.save ?? []).map(([name, path]) => {
    const parameter = findArgument(parameters, name);
    if (parameter.kind !== "tensor") throw new UsageError(`--save takes a tensor, but '${name}' is a scalar`);
    return { position: parameters.indexOf(parameter), path };
  });
  const values = readInputs(parameters, flags);
  const expected = flags.check && flags.device !== "interp" ? cloneInputs(values) : undefined;
  const multiprocessors = execute(module, func, values, flags, options);
  for (const { position, path } of saves) {
    const tensor = values[position];
    if (tensor instanceof HostTensor) writeOutput(path, tensorToNpy(tensor));
  }
  if (!expected) {
    for (const [i, parameter] of saves.length === 0 ? parameters.entries() : []) {
      const value = values[i];
      if (isWritten(parameter) && value instanceof HostTensor) print(preview(parameter.name, value));
    }
    if (flags.check)
      process.stderr.write("note: --check has nothing to compare, since the device is the interpreter\n");
    return ExitStatus.success;
  }
  interpretCall(module, func, expected, {
    multiprocessors,
    stepLimit: flags.stepLimit,
    registry: options.registry,
  });
  const comparisons = compareOutputs(
    parameters,
    values,
    expected,
    flags,
    kernelNoise(onlyEntry(module, func)),
  );
  for (const [name, comparison] of comparisons) {
    const text = formatComparison(name, comparison);
    if (comparison.mismatches === 0) print(`${text}\n`);
    else
      printDiagnostic({
        severity: "error",
        location: func.location,
        message: text.split("\n")[0],
        notes: text
          .split("\n")
          .slice(1)
          .map((line) => ({ location: unknownLocation, message: line.trim() })),
      });
  }
  return comparisons.some(([, { mismatches }]) => mismatches > 0)
    ? ExitStatus.wrongInput
    : ExitStatus.success;
}

export async function tileRun(args: readonly string[]): Promise<number> {
  const { file, flags } = parseCommandLine(args);
  try {
    return await run(file, flags);
  } catch (error) {
    if (!(error instanceof SimulationError)) throw error;
    for (const diagnostic of error.diagnostics) printSimulated(diagnostic);
    return ExitStatus.wrongInput;
  }
}
