/** The command line. Besides the flags listed here, every registered pass is a flag. */

import { type Command, InvalidArgumentError, Option } from "commander";
import { didYouMean, UsageError } from "../../ir/index.ts";
import {
  type CompilerRegistry,
  parseOptionSyntax,
  refuseUsage,
  type WrittenStep,
} from "../../pass-manager/index.ts";
import type { DebugCounter } from "../../pass-manager/instrumentation/pattern-debugger.ts";
import { COUNTER_NAME } from "../../pass-manager/instrumentation/pattern-debugger.ts";
import { DRIVERS } from "../../rewrites/debugging.ts";
import { collect, collectList, commandLine, withDoubleDashes } from "../command-line/index.ts";
import { addPluginFlags, type PluginFlags } from "../command-line/plugins.ts";
import { SPLIT_MARKER } from "./chunks.ts";

export interface Flags extends PluginFlags {
  readonly o: string;
  readonly passPipeline?: string;
  readonly pipelineFile?: string;
  readonly passOption?: string[];
  readonly target?: string;
  readonly emit: string;
  readonly trace?: string;
  readonly splitInputFile?: string;
  readonly outputSplitMarker: string;
  readonly verifyDiagnostics?: "all" | "only-expected";
  readonly verifyEach?: boolean;
  readonly verifyRoundtrip?: boolean;
  readonly allowUnregisteredDialect?: boolean;
  readonly mlirPrintOpGeneric?: boolean;
  readonly mlirPrintDebuginfo?: boolean;
  readonly mlirPrintLocalScope?: boolean;
  readonly mlirPrintIrBefore?: string[];
  readonly mlirPrintIrAfter?: string[];
  readonly mlirPrintIrBeforeAll?: boolean;
  readonly mlirPrintIrAfterAll?: boolean;
  readonly mlirPrintIrAfterChange?: boolean;
  readonly mlirPrintIrAfterFailure?: boolean;
  readonly mlirPrintIrModuleScope?: boolean;
  readonly mlirPrintIrTreeDir?: string;
  readonly debug?: boolean;
  readonly debugOnly?: string[];
  readonly disablePatterns?: string[];
  readonly mlirDebugCounter?: DebugCounter;
  readonly mlirPrintDebugCounter?: boolean;
  readonly mlirTiming?: boolean;
  readonly mlirTimingDisplay?: "list" | "tree";
  readonly mlirPassStatistics?: boolean;
  readonly mlirPassStatisticsDisplay?: "list" | "pipeline";
  readonly mlirPassPipelineCrashReproducer?: string;
  readonly mlirPassPipelineLocalReproducer?: boolean;
  readonly mlirGenerateReproducer?: string;
  readonly runReproducer?: boolean;
  readonly dumpPassPipeline?: boolean;
  readonly showDialects?: boolean;
  readonly listPasses?: boolean;
  readonly version?: boolean;
}

const switches = {
  "verify-each": "verify after each pass (default, except for the pipeline that --target alone runs)",
  "verify-roundtrip": "check that the result prints and parses back unchanged",
  "allow-unregistered-dialect": "accept ops, types and attributes of unknown dialects",
  "mlir-print-op-generic": "print ops in generic form",
  "mlir-print-debuginfo": "print locations",
  "mlir-print-local-scope": "spell attributes in full, without aliases",
  "mlir-print-ir-before-all": "print the IR before each pass",
  "mlir-print-ir-after-all": "print the IR after each pass",
  "mlir-print-ir-after-change": "print it after a pass only if it changed",
  "mlir-print-ir-after-failure": "print it after a pass only if the pass failed",
  "mlir-print-ir-module-scope": "print the whole module around nested passes",
  debug: "log every attempt of every pattern",
  "mlir-print-debug-counter": "report the number of matches, and the last one that was applied",
  "mlir-timing": "report the time of each pass",
  "mlir-pass-statistics": "report what each pass did",
  "mlir-pass-pipeline-local-reproducer": "make the reproducer start at the pass that failed",
  "run-reproducer": "run the pipeline stored in the input",
  "dump-pass-pipeline": "print the pipeline, expanded, before running it",
  "show-dialects": "list the dialects and exit",
  "list-passes": "list the passes and their options and exit",
  version: "print the version and exit",
};

/** What these ask of mlir-opt always holds here. */
const redundantSwitches = ["mlir-disable-threading", "mlir-print-op-on-diagnostic"];

/** LLVM's flags take an optional value only after `=`, never from the next argument. */
const impliedValues = new Map([
  ...[...Object.keys(switches), ...redundantSwitches].map((name): [string, string] => [name, "true"]),
  ["split-input-file", SPLIT_MARKER],
  ["verify-diagnostics", "all"],
]);

function truth(value: string): boolean {
  if (!/^(?:true|false|0|1)$/i.test(value)) throw new InvalidArgumentError("Expected true or false.");
  return /^(?:true|1)$/i.test(value);
}

export const NO_COUNTER: DebugCounter = { skip: 0, count: -1 };

function debugCounter(value: string, earlier: DebugCounter = NO_COUNTER): DebugCounter {
  const counter = { ...earlier };
  for (const setting of value.split(",")) {
    const [, name, field, number] = /^(.*)-(skip|count)=(\d+|-1)$/.exec(setting) ?? [];
    if (name !== COUNTER_NAME || (field === "skip" && number === "-1"))
      throw new InvalidArgumentError(`Expected ${COUNTER_NAME}-skip=N or ${COUNTER_NAME}-count=N.`);
    counter[field === "skip" ? "skip" : "count"] = Number(number);
  }
  return counter;
}

function describeCommand(): Command {
  const command = commandLine(
    "tile-opt",
    "Runs passes on a file of IR, and prints the result or compiles it for a GPU.",
  )
    .usage("[FILE|-] [--PASS[=options]]... [options]")
    .argument("[file]", "the input", "-")
    .option("-o <file>", "the output", "-")
    .option("--target <chips>", "the GPU to compile for; with no pipeline, runs the standard one")
    .option("--emit <format>", "mlir, or a back end such as ptx, cubin, plan, python or c", "mlir")
    .option("-p, --pass-pipeline <pipeline>", "such as 'builtin.module(func.func(cse),inline)'")
    .option("--pipeline-file <file>", "a pipeline in YAML")
    .option("--pass-option <pass.option=value>", "set an option wherever that pass runs", collect)
    .option("--trace <file>", "write a page that shows each pass's work")
    .option("--split-input-file [marker]", `handle the parts between '${SPLIT_MARKER}' lines one by one`)
    .option("--output-split-marker <marker>", "what goes between their outputs", SPLIT_MARKER)
    .addOption(
      new Option("--verify-diagnostics [which]", "compare with expected-error comments").choices([
        "all",
        "only-expected",
      ]),
    )
    .option("--mlir-print-ir-before <passes>", "print the IR before these passes", collectList)
    .option("--mlir-print-ir-after <passes>", "print the IR after these passes", collectList)
    .option("--mlir-print-ir-tree-dir <folder>", "write those dumps to a file each, not to standard error")
    .option(
      "--debug-only <names>",
      `log the attempts of ${DRIVERS.join(", ")} or single patterns`,
      collectList,
    )
    .option("--disable-patterns <names>", "apply these patterns and folders in no pass", collectList)
    .option(
      "--mlir-debug-counter <settings>",
      `apply only some matches: ${COUNTER_NAME}-skip=N,${COUNTER_NAME}-count=N`,
      debugCounter,
    )
    .addOption(
      new Option("--mlir-timing-display <mode>", "in order, or summed by pass").choices(["tree", "list"]),
    )
    .addOption(new Option("--mlir-pass-statistics-display <mode>", "likewise").choices(["pipeline", "list"]))
    .option("--mlir-pass-pipeline-crash-reproducer <file>", "if a pass fails, write a file that replays it")
    .option("--mlir-generate-reproducer <file>", "write such a file in any case");
  addPluginFlags(command);
  for (const [name, description] of Object.entries(switches))
    command.option(`--${name} [bool]`, description, truth);
  for (const name of redundantSwitches)
    command.addOption(new Option(`--${name} [bool]`).argParser(truth).hideHelp());
  return command.configureHelp({
    optionTerm: (option) => option.flags.replace(" [bool]", "").replace(" [", "[="),
  });
}

export interface Invocation {
  readonly input: string;
  readonly flags: Flags;
  /** Flags that can only be passes. They are looked up once plugins are loaded. */
  passSteps(registry: CompilerRegistry): WrittenStep[];
}

export function parseCommandLine(args: readonly string[]): Invocation {
  const command = describeCommand();
  const known = ["help", ...command.options.flatMap(({ long }) => long?.slice(2) ?? [])];
  const passFlags: { readonly name: string; readonly options: string }[] = [];
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const others = withDoubleDashes(args.slice(0, end), () => true).flatMap((arg) => {
    if (/^-[op]=/.test(arg)) return [arg.slice(0, 2), arg.slice(3)];
    const [, name, value] = /^--([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (name && !known.includes(name)) {
      passFlags.push({ name, options: value ?? "" });
      return [];
    }
    return value === undefined && impliedValues.has(name) ? `${arg}=${impliedValues.get(name)}` : arg;
  });
  command.allowExcessArguments().parse([...others, ...args.slice(end)], { from: "user" });
  return {
    input: command.processedArgs[0],
    flags: command.opts<Flags>(),
    passSteps(registry) {
      const hidden = known.find((name) => registry.passes.has(name));
      if (hidden) throw new UsageError(`a pass cannot be called '${hidden}', which is a flag of tile-opt`);
      const steps = passFlags.map(({ name, options }): WrittenStep => {
        if (registry.findPass(name))
          return { name, options: parseOptionSyntax(options), complain: refuseUsage };
        const flags = [...known, ...registry.passes.keys()].map((flag) => `--${flag}`);
        return refuseUsage(`unknown option or pass '--${name}'${didYouMean(`--${name}`, flags)}`);
      });
      // A mistyped flag leaves its value behind as an argument, so it is reported first.
      if (command.args.length > 1)
        throw new UsageError(`expected one input file, got ${command.args.join(", ")}`);
      return steps;
    },
  };
}

export function debugsPatterns(flags: Flags): boolean {
  const { debug, debugOnly, disablePatterns, mlirDebugCounter, mlirPrintDebugCounter } = flags;
  return Boolean(debug || debugOnly || disablePatterns || mlirDebugCounter || mlirPrintDebugCounter);
}
