/** `npm run fuzz:inputs`: long runs of damaged inputs. A mutant that crashes or is slow is saved. */
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { Command } from "commander";
import { inputKinds, tryMutant } from "./mutation.ts";

const options = new Command("fuzz:inputs")
  .option("--inputs <count>", "how many mutants of each kind to try", Number, 1000)
  .option("--seed <first>", "the first mutant's seed; the others follow it", Number, 0)
  .option("--kinds <names...>", "the kinds of input", Object.keys(inputKinds))
  .option("--slow <seconds>", "the CPU time past which a mutant counts as a hang", Number, 20)
  .option("--out <folder>", "where failures are saved", "Output/fuzz")
  .parse()
  .opts();

mkdirSync(options.out, { recursive: true });
// If the run never ends, this file holds the cause.
const current = `${options.out}/current-${options.seed}.txt`;
for (const kind of options.kinds) {
  const seeds = inputKinds[kind]();
  const counts = { accepted: 0, refused: 0, failed: 0 };
  for (let seed = options.seed; seed < options.seed + options.inputs; seed++) {
    const start = process.cpuUsage();
    const { mutant, accepted, crash } = tryMutant(seeds, seed, (text) => writeFileSync(current, text));
    const seconds = process.cpuUsage(start).user / 1e6;
    const failure = crash?.stack ?? (seconds > options.slow && `took ${seconds.toFixed(0)} s`);
    counts[failure ? "failed" : accepted ? "accepted" : "refused"]++;
    if (!failure) continue;
    writeFileSync(`${options.out}/${kind}-${seed}.txt`, mutant);
    console.error(`${options.out}/${kind}-${seed}.txt: ${failure.split("\n").slice(0, 3).join(" ")}`);
    process.exitCode = 1;
  }
  console.log(`${kind}: ${counts.accepted} accepted, ${counts.refused} refused, ${counts.failed} failed`);
}
rmSync(current);
