/** Prints our kernels beside their peers: `npm run bench -- --help`. */

import { join } from "node:path";
import { parse } from "yaml";
import { Gpu } from "../runtime/cuda/gpu.ts";
import { type KernelChoice, kernelSource, settingsText } from "../runtime/kernel-choice.ts";
import { loadWinners } from "../runtime/tuning/winners.ts";
import { printLine, temporaryFolder } from "../tools/command-line/files.ts";
import {
  collect,
  commandLine,
  ExitStatus,
  positiveInteger,
  readText,
  runMain,
  UsageError,
  writeOutput,
} from "../tools/command-line/index.ts";
import { runCompiler } from "./compile-pool.ts";
import { formatPredictions } from "./predictions.ts";
import { formatSuite } from "./report.ts";
import { type Case, measure } from "./session.ts";
import { caseName, suites } from "./suites.ts";
import { choiceFor, parseVariant } from "./variants.ts";

interface Options {
  readonly variant?: string[];
  readonly variants?: string;
  readonly case?: string[];
  readonly runs: number;
  readonly peers: boolean;
  readonly target?: string;
  readonly compileOnly?: boolean;
  readonly predictions?: boolean;
  readonly json?: string;
}

interface Compiled {
  readonly module: string;
  readonly report?: string;
  readonly problem?: string;
}

/** Compiles each distinct choice once, to a Python module in `folder`. */
function compiler(
  target: string,
  folder: string,
  withReports: boolean,
): (label: string, choice: KernelChoice) => Promise<Compiled> {
  const started = new Map<string, Promise<Compiled>>();
  return (label, choice) => {
    const source = kernelSource(choice);
    const flags = settingsText(choice.options).map((override) => `--pass-option=${override}`);
    const key = JSON.stringify([source, flags]);
    const module = join(folder, `kernel${started.size}.py`);
    const compiled =
      started.get(key) ??
      runCompiler([`--target=${target}`, "--emit=python", "-o", module, ...flags], source).then(
        async ({ status, log }) => {
          if (log) process.stderr.write(`${label}:\n${log}`);
          if (status !== 0) return { module, problem: /error: .*/.exec(log)?.[0] ?? log };
          if (!withReports) return { module };
          const { output } = await runCompiler([`--target=${target}`, "--emit=schedule", ...flags], source);
          return { module, report: output };
        },
      );
    started.set(key, compiled);
    return compiled;
  };
}

function selection(names: readonly string[], options: Options): [string, readonly string[]][] {
  const listed: Record<string, string[]> = options.variants ? parse(readText(options.variants)) : {};
  const chosen = names.length > 0 ? names : Object.keys(options.variants ? listed : suites);
  const unknown = chosen.find((name) => !Object.hasOwn(suites, name));
  if (unknown)
    throw new UsageError(`there is no suite '${unknown}'; choose from ${Object.keys(suites).join(", ")}`);
  return chosen.map((name) => {
    const given = [...(listed[name] ?? []), ...(options.variant ?? [])];
    return [name, given.length > 0 ? given : suites[name].variants];
  });
}

async function compileCases(names: readonly string[], options: Options, folder: string): Promise<Case[]> {
  const target = options.target ?? Gpu.open().bestTarget();
  const winners = loadWinners();
  const compile = compiler(target, folder, options.predictions ?? false);
  const cases = selection(names, options).flatMap(([suite, texts]) =>
    suites[suite].cases
      .filter((sizes) => options.case?.some((part) => caseName(sizes).includes(part)) ?? true)
      .map(async (sizes): Promise<Case> => {
        const compiled = await Promise.all(
          texts.map(parseVariant).flatMap((variant) => {
            const { label } = variant;
            const choice = choiceFor(variant, sizes, {
              target,
              shapes: suites[suite].shapes(sizes),
              winners,
            });
            return choice ? [compile(label, choice).then((result) => ({ label, ...result }))] : [];
          }),
        );
        return {
          suite,
          sizes,
          variants: compiled.filter(({ problem }) => !problem),
          results: compiled.flatMap(({ label, problem }) =>
            problem ? [{ kind: "ours", label, ms: null, problem }] : [],
          ),
        };
      }),
  );
  if (cases.length === 0) throw new UsageError("no case matches --case");
  return Promise.all(cases);
}

runMain("bench", async (args) => {
  const command = commandLine("bench", "Times our kernels beside cuBLAS, cuDNN, PyTorch and Triton.")
    .argument("[suites...]", `any of ${Object.keys(suites).join(", ")}; all by default`)
    .option(
      "--variant <text>",
      "time this in place of the usual kernels: '[LABEL:] KERNEL [tuned] [PARAMETER=V] [PASS.OPTION=V]...'",
      collect,
    )
    .option("--variants <file>", "a YAML map from suites to lists of variants")
    .option("--case <text>", "only the cases whose name contains this", collect)
    .option("--runs <n>", "timed runs of each kernel", positiveInteger, 30)
    .option("--no-peers", "time only the baseline beside ours")
    .option("--target <name>", "by default, the GPU's")
    .option("--compile-only", "stop before the GPU is needed")
    .option("--predictions", "also compare the times with those of --emit=schedule")
    .option("--json <file>", "also save every time as JSON")
    .parse(args, { from: "user" });
  const options = command.opts<Options>();
  const folder = temporaryFolder("tile-bench-");
  const cases = await compileCases(command.args, options, folder);
  if (!options.compileOnly) {
    const device = await measure(cases, { runs: options.runs, peers: options.peers }, folder);
    const machine = `${device.name}, PyTorch ${device.pytorch}`;
    printLine(`${machine}. Median of ${options.runs} runs in turns, with L2 flushed.\n`);
    for (const name of new Set(cases.map(({ suite }) => suite))) {
      printLine(
        formatSuite(
          suites[name],
          cases.filter(({ suite }) => suite === name),
        ),
      );
    }
    if (options.predictions) printLine(formatPredictions(cases, device));
    const saved = cases.map(({ suite, sizes, work, results }) => ({ suite, sizes, work, results }));
    if (options.json)
      writeOutput(options.json, `${JSON.stringify({ device: machine, cases: saved }, null, 1)}\n`);
  }
  const failed = cases.some(({ results }) => results.some(({ kind, problem }) => kind === "ours" && problem));
  return failed ? ExitStatus.wrongInput : ExitStatus.success;
});
