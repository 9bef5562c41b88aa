/** What is done to one candidate. The tuner runs these in other processes, since a GPU fault ends a process's use of it. */
import { assemble } from "../../backends/cubin/ptxas.ts";
import { type Argument, type HostFunction, isWritten, type Program } from "../../backends/plan/format.ts";
import { DiagnosticError, type Operation, UsageError } from "../../ir/index.ts";
import type { CompilerRegistry } from "../../pass-manager/index.ts";
import type { TargetName } from "../../targets/index.ts";
import { Compiler } from "../build.ts";
import { compareOutputs } from "../check.ts";
import { formatComparison } from "../compare.ts";
import { Gpu, median } from "../cuda/gpu.ts";
import { findEntry, onlyEntry } from "../entry.ts";
import { type CallValue, CudaExecutable, hostFunctionOf } from "../executables.ts";
import { interpretCall } from "../host-call.ts";
import { bindInputs, cloneInputs, type HostValue } from "../inputs.ts";
import { type KernelChoice, kernelSource } from "../kernel-choice.ts";
import { kernelNoise } from "../kernel-noise.ts";
import { SimulatedModule } from "../simulated.ts";
import { HostTensor } from "../tensor.ts";
import type { Dropped, Measured } from "./search.ts";
import type { Arguments } from "./space.ts";

export interface Built {
  readonly source: string;
  readonly program: Program;
  readonly cubin: Uint8Array;
}

interface Problem {
  readonly inputs: readonly HostValue[];
  readonly noise: number;
  onGpu?: readonly CallValue[];
  expected?: readonly HostValue[];
}

const TIMED_RUNS = 20;
const CONFIRMING_RUNS = 60;

/** The first contender against the last. Neighbouring runs share the GPU's clock, so they are compared in pairs. */
function race(contenders: readonly (() => void)[], runs: number): Omit<Measured, "shapes"> {
  const [own, other = own] = Gpu.open().time(contenders, runs);
  const relative = median(own.timesMs.map((ms, run) => ms / other.timesMs[run]));
  return { microseconds: Number((1000 * own.medianMs).toPrecision(4)), relative };
}

export class Experiments {
  readonly #problems = new Map<string, Problem>();
  readonly #executables = new Map<string, CudaExecutable>();

  constructor(private readonly registry: CompilerRegistry) {}

  build(candidate: KernelChoice, target: TargetName): Built | Dropped {
    const compiler = new Compiler({
      file: candidate.kernel,
      passOptions: candidate.options,
      registry: this.registry,
    });
    try {
      const source = kernelSource(candidate);
      const module = compiler.load(source);
      const entry = findEntry(module);
      const whole = compiler.program(onlyEntry(module, entry), target);
      const program = { ...whole, plan: { ...whole.plan, functions: [hostFunctionOf(whole, entry)] } };
      return { source, program, cubin: assemble(program.ptx, target).cubin };
    } catch (error) {
      if (error instanceof DiagnosticError || error instanceof UsageError) return { dropped: error.message };
      throw error;
    }
  }

  /** Compares a small run, on the GPU or else on the simulator, with the interpreter's run of the reference. */
  check(built: Built, reference: Built, args: Arguments, simulate: boolean): Dropped | undefined {
    const problem = this.#problem(`check ${reference.source}`, reference, args);
    if (!problem.expected) {
      problem.expected = cloneInputs(problem.inputs);
      const module = this.#module(reference);
      interpretCall(module, findEntry(module), problem.expected, { registry: this.registry });
    }
    const values = cloneInputs(problem.inputs);
    if (simulate) new SimulatedModule(built.program).call(this.#host(built), values);
    else this.#executable(built).call(values);
    return difference(this.#host(built).arguments, values, problem.expected, problem.noise);
  }

  time(built: Built, reference: Built, args: Arguments, bar: number): Measured | Dropped {
    const problem = this.#problem(`time ${reference.source}`, reference, args);
    const parameters = this.#host(built).arguments;
    problem.onGpu ??= problem.inputs.map((value) => (value instanceof HostTensor ? value.toCuda() : value));
    const { onGpu, inputs } = problem;
    const [subject, standard] = [built, reference].map((version) => this.#executable(version));
    const contenders = [...new Set([subject, standard])].map((executable) => () => executable.call(onGpu));
    const first = race(contenders, TIMED_RUNS);
    // Among many candidates some lead by luck, so a leader is timed again, and only that counts.
    const { microseconds, relative } = first.relative < bar ? race(contenders, CONFIRMING_RUNS) : first;
    if (relative < bar && subject !== standard) {
      const outputOf = (executable: CudaExecutable): HostValue[] => {
        const values = inputs.map((value, i) =>
          isWritten(parameters[i]) && value instanceof HostTensor ? value.clone() : value,
        );
        executable.call(values.map((value, i) => (isWritten(parameters[i]) ? value : onGpu[i])));
        return values;
      };
      problem.expected ??= outputOf(standard);
      const wrong = difference(parameters, outputOf(subject), problem.expected, problem.noise);
      if (wrong) return wrong;
    }
    const shapes = problem.inputs.flatMap((value, i) =>
      value instanceof HostTensor ? [[parameters[i].name, value.shape]] : [],
    );
    return {
      microseconds,
      relative,
      shapes: Object.fromEntries(shapes),
    };
  }

  #module({ source }: Built): Operation {
    return new Compiler({ registry: this.registry }).load(source);
  }

  #host({ program }: Built): HostFunction {
    return program.plan.functions[0];
  }

  #executable(built: Built): CudaExecutable {
    const { program, cubin } = built;
    const key = JSON.stringify(program);
    const executable =
      this.#executables.get(key) ?? new CudaExecutable(Gpu.open(), this.#host(built), program, () => cubin);
    this.#executables.set(key, executable);
    return executable;
  }

  #problem(purpose: string, reference: Built, args: Arguments): Problem {
    const key = JSON.stringify([purpose, args]);
    const problem = this.#problems.get(key) ?? {
      inputs: bindInputs(this.#host(reference).arguments, new Map(Object.entries(args))),
      noise: kernelNoise(this.#module(reference)),
    };
    this.#problems.set(key, problem);
    return problem;
  }
}

function difference(
  parameters: readonly Argument[],
  values: readonly HostValue[],
  expected: readonly HostValue[],
  noise: number,
): Dropped | undefined {
  const wrong = compareOutputs(parameters, values, expected, undefined, noise).find(
    ([, { mismatches }]) => mismatches > 0,
  );
  return wrong && { dropped: formatComparison(...wrong).split("\n")[0] };
}
