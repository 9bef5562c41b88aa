import { dirname, join } from "node:path";
import { type Diagnostic, DiagnosticError } from "../../ir/index.ts";
import { type Artifact, printSchedule } from "../../pass-manager/index.ts";
import { readReproducer } from "../../pass-manager/reproducer.ts";
import {
  displayName,
  ExitStatus,
  printDiagnostic,
  readText,
  UsageError,
  writeOutput,
  writeReport,
} from "../command-line/index.ts";
import { registryWithPlugins } from "../command-line/plugins.ts";
import { type Chunk, splitChunks } from "./chunks.ts";
import { compileChunk } from "./compile-chunk.ts";
import { compareWithExpected } from "./expected-diagnostics.ts";
import { type Flags, parseCommandLine } from "./flags.ts";
import { Instruments } from "./instruments.ts";
import { deferOptimiser, tuneOptimiserFor } from "./jit.ts";
import { type Job, planJob } from "./job.ts";
import { describeVersion, listDialects, listPasses } from "./listings.ts";

interface Outcome {
  readonly succeeded: boolean;
  readonly artifacts: readonly Artifact[];
}

async function runChunk(chunk: Chunk, job: Job, instruments: Instruments): Promise<Outcome> {
  const { verifyDiagnostics } = job.flags;
  const reported: Diagnostic[] = [];
  const report = (diagnostic: Diagnostic): void => {
    instruments.trace?.reported(diagnostic);
    if (verifyDiagnostics) reported.push(diagnostic);
    else printDiagnostic(diagnostic);
  };
  let outcome: Outcome = { succeeded: false, artifacts: [] };
  try {
    outcome = { succeeded: true, artifacts: await compileChunk(chunk, job, instruments, report) };
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    for (const diagnostic of error.diagnostics) report(diagnostic);
  }
  if (!verifyDiagnostics) return outcome;
  const problems = compareWithExpected(chunk, reported, verifyDiagnostics === "only-expected");
  for (const problem of problems) printDiagnostic(problem);
  return { ...outcome, succeeded: problems.length === 0 };
}

function writeOutcomes(outcomes: readonly Outcome[], flags: Flags): void {
  const [first, ...beside] = outcomes[0].artifacts;
  if (outcomes.length > 1 || flags.o === "-") {
    // A stream takes all artifacts, one after another.
    const marker = flags.outputSplitMarker && `${flags.outputSplitMarker}\n`;
    const parts = outcomes.flatMap(({ artifacts }, i) => [
      ...(i > 0 ? [marker] : []),
      ...artifacts.map(({ contents }) => contents),
    ]);
    writeOutput(
      flags.o,
      parts.length === 1 ? parts[0] : Buffer.concat(parts.map((part) => Buffer.from(part))),
    );
    return;
  }
  if (beside.some(({ name }) => join(dirname(flags.o), name) === join(flags.o))) {
    throw new UsageError(
      `--emit=${flags.emit} writes another file called '${flags.o}'; choose a different name`,
    );
  }
  for (const { name, contents } of beside) writeOutput(join(dirname(flags.o), name), contents);
  writeOutput(flags.o, first?.contents ?? "");
}

export async function tileOpt(args: readonly string[]): Promise<number> {
  const { input, flags, passSteps } = parseCommandLine(args);
  const registry = await registryWithPlugins(flags);
  const instruments = new Instruments(flags, registry);
  const passFlags = passSteps(registry);
  const listing = flags.version
    ? describeVersion
    : flags.showDialects
      ? listDialects
      : flags.listPasses && listPasses;
  if (listing) {
    writeOutput("-", listing(registry));
    return ExitStatus.success;
  }

  // The flags are checked before standard input is waited for, unless the pipeline is in there.
  const planned = flags.runReproducer ? undefined : await planJob(flags, passFlags, undefined, registry);
  const { ir, reproducer } = readReproducer(readText(input));
  const job = planned ?? (await planJob(flags, passFlags, reproducer, registry));
  for (const { steps } of flags.dumpPassPipeline ? job.runs : []) {
    writeReport(`Pass Manager with ${steps.length} passes:\n${printSchedule(steps)}\n\n`);
  }

  tuneOptimiserFor(ir);
  if (job.runs[0].target) instruments.observers.push(deferOptimiser());
  if (flags.trace) await instruments.startTrace(displayName(input), ir);
  const outcomes: Outcome[] = [];
  try {
    for (const chunk of splitChunks(displayName(input), ir, flags.splitInputFile)) {
      outcomes.push(await runChunk(chunk, job, instruments));
    }
  } finally {
    if (flags.trace && instruments.trace) writeOutput(flags.trace, instruments.trace.html());
  }
  const succeeded = outcomes.every((outcome) => outcome.succeeded);
  // As with mlir-opt, the parts that did compile still reach standard output.
  if (succeeded || flags.o === "-") writeOutcomes(outcomes, flags);
  instruments.printReports();
  return succeeded ? ExitStatus.success : ExitStatus.wrongInput;
}
