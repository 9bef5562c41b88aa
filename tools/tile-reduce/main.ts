import { existsSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { counted } from "../../ir/index.ts";
import {
  collect,
  commandLine,
  displayName,
  ExitStatus,
  findExecutable,
  InputError,
  positiveInteger,
  readText,
  runMain,
  temporaryFolder,
  UsageError,
  writeOutput,
} from "../command-line/index.ts";
import { addPluginFlags, type PluginFlags, registryWithPlugins } from "../command-line/plugins.ts";
import { Reduction } from "./reduce.ts";
import { damageOfScript, TestScript } from "./test-script.ts";

interface Flags extends PluginFlags {
  readonly test: string;
  readonly testArg?: string[];
  readonly o: string;
  readonly timeout?: number;
  readonly allowUnregisteredDialect?: boolean;
}

/** A candidate may loop for ever. Unless told, it gets this many times as long as the input took. */
const PATIENCE = 10;
const LEAST_TIMEOUT_SECONDS = 10;

/** A file of that name comes before a command on PATH. */
function scriptPath(given: string): string {
  const path = findExecutable([resolve(given), given]);
  if (path) return path;
  const found = existsSync(given) ? statSync(given) : undefined;
  const reason = found?.isDirectory() ? "it is a folder" : "it is not executable; try chmod +x";
  throw new UsageError(`cannot run '${given}': ${found ? reason : "there is no such file or command"}`);
}

function sizeOf({ ops, best }: Reduction): string {
  return `${counted(ops, "op")}, ${counted(best.text.trimEnd().split("\n").length, "line")}`;
}

/** A line for each success. On a terminal, the last line also follows the failures. */
function showProgress(line: string, succeeded: boolean): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${line}${succeeded ? "\n" : ""}`);
  else if (succeeded) process.stderr.write(`${line}\n`);
}

function finish(reduction: Reduction, outcome: string, output: string): void {
  process.stderr.write(
    `${process.stderr.isTTY ? "\r\x1b[K" : ""}${outcome}: ${sizeOf(reduction)} after ${counted(reduction.tests, "test")}\n`,
  );
  try {
    writeOutput(output, reduction.best.text);
  } catch (error) {
    // The search may have taken hours.
    if (output !== "-") writeOutput("-", reduction.best.text);
    throw error;
  }
}

runMain("tile-reduce", async (args) => {
  const command = commandLine(
    "tile-reduce",
    "Shrinks a module for as long as a script, given its file, exits with 0.",
  )
    .argument("<file>", "the input, or - for standard input")
    .requiredOption("--test <script>", "exits with 0 if the file that it is given is still interesting")
    .option("--test-arg <argument>", "an argument for the script, before the file", collect)
    .option("-o <file>", "the output", "-")
    .option(
      "--timeout <seconds>",
      `for one test; by default ${PATIENCE} times the input's time`,
      positiveInteger,
    )
    .option("--allow-unregistered-dialect", "accept ops, types and attributes of unknown dialects");
  const flags = addPluginFlags(command).parse(args, { from: "user" }).opts<Flags>();
  const [input] = command.args;
  const program = scriptPath(flags.test);
  const registry = await registryWithPlugins(flags);
  const options = { file: displayName(input), registry, allowUnregistered: flags.allowUnregisteredDialect };
  const reduction = new Reduction(readText(input), options);

  // These come before the temporary folder's handlers, which end the process.
  let onInterrupt = (): void => {};
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => onInterrupt());
  const fileName = input === "-" ? "input.mlir" : basename(input);
  const script = new TestScript(
    [program, ...(flags.testArg ?? [])],
    temporaryFolder("tile-reduce-"),
    fileName,
  );
  onInterrupt = () => {
    script.stop();
    if (reduction.tests > 0) finish(reduction, "interrupted", flags.o);
  };

  const start = performance.now();
  const { refusal, output } = await script.run(reduction.best.text, flags.timeout);
  const damage = refusal && damageOfScript(program);
  if (damage) throw new UsageError(`cannot run '${flags.test}': ${damage}`);
  if (refusal)
    throw new InputError(
      `the input is not interesting: '${flags.test}' ${refusal} on it\n${output}`.trimEnd(),
    );
  const timeout =
    flags.timeout ?? Math.max(LEAST_TIMEOUT_SECONDS, (PATIENCE * (performance.now() - start)) / 1000);
  process.stderr.write(`input: ${sizeOf(reduction)}\n`);

  const questions = reduction.questions();
  for (let question = questions.next(); !question.done; ) {
    const succeeded = (await script.run(question.value, timeout)).refusal === undefined;
    const { tests, doing } = reduction;
    question = questions.next(succeeded);
    showProgress(`test ${tests}, ${doing}: ${sizeOf(reduction)}`, succeeded);
  }
  finish(reduction, "result", flags.o);
  return ExitStatus.success;
});
