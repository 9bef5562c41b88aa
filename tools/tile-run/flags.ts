import { InvalidArgumentError, Option } from "commander";
import { type DeviceName, deviceNames } from "../../runtime/compile.ts";
import { commandLine, positiveInteger } from "../command-line/index.ts";
import { addPluginFlags, type PluginFlags } from "../command-line/plugins.ts";

export type Assignment = readonly [name: string, value: string];

export interface Flags extends PluginFlags {
  readonly entry?: string;
  readonly target?: string;
  readonly device: DeviceName;
  readonly arg?: Assignment[];
  readonly save?: Assignment[];
  readonly check?: boolean;
  readonly rtol?: number;
  readonly atol?: number;
  readonly bench?: boolean;
  readonly seed: number;
  readonly checks: boolean;
  readonly multiprocessors?: number;
  readonly stepLimit?: number;
  readonly passPipeline?: string;
  readonly passOption?: Assignment[];
}

function assignments(text: string, earlier: readonly Assignment[] = []): Assignment[] {
  const [, name, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Expected NAME=VALUE.");
  return [...earlier, [name.replace(/^%/, ""), value]];
}

function tolerance(text: string): number {
  if (text.trim() === "" || !(Number(text) >= 0))
    throw new InvalidArgumentError("Expected a number of at least 0.");
  return Number(text);
}

function seed(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

export function parseCommandLine(args: readonly string[]): { file: string; flags: Flags } {
  const command = commandLine(
    "tile-run",
    "Compiles a function and runs it on the simulator, the interpreter or a GPU.",
  )
    .argument("<file>", "the IR, or - for standard input")
    .option("--entry <name>", "the function, if there are several")
    .option(
      "--target <chip>",
      "default: the GPU's; on the simulator sm_90a, or sm_100a if tensor memory is used",
    )
    .addOption(new Option("--device <device>", "where to run").choices(deviceNames).default("sim"))
    .option("--arg <name=value>", "a number, a .npy file, random:128x64 or zeros:128x64", assignments)
    .option("--save <name=file>", "save a tensor as .npy afterwards", assignments)
    .option("--check", "compare the outputs with the interpreter's")
    .option("--rtol <x>", "the relative tolerance of --check", tolerance)
    .option("--atol <x>", "the absolute tolerance of --check", tolerance)
    .addOption(new Option("--bench", "time the function on the GPU").implies({ device: "cuda" }))
    .option("--seed <n>", "for random tensors and the simulator's schedule", seed, 0)
    .option("--no-checks", "simulate without looking for races")
    .option(
      "--multiprocessors <n>",
      "the SMs that the simulator and the interpreter pretend to have",
      positiveInteger,
    )
    .option(
      "--step-limit <n>",
      "the steps that one cluster may take on the simulator and the interpreter",
      positiveInteger,
    )
    .option("--pass-pipeline <pipeline>", "in place of the standard one")
    .option("--pass-option <pass.option=value>", "set an option wherever that pass runs", assignments);
  addPluginFlags(command).parse(args, { from: "user" });
  return { file: command.args[0], flags: command.opts<Flags>() };
}
