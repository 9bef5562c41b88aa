/** What the flags ask for, checked before any input is compiled. */

import { didYouMean, UsageError } from "../../ir/index.ts";
import {
  type Backend,
  type CompilerRegistry,
  parsePipeline,
  resolvePipeline,
  resolveSteps,
  type Schedule,
  type Step,
  schedule,
  type WrittenStep,
} from "../../pass-manager/index.ts";
import type { Reproducer } from "../../pass-manager/reproducer.ts";
import { STANDARD_PIPELINE } from "../../pipelines/index.ts";
import { targetNames } from "../../targets/index.ts";
import { displayName, readText } from "../command-line/index.ts";
import type { Flags } from "./flags.ts";
import { debugsPatterns } from "./flags.ts";

export interface Job {
  readonly flags: Flags;
  readonly registry: CompilerRegistry;
  /** Undefined: print the IR. */
  readonly backend: Backend | undefined;
  /** One for each target. */
  readonly runs: readonly { readonly target: string | undefined; readonly steps: Schedule }[];
  readonly verifyEach: boolean;
}

function chosenBackend({ emit }: Flags, registry: CompilerRegistry): Backend | undefined {
  const backend = registry.backends.get(emit);
  if (backend || emit === "mlir") return backend;
  const formats = ["mlir", ...registry.backends.keys()];
  throw new UsageError(
    `unknown output format '${emit}'${didYouMean(emit, formats) || `; the formats are ${formats.join(", ")}`}`,
  );
}

function chosenTargets({ target, emit }: Flags, backend: Backend | undefined): string[] {
  const targets = [...new Set(target?.split(","))];
  const unknown = targets.find((name) => !targetNames.some((known) => known === name));
  if (unknown !== undefined) {
    throw new UsageError(
      `unknown target '${unknown}' (the targets are ${targetNames.join(", ")})${didYouMean(unknown, targetNames)}`,
    );
  }
  if (targets.length > 1 && !backend?.manyTargets) throw new UsageError(`--emit=${emit} takes one target`);
  return targets;
}

/** The target that the passes were given, if they agree on one. */
function targetIn(steps: Schedule): string | undefined {
  const named = (list: Schedule): string[] =>
    list.flatMap((step) => {
      if (step.kind !== "pass") return named(step.kind === "nest" ? step.steps : step.attempts.flat());
      const value = step.options.target;
      return (value !== undefined && step.pass.options?.target?.print(value)) || [];
    });
  const targets = new Set(named(steps));
  return targets.size === 1 ? [...targets][0] : undefined;
}

async function chosenSteps(
  flags: Flags,
  passFlags: readonly WrittenStep[],
  reproducer: Reproducer | undefined,
  registry: CompilerRegistry,
): Promise<Step[] | undefined> {
  const { passPipeline, pipelineFile, runReproducer } = flags;
  const ways = [
    passPipeline !== undefined && "--pass-pipeline",
    pipelineFile !== undefined && "--pipeline-file",
    runReproducer && "--run-reproducer",
    passFlags.length > 0 && `--${passFlags[0].name}`,
  ].filter(Boolean);
  if (ways.length > 1) throw new UsageError(`${ways[0]} cannot be combined with ${ways[1]}`);
  if (passPipeline !== undefined) return parsePipeline(passPipeline, registry);
  if (pipelineFile !== undefined) {
    const { parsePipelineFile } = await import("../../pass-manager/pipeline-file.ts");
    return resolvePipeline(parsePipelineFile(readText(pipelineFile), displayName(pipelineFile)), registry);
  }
  if (!runReproducer) return passFlags.length > 0 ? resolveSteps(passFlags, registry) : undefined;
  if (!reproducer) throw new UsageError("--run-reproducer needs an input with an 'mlir_reproducer' section");
  return parsePipeline(reproducer.pipeline, registry);
}

export async function planJob(
  flags: Flags,
  passFlags: readonly WrittenStep[],
  reproducer: Reproducer | undefined,
  registry: CompilerRegistry,
): Promise<Job> {
  const backend = chosenBackend(flags, registry);
  const targets = chosenTargets(flags, backend);
  for (const name of [...(flags.mlirPrintIrBefore ?? []), ...(flags.mlirPrintIrAfter ?? [])]) {
    if (registry.findPass(name)?.kind === "pass") continue;
    throw new UsageError(
      `cannot print the IR around '${name}', which is not a pass${didYouMean(name, registry.passes.keys())}`,
    );
  }
  const chosen = await chosenSteps(flags, passFlags, reproducer, registry);
  const steps =
    chosen ?? parsePipeline(targets.length > 0 ? (backend?.pipeline ?? STANDARD_PIPELINE) : "", registry);
  const runs = (targets.length > 0 ? targets : [undefined]).map((target) => {
    const scheduled = schedule(steps, registry, { defaults: { target }, overrides: flags.passOption });
    const inPipeline = targetIn(scheduled);
    if (target && inPipeline && inPipeline !== target) {
      throw new UsageError(`--target is ${target}, but the pipeline compiles for ${inPipeline}`);
    }
    return { target: target ?? inPipeline, steps: scheduled };
  });
  // Otherwise a failure is run a second time, which would log and count every pattern again.
  const isCareful = chosen !== undefined || debugsPatterns(flags);
  const verifyEach =
    flags.verifyEach ?? (flags.runReproducer ? reproducer?.verifyEach : undefined) ?? isCareful;
  return { flags, registry, backend, runs, verifyEach };
}
