import { operators } from "../../kernels/index.ts";
import {
  type CallArgument,
  type CompiledKernel,
  type CompileOptions,
  compile,
  defaultSimulatedTarget,
} from "../compile.ts";
import { Gpu } from "../cuda/gpu.ts";
import { type KernelChoice, kernelSource, type Settings } from "../kernel-choice.ts";
import { tunedOperator } from "./tuned-operators.ts";
import { loadWinners, withTuning } from "./winners.ts";

export interface TunedOptions extends CompileOptions {
  /** A file of `tile-tune`'s results. Default: TILE_TUNING. The library's own results apply as well. */
  readonly tuning?: string;
}

/** Like `compile`, for a library kernel or an .mlir file. Each call takes the settings saved for the nearest shapes. */
export function compileTuned(
  kernel: string,
  parameters: Settings = {},
  { tuning, ...options }: TunedOptions = {},
): CompiledKernel {
  if (Object.hasOwn(operators, kernel)) {
    const source = tunedOperator(kernel, { target: targetOf(options), ...parameters }, { tuning });
    return compile(source, options);
  }
  const winners = loadWinners(tuning);
  const wanted = { kernel, parameters, options: options.passOptions ?? {} };
  const compiled = new Map<string, CompiledKernel>();
  const compileChoice = (choice: KernelChoice): CompiledKernel => {
    const key = JSON.stringify(choice);
    const known =
      compiled.get(key) ??
      compile(kernelSource(choice), { file: kernel, ...options, passOptions: choice.options });
    compiled.set(key, known);
    return known;
  };
  // Any version tells the signature. The tuned one is needed for a file that has parameters.
  const first = compileChoice(withTuning(wanted, targetOf(options), {}, winners));
  const forCall = (args: readonly CallArgument[]): CompiledKernel => {
    const shapes = first.parameters.flatMap(({ name }, i) => {
      const value = args[i];
      return typeof value === "object" && value?.shape ? [[name, value.shape]] : [];
    });
    return compileChoice(withTuning(wanted, first.target, Object.fromEntries(shapes), winners));
  };
  const overrides: Pick<CompiledKernel, "on" | "time" | "program"> = {
    on:
      (stream) =>
      (...args) =>
        forCall(args).on(stream)(...args),
    time: (args, runs) => forCall(args).time(args, runs),
    program: (args = []) => forCall(args).program(args),
  };
  return Object.assign((...args: CallArgument[]) => forCall(args)(...args), first, overrides);
}

function targetOf({ target, device = "cuda", gpu }: CompileOptions): string {
  return target ?? (device === "cuda" ? (gpu ?? Gpu.open()).bestTarget() : defaultSimulatedTarget);
}
