import { existsSync, rmSync } from "node:fs";
import { requirePtxas } from "../../backends/cubin/ptxas.ts";
import { checkTarget, compilerVersion } from "../../runtime/build.ts";
import { defaultSimulatedTarget } from "../../runtime/compile.ts";
import { Gpu } from "../../runtime/cuda/gpu.ts";
import { isSourceFile, settingsText } from "../../runtime/kernel-choice.ts";
import { type Journal, search } from "../../runtime/tuning/search.ts";
import { parseSpace } from "../../runtime/tuning/space.ts";
import { formatWinners, mergeWinners, parseWinners } from "../../runtime/tuning/winners.ts";
import { printLine } from "../command-line/files.ts";
import {
  commandLine,
  displayName,
  ExitStatus,
  InputError,
  positiveInteger,
  readText,
  runMain,
  UsageError,
  writeOutput,
} from "../command-line/index.ts";
import { addPluginFlags, type PluginFlags, registryWithPlugins } from "../command-line/plugins.ts";
import { openJournal } from "./journal.ts";
import { openLaboratory, serve, WORKER_FLAG } from "./workers.ts";

interface Flags extends PluginFlags {
  readonly o: string;
  readonly target?: string;
  readonly checkOnly?: boolean;
  readonly timeout: number;
}

const forgetful: Journal = { recall: () => undefined, record: () => undefined };

async function tune(file: string, flags: Flags): Promise<number> {
  const space = parseSpace(readText(file), displayName(file));
  const saved = (): ReturnType<typeof parseWinners> =>
    existsSync(flags.o) ? parseWinners(readText(flags.o), flags.o) : [];
  const gpu = flags.checkOnly ? undefined : Gpu.find();
  if (!flags.checkOnly) saved();
  if (!flags.checkOnly && !gpu)
    throw new UsageError(
      "timing needs a GPU; without one, --check-only tries each candidate on the simulator",
    );
  const target = checkTarget(flags.target ?? gpu?.bestTarget() ?? defaultSimulatedTarget);
  const plugins = { loadDialectPlugin: flags.loadDialectPlugin, loadPassPlugin: flags.loadPassPlugin };
  await registryWithPlugins(plugins);
  requirePtxas();
  const source = isSourceFile(space.kernel) ? readText(space.kernel) : "";
  const progress = `${flags.o}.progress`;
  const context = [compilerVersion(), source, space.check, space.cases, target, gpu?.name, plugins];
  const journal = gpu ? openJournal(progress, context) : forgetful;
  const laboratory = openLaboratory({ target, gpu: gpu?.name, plugins, limitSeconds: flags.timeout });
  const { passed, winners } = await search(space, laboratory, journal, (line) =>
    process.stderr.write(`${line}\n`),
  ).finally(laboratory.close);
  if (winners.length > 0) writeOutput(flags.o, formatWinners(mergeWinners([...saved(), ...winners])));
  if (gpu) rmSync(progress, { force: true });
  if (passed === 0) throw new InputError("every candidate was dropped");
  printLine(`${passed} of ${space.candidates.length} candidates fit and are right.`);
  for (const { shapes, tuned, options, microseconds } of winners) {
    const sizes = Object.entries(shapes).map(([name, shape]) => `${name}=${shape.join("x")}`);
    printLine(
      `${sizes.join(" ")}: ${microseconds} us with ${settingsText({ ...tuned, ...options }).join(" ") || "defaults"}`,
    );
  }
  return ExitStatus.success;
}

runMain("tile-tune", async (args) => {
  if (args[0] === WORKER_FLAG && process.send) {
    await serve(JSON.parse(args[1]));
    return ExitStatus.success;
  }
  const command = commandLine(
    "tile-tune",
    "Finds the fastest parameters and pass options of a kernel on this GPU.",
  )
    .argument("<space>", "a YAML file that says what to try")
    .option("-o <file>", "the results, which are added to those in the file", "tuning.yaml")
    .option("--target <chip>", "default: the GPU's")
    .option("--check-only", "try each candidate on the simulator, and time nothing")
    .option("--timeout <seconds>", "drop a candidate when one step takes longer", positiveInteger, 60);
  addPluginFlags(command).parse(args, { from: "user" });
  return tune(command.args[0], command.opts<Flags>());
});
