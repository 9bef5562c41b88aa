import { basename } from "node:path";
import {
  type DiagnosticHandler,
  ModuleOp,
  type Operation,
  unknownLocation,
  verify,
  withDiagnosticHandler,
} from "../../ir/index.ts";
import { type Artifact, type PassRun, runSchedule, type Schedule } from "../../pass-manager/index.ts";
import { COUNTER_NAME } from "../../pass-manager/instrumentation/pattern-debugger.ts";
import { printReproducer } from "../../pass-manager/reproducer.ts";
import { withRewriteDebugger } from "../../rewrites/debugging.ts";
import { parseModule, printOp } from "../../syntax/index.ts";
import { messageOf, writeOutput } from "../command-line/index.ts";
import { shellQuote } from "../command-line/shell-words.ts";
import type { Chunk } from "./chunks.ts";
import type { Flags } from "./flags.ts";
import type { Instruments } from "./instruments.ts";
import type { Job } from "./job.ts";

function parse({ text, file, firstLine }: Chunk, { registry, flags }: Job): Operation {
  return parseModule(text, { registry, file, firstLine, allowUnregistered: flags.allowUnregisteredDialect });
}

function verifyRoundTrip(module: Operation, job: Job): void {
  const expected = printOp(module, { generic: true });
  for (const generic of [false, true]) {
    let again: string;
    try {
      again = printOp(parse({ text: printOp(module, { generic }), file: "<printed>", firstLine: 1 }, job), {
        generic: true,
      });
    } catch (error) {
      throw new Error(`the printed IR does not parse: ${messageOf(error)}`);
    }
    if (again !== expected)
      throw new Error(`the IR changes when printed in ${generic ? "generic" : "custom"} form and parsed`);
  }
}

/** The step that failed, as a schedule for the whole module. */
function localSchedule({ step, before }: PassRun): Schedule {
  return ModuleOp.is(before) ? [step] : [{ kind: "nest", anchor: before.name, steps: [step] }];
}

/** With the flags that the reproducer's own text cannot hold. */
function replayCommand(reproducer: string, flags: Flags): string {
  const { loadDialectPlugin = [], loadPassPlugin = [], disablePatterns = [], mlirDebugCounter = {} } = flags;
  const words = [
    ...loadDialectPlugin.map((plugin) => `--load-dialect-plugin=${plugin}`),
    ...loadPassPlugin.map((plugin) => `--load-pass-plugin=${plugin}`),
    ...(flags.allowUnregisteredDialect ? ["--allow-unregistered-dialect"] : []),
    ...disablePatterns.map((name) => `--disable-patterns=${name}`),
    // A local reproducer starts in the middle of the count.
    ...Object.entries(flags.mlirPassPipelineLocalReproducer ? {} : mlirDebugCounter).map(
      ([field, number]) => `--mlir-debug-counter=${COUNTER_NAME}-${field}=${number}`,
    ),
  ];
  return ["tile-opt", "--run-reproducer", reproducer, ...words].map(shellQuote).join(" ");
}

function runPipeline(module: Operation, steps: Schedule, job: Job, instruments: Instruments): Operation {
  const { flags, registry, verifyEach } = job;
  const { mlirGenerateReproducer: always, mlirPassPipelineCrashReproducer: onFailure } = flags;
  if (always) writeOutput(always, printReproducer(module, steps, verifyEach));
  if (!onFailure)
    return runSchedule(module, steps, { registry, verifyEach, observers: instruments.observers });
  let last: PassRun | undefined;
  const rememberLast = (run: PassRun): void => {
    last = run;
  };
  try {
    const observers = [...instruments.observers, { passRan: rememberLast }];
    return runSchedule(module, steps, { registry, verifyEach: flags.verifyEach ?? true, observers });
  } catch (error) {
    const local = flags.mlirPassPipelineLocalReproducer && last?.failed ? last : undefined;
    const input = local ? local.moduleWith(local.before) : module;
    writeOutput(
      onFailure,
      printReproducer(input, local ? localSchedule(local) : steps, flags.verifyEach ?? true),
    );
    process.stderr.write(`note: a pass failed; replay it with: ${replayCommand(onFailure, flags)}\n`);
    throw error;
  }
}

/** Text to artifacts. Warnings and remarks go to `report`; errors are thrown. */
export async function compileChunk(
  chunk: Chunk,
  job: Job,
  instruments: Instruments,
  report: DiagnosticHandler,
): Promise<readonly Artifact[]> {
  const { flags, backend } = job;
  const modules = withDiagnosticHandler(report, () => {
    const stopParsing = instruments.startTimer("Parser");
    const input = parse(chunk, job);
    verify(input);
    stopParsing();
    return job.runs.map(({ target, steps }) => {
      instruments.trace?.started(input, target);
      const module = withRewriteDebugger(instruments.patterns, () =>
        runPipeline(input, steps, job, instruments),
      );
      instruments.trace?.finished(module);
      return { target, module };
    });
  });
  if (flags.verifyRoundtrip) for (const { module } of modules) verifyRoundTrip(module, job);

  const stopOutput = instruments.startTimer("Output");
  const printOptions = {
    generic: flags.mlirPrintOpGeneric,
    locations: flags.mlirPrintDebuginfo,
    localScope: flags.mlirPrintLocalScope,
  };
  const artifacts = (await backend?.emit(modules, {
    outputName: flags.o === "-" ? undefined : basename(flags.o),
    warn: (message) => report({ severity: "warning", location: unknownLocation, message, notes: [] }),
  })) ?? [{ name: "module.mlir", contents: printOp(modules[0].module, printOptions) }];
  stopOutput();
  return artifacts;
}
