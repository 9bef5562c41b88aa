import { InvalidArgumentError } from "commander";
import { formatNpy } from "../../numerics/index.ts";
import {
  CASE_TYPES,
  type CaseBuffer,
  CaseError,
  type LaunchCase,
  runCase,
  valuesOf,
} from "../../simulator/cases/index.ts";
import {
  formatSimDiagnostic,
  loadPtx,
  type SimDiagnostic,
  type SimulationOptions,
  SimulatorError,
  SWITCHES,
} from "../../simulator/index.ts";
import { LIMITS } from "../../simulator/limits.ts";
import {
  collect,
  commandLine,
  ExitStatus,
  InputError,
  positiveInteger,
  runMain,
  UsageError,
  writeOutput,
} from "../command-line/index.ts";
import { withProgressLine } from "../command-line/progress.ts";
import { loadCase } from "./load-case.ts";

const NAME = "tile-sim";

interface Flags {
  readonly launch?: string;
  readonly seed: number;
  readonly checks: boolean;
  readonly save?: string[];
  readonly stepLimit: number;
  readonly exactMma?: boolean;
  readonly allow?: string[];
  readonly warn?: string[];
  readonly deny?: string[];
}

function parseSeed(value: string): number {
  if (!/^\d{1,10}$/.test(value) || Number(value) >= 2 ** 32)
    throw new InvalidArgumentError("Expected an integer from 0 to 4294967295.");
  return Number(value);
}

function switchLevels({ allow = [], warn = [], deny = [] }: Flags): SimulationOptions["warnings"] {
  const names = Object.keys(SWITCHES);
  const given = Object.entries({ off: allow, warning: warn, error: deny }).flatMap(([level, list]) =>
    list.flatMap((item) => item.split(",")).map((name) => [name, level]),
  );
  const unknown = given.find(([name]) => name !== "all" && !names.includes(name));
  if (unknown)
    throw new UsageError(`there is no switch '${unknown[0]}'; the switches are all, ${names.join(", ")}`);
  const general = given
    .filter(([name]) => name === "all")
    .flatMap(([, level]) => names.map((name) => [name, level]));
  return Object.fromEntries([...general, ...given.filter(([name]) => name !== "all")]);
}

function parseSave(
  request: string,
  { buffers }: LaunchCase,
): { name: string; buffer: CaseBuffer; path: string } {
  const [, name, path] = /^([^=]*)=(.+)$/s.exec(request) ?? [];
  if (path === undefined) throw new UsageError(`--save takes NAME=FILE, not '${request}'`);
  const buffer = buffers.get(name);
  if (!buffer)
    throw new UsageError(
      `--save: there is no buffer '${name}'; the launch has ${[...buffers.keys()].join(", ") || "none"}`,
    );
  return { name, buffer, path };
}

/** bf16 and fp8 are saved as float32, which NumPy can read as numbers. */
function savedArray({ dtype, shape }: CaseBuffer, bytes: Uint8Array): Uint8Array {
  const { stored } = CASE_TYPES[dtype];
  if (!dtype.includes("f") || stored[0] === "f") return formatNpy({ dtype: stored, shape, bytes });
  return formatNpy({
    dtype: "f4",
    shape,
    bytes: new Uint8Array(new Float32Array(valuesOf(dtype, bytes)).buffer),
  });
}

function print(diagnostic: SimDiagnostic): void {
  process.stderr.write(`${diagnostic.location ? "" : `${NAME}: `}${formatSimDiagnostic(diagnostic)}\n`);
}

function simulate(path: string, flags: Flags): number {
  const warnings = switchLevels(flags);
  const { ptx, ptxName, launchCase } = loadCase(path, flags.launch);
  const saves = (flags.save ?? []).map((request) => parseSave(request, launchCase));
  const { seed, checks, stepLimit, exactMma } = flags;
  const result = withProgressLine((onProgress) =>
    runCase(loadPtx(ptx, ptxName), launchCase, { seed, checks, stepLimit, exactMma, warnings, onProgress }),
  );
  writeOutput("-", result.output);
  result.diagnostics.forEach(print);
  if (!result.ok) {
    if (result.steps > 0) process.stderr.write(`${NAME}: note: --seed=${seed} replays this run\n`);
    return ExitStatus.wrongInput;
  }
  for (const { name, buffer, path: file } of saves)
    writeOutput(file, savedArray(buffer, result.buffers.get(name) ?? new Uint8Array()));
  for (const mismatch of result.mismatches) process.stderr.write(`${NAME}: error: mismatch: ${mismatch}\n`);
  if (result.mismatches.length > 0) return ExitStatus.wrongInput;
  const compared = [...launchCase.buffers]
    .filter(([, { expected }]) => expected)
    .map(([name]) => `'${name}'`);
  const outputs = compared.length > 0 ? `${compared.join(", ")} as expected` : "no output to compare";
  if (!saves.some((save) => save.path === "-"))
    writeOutput(
      "-",
      `ok: ${outputs}; ${checks ? "the checks found no error" : "checks are off"} (seed ${seed})\n`,
    );
  return ExitStatus.success;
}

runMain(NAME, (args) => {
  const command = commandLine(NAME, "Runs PTX on the CPU, reports races and hangs, and compares the results.")
    .argument("<case>", "a folder with kernel.ptx and launch.json, or a PTX file")
    .option("--launch <file>", "the launch description, in JSON")
    .option("--seed <n>", "picks the schedule; the same seed replays it", parseSeed, 0)
    .option("--no-checks", "only run, without looking for races")
    .option("--save <name=file>", "save a buffer as a .npy file; may be repeated", collect)
    .option("--step-limit <n>", "the steps that one cluster may take", positiveInteger, LIMITS.steps)
    .option("--exact-mma", "round inside each MMA as the tensor cores do (slower)")
    .option("--allow <switch>", "do not report this rule, or all switchable ones", collect)
    .option("--warn <switch>", "report this rule as a warning", collect)
    .option("--deny <switch>", "report this rule as an error", collect)
    .addHelpText(
      "after",
      `\nSwitches and their defaults:\n${Object.entries(SWITCHES)
        .map(([name, level]) => `  ${name.padEnd(26)}${level}`)
        .join("\n")}`,
    )
    .parse(args, { from: "user" });
  try {
    return simulate(command.args[0], command.opts<Flags>());
  } catch (error) {
    if (error instanceof CaseError) throw new InputError(error.message);
    if (!(error instanceof SimulatorError)) throw error;
    print(error.diagnostic);
    return ExitStatus.wrongInput;
  }
});
