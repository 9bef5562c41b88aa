/** `npm run fuzz`: long runs of generated programs. Each failure is shrunk and saved as an .mlir file. */
import { mkdirSync, writeFileSync } from "node:fs";
import { Command } from "commander";
import { styles } from "./generator.ts";
import { loopTrial } from "./loops.ts";
import { reducedSource } from "./reduced.ts";
import { MAIN_TARGETS, Tally, trial } from "./trial.ts";

const options = new Command("fuzz")
  .option("--programs <count>", "how many programs to try", Number, 100)
  .option("--seed <first>", "the first program's seed; the others follow it", Number, 0)
  .option("--targets <names...>", "the chips to compile for", MAIN_TARGETS)
  .option("--rotate", "compile each program for only one of the targets, taking them in turn")
  .option("--styles <names...>", "what the programs are mostly made of, in turn", Object.keys(styles))
  .option("--loops", "try loops of one to five MMAs, each on one of the targets")
  .option("--no-assemble", "leave out ptxas")
  .option("--shrink-seconds <limit>", "how long to shrink each failure", Number, 20)
  .option("--out <folder>", "where failures are saved", "Output/fuzz")
  .option("--json", "print the tally as JSON")
  .parse()
  .opts();

const tally = new Tally();
let failures = 0;
for (let seed = options.seed; seed < options.seed + options.programs; seed++) {
  const failure = (options.loops ? loopTrial : trial)(seed, tally, options);
  if (!failure) continue;
  failures++;
  const file = `${options.out}/seed-${seed}.mlir`;
  mkdirSync(options.out, { recursive: true });
  writeFileSync(file, `${failure.source}${failure.message.replace(/^/gm, "// ")}\n`);
  writeFileSync(`${options.out}/seed-${seed}.reduced.mlir`, reducedSource(failure, options.shrinkSeconds));
  console.error(`${file}: ${failure.target}: ${failure.message.split("\n")[0]}`);
}

const counts = Object.fromEntries([...tally.counts].sort());
if (options.json) console.log(JSON.stringify({ ...tally, failures, counts }));
else {
  console.log(
    `${tally.programs} programs passed (${tally.refused} refused for lack of room, ${tally.onGpu} also run on a GPU), ${failures} failed`,
  );
  console.log(
    Object.entries(counts)
      .map((entry) => entry.join(" "))
      .join(", "),
  );
}
process.exitCode = failures > 0 ? 1 : 0;
