import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Command, CommanderError, InvalidArgumentError } from "commander";
import { type Diagnostic, DiagnosticError, renderDiagnostic } from "../../ir/diagnostics.ts";
import {
  CommandError,
  ExitStatus,
  LocatedUsageError,
  messageOf,
  UsageError,
} from "../../pass-manager/errors.ts";
import { sourceText, writeOutput } from "./files.ts";

/** A command line whose errors read `name: error: ...` and reach `runMain` instead of exiting. */
export function commandLine(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => writeOutput("-", text),
      outputError: (text, write) => write(`${name}: ${text}`),
    });
}

/** Parses an option that may be repeated. */
export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** The same, where each value may be a list with commas. */
export function collectList(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...value.split(",")];
}

export function positiveInteger(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError("Expected a positive integer.");
  return Number(value);
}

/** LLVM's tools take `-long-flag` for `--long-flag`. `isLongFlag` says which names are meant that way. */
export function withDoubleDashes(args: readonly string[], isLongFlag: (name: string) => boolean): string[] {
  return args.map((arg) => {
    const name = /^-([a-z][\w.-]+)(?:=|$)/.exec(arg)?.[1];
    return name && isLongFlag(name) ? `-${arg}` : arg;
  });
}

export function printDiagnostic(diagnostic: Diagnostic): void {
  process.stderr.write(renderDiagnostic(diagnostic, sourceText));
}

/** The innermost `file:line:column` of the error's stack that lies outside the commands and installed packages. */
function pluginFrame(error: unknown): string | undefined {
  const ours = fileURLToPath(new URL(".", import.meta.url));
  const stack = (error instanceof Error && error.stack) || "";
  return [...stack.matchAll(/^ +at (?:.* \()?((?:file:|\/).*?)(:\d+:\d+)\)?$/gm)]
    .map(([, file, position]) => (file.startsWith("file:") ? fileURLToPath(file) : file) + position)
    .find((place) => !place.startsWith(ours) && !place.includes("/node_modules/"));
}

/** Prints what ended the command and gives its exit status. */
function reportFailure(name: string, error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? ExitStatus.success : ExitStatus.badUsage;
  if (error instanceof DiagnosticError) {
    for (const diagnostic of error.diagnostics) printDiagnostic(diagnostic);
    return error instanceof LocatedUsageError ? ExitStatus.badUsage : ExitStatus.wrongInput;
  }
  if (error instanceof CommandError || error instanceof UsageError) {
    process.stderr.write(`${name}: error: ${error.message}\n`);
    return error instanceof CommandError ? error.exitStatus : ExitStatus.badUsage;
  }
  const detail = process.env.TILE_BACKTRACE && error instanceof Error ? error.stack : messageOf(error);
  const place = pluginFrame(error);
  const advice = place
    ? `It happened in or below the plugin's code at ${place}; TILE_BACKTRACE=1 shows the calls.`
    : "This is a bug. Please report it; TILE_BACKTRACE=1 shows where it happened.";
  process.stderr.write(`${name}: internal error: ${detail}\n${advice}\n`);
  return ExitStatus.internalError;
}

/** Node has put U+FFFD for any bytes that are not UTF-8, so a name with those would be that of another file. */
function commandArguments(): string[] {
  const args = process.argv.slice(2);
  const changed = args.find((arg) => arg.includes("\ufffd"));
  if (changed && !isUtf8(readFileSync("/proc/self/cmdline")))
    throw new UsageError(`the argument '${changed}' is not UTF-8; name the file by a link or a redirection`);
  return args;
}

/** Runs a command's `main`, which returns its exit status. No error escapes as a stack trace. */
export function runMain(name: string, main: (args: string[]) => number | Promise<number>): void {
  const abort = (error: unknown): never => process.exit(reportFailure(name, error));
  process.on("uncaughtException", abort);
  // With nobody left to read the diagnostics, the exit status must still tell the outcome.
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // The reader has seen enough, as with `| head`.
    if (error.code === "EPIPE") process.exit();
    abort(new CommandError(`cannot write to standard output: ${error.message}`, ExitStatus.badUsage));
  });
  // Node ends with status 0 once nothing is left that could settle a promise, such as a plugin's `await`.
  const stalled = (): never =>
    abort(
      new CommandError("a plugin or tile-opt awaits a promise that never settles", ExitStatus.internalError),
    );
  process.prependListener("beforeExit", stalled);
  Promise.resolve()
    .then(commandArguments)
    .then(main)
    .catch((error: unknown) => reportFailure(name, error))
    .then((status) => {
      process.off("beforeExit", stalled);
      process.exitCode = status;
    });
}
