/** Tests a lowering by running it: on the simulator, on a GPU if there is one, and on the interpreter. */
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { assemble } from "../../backends/cubin/ptxas.ts";
import { packageFile } from "../../backends/package-file.ts";
import type { LaunchPlan } from "../../backends/plan/format.ts";
import { signatureOf } from "../../backends/plan/signature.ts";
import { type Diagnostic, DiagnosticError, type Operation, renderDiagnostic } from "../../ir/index.ts";
import { runPasses } from "../../pipelines/index.ts";
import { type BuildOptions, Compiler, type Source } from "../../runtime/build.ts";
import { compareOutputs } from "../../runtime/check.ts";
import { formatComparison, type Tolerance } from "../../runtime/compare.ts";
import { Gpu } from "../../runtime/cuda/gpu.ts";
import { findEntry, onlyEntry } from "../../runtime/entry.ts";
import { CudaExecutable, hostFunctionOf } from "../../runtime/executables.ts";
import { interpretCall } from "../../runtime/host-call.ts";
import {
  bindInputs,
  cloneInputs,
  type HostValue,
  type InputSpec,
  inDeclaredLayout,
} from "../../runtime/inputs.ts";
import { kernelNoise } from "../../runtime/kernel-noise.ts";
import { SimulatedModule, type SimulatorOptions } from "../../runtime/simulated.ts";
import { HostTensor } from "../../runtime/tensor.ts";
import { formatSimDiagnostic } from "../../simulator/index.ts";
import { printOp } from "../../syntax/index.ts";
import { type TargetName, targets } from "../../targets/index.ts";

export { HostTensor };

export const gpu = Gpu.find();

export function example(name: string): string {
  return readFileSync(packageFile(`examples/${name}.mlir`), "utf8");
}

/** As for `tile-run --arg`; also a HostTensor, or the elements of a tensor that is static or has one axis. */
export type Args = Readonly<Record<string, InputSpec | readonly (number | bigint)[]>>;

export interface RunOptions extends BuildOptions {
  readonly args?: Args;
  readonly entry?: string;
  readonly seed?: number;
  readonly tolerance?: Tolerance;
  readonly multiprocessors?: number;
}

export interface CheckOptions extends RunOptions {
  readonly target: TargetName;
  /** Further sets of arguments for the same compilation. */
  readonly moreArgs?: readonly Args[];
  /** Runs this text, which another compiler made of the same kernels, in place of ours. */
  readonly ptx?: string;
  /** The interpreter runs this text instead, for a source that it cannot run, such as one with inline PTX. */
  readonly meaning?: string;
  /** Accepts spills and C75xx notes. */
  readonly allowSlowCode?: boolean;
  /** Skips ptxas unless a GPU needs it, as fuzzers may want to. */
  readonly assemble?: boolean;
  /** The simulator's schedules. Default: one, from `seed`. */
  readonly schedules?: readonly number[];
  readonly simulator?: SimulatorOptions;
}

export type Tensors = Record<string, HostTensor>;

/** Makes a compile error readable in a test report. */
function withRenderedErrors<T>(source: Source, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof DiagnosticError) {
      const text = (): string | undefined => (typeof source === "string" ? source : undefined);
      error.message = error.diagnostics.map((diagnostic) => renderDiagnostic(diagnostic, text)).join("");
    }
    throw error;
  }
}

class Subject {
  readonly compiler: Compiler;
  readonly module: Operation;
  readonly func: Operation;
  readonly parameters;
  readonly diagnostics: Diagnostic[] = [];

  constructor(
    source: Source,
    readonly options: RunOptions,
  ) {
    const onDiagnostic = (diagnostic: Diagnostic) => void this.diagnostics.push(diagnostic);
    this.compiler = new Compiler({ file: "kernel.mlir", cache: false, onDiagnostic, ...options });
    const whole = this.compiler.load(source);
    this.func = findEntry(whole, options.entry);
    this.module = onlyEntry(whole, this.func);
    this.parameters = signatureOf(this.func).arguments;
  }

  inputs(args: Args = {}): HostValue[] {
    const specs = Object.entries(args).map(([name, spec]): [string, InputSpec] => {
      const parameter = this.parameters.find((candidate) => candidate.name === name);
      if (!Array.isArray(spec) || parameter?.kind !== "tensor") return [name, spec as InputSpec];
      const shape = parameter.shape.map((extent) => extent ?? spec.length);
      return [name, inDeclaredLayout(parameter, HostTensor.from(parameter.type, shape, spec))];
    });
    return bindInputs(this.parameters, new Map(specs), this.options.seed);
  }

  interpreted(inputs: readonly HostValue[], multiprocessors = this.options.multiprocessors): HostValue[] {
    const values = cloneInputs(inputs);
    interpretCall(this.module, this.func, values, { multiprocessors });
    return values;
  }

  expectSame(where: string, actual: readonly HostValue[], expected: readonly HostValue[]): void {
    const { tolerance } = this.options;
    const comparisons = compareOutputs(
      this.parameters,
      actual,
      expected,
      tolerance,
      kernelNoise(this.module),
    );
    expect(comparisons, "the kernel writes no tensor, so there is nothing to check").not.toEqual([]);
    const wrong = comparisons.filter(([, { mismatches }]) => mismatches > 0);
    if (wrong.length > 0)
      expect.fail(`${where}: ${wrong.map((entry) => formatComparison(...entry)).join("\n")}`);
  }

  named(values: readonly HostValue[]): Tensors {
    return Object.fromEntries(
      this.parameters.flatMap(({ name }, i) => (values[i] instanceof HostTensor ? [[name, values[i]]] : [])),
    );
  }
}

export interface Checked {
  /** After the simulator's run on `args`. */
  readonly tensors: Tensors;
  readonly ptx: string;
  readonly plan: LaunchPlan;
  /** The compiler's remarks and warnings. */
  readonly diagnostics: readonly Diagnostic[];
  /** What the kernel printed on the simulator. */
  readonly printed: string;
}

/** Compiles, assembles, runs with all checks on, and compares every written tensor with the interpreter's. */
export function checkKernel(source: Source, options: CheckOptions): Checked {
  return withRenderedErrors(source, () => {
    const subject = new Subject(source, options);
    const { target, schedules = [options.seed ?? 0], multiprocessors } = options;
    const reference =
      options.meaning && options.meaning !== source ? new Subject(options.meaning, options) : subject;
    const compiled = subject.compiler.program(subject.module, target);
    const program = { ...compiled, ptx: options.ptx ?? compiled.ptx };
    const host = hostFunctionOf(program, subject.func);
    const cubin = () => assemble(program.ptx, target);
    const assembly = options.assemble === false ? undefined : cubin();
    if (assembly && !options.allowSlowCode) expect(assembly.warnings).toEqual([]);
    const simulated = new SimulatedModule(program);
    const onGpu =
      gpu?.canRun(targets[target]) &&
      new CudaExecutable(gpu, host, program, () => (assembly ?? cubin()).cubin);
    let printed = "";
    const results = [options.args, ...(options.moreArgs ?? [])].map((args) => {
      const inputs = subject.inputs(args);
      const expected = reference.interpreted(inputs);
      const [first] = schedules.map((seed) => {
        const values = cloneInputs(inputs);
        simulated.call(host, values, {
          seed,
          multiprocessors,
          warnings: { "tmem-base": "error" },
          onWarning: (warning) => expect.fail(formatSimDiagnostic(warning)),
          onPrint: (text) => (printed += text),
          ...options.simulator,
        });
        subject.expectSame(`on the simulator with seed ${seed}`, values, expected);
        return values;
      });
      if (onGpu) {
        const values = cloneInputs(inputs);
        onGpu.call(values);
        const countMatters = printOp(subject.module).includes("tile.multiprocessors");
        subject.expectSame(
          "on the GPU",
          values,
          countMatters ? reference.interpreted(inputs, gpu?.multiprocessors) : expected,
        );
      }
      return first;
    });
    return { tensors: subject.named(results[0]), ...program, diagnostics: subject.diagnostics, printed };
  });
}

/** The function's tensors after a run on the interpreter. */
export function interpretKernel(source: Source, options: RunOptions = {}): Tensors {
  return withRenderedErrors(source, () => {
    const subject = new Subject(source, options);
    return subject.named(subject.interpreted(subject.inputs(options.args)));
  });
}

/** Compares the interpreter's results before and after some passes, and gives the IR after them. */
export function checkRewrite(
  source: Source,
  pipeline: string,
  args: Args = {},
  options: RunOptions & { target?: TargetName } = {},
): string {
  return withRenderedErrors(source, () => {
    const before = new Subject(source, options);
    const overrides = Object.entries(options.passOptions ?? {}).map(([name, value]) => `${name}=${value}`);
    const rewritten = runPasses(before.module, pipeline, {
      target: options.target,
      overrides,
      registry: before.compiler.registry,
    });
    const inputs = before.inputs(args);
    before.expectSame(
      `after ${pipeline}`,
      new Subject(rewritten, options).interpreted(inputs),
      before.interpreted(inputs),
    );
    return printOp(rewritten);
  });
}
