import { expect, test } from "vitest";
import { runs } from "../harness/sampling.ts";
import { Tally, type TrialOptions, trial } from "./trial.ts";

// `npm run fuzz` goes through as many seeds as there is time for.
const seeds = (count: number) => Array.from({ length: runs(count) }, (_, seed) => seed);

function expectRight(seed: number, options: TrialOptions): void {
  const tally = new Tally();
  const failure = trial(seed, tally, options);
  expect(failure && `${failure.target}: ${failure.message}\n${failure.source}`).toBeUndefined();
  expect(tally.refused).toBe(0);
}

test.each(seeds(12))("generated program %i matches the interpreter", (seed) =>
  expectRight(seed, { styles: ["tiles"] }),
);

const styles = ["indexed", "lines", "quantized", "threads", "roles", "explicit"] as const;
const targets = ["sm_90a", "sm_103a", "sm_120a", "sm_86", "sm_100a"] as const;

test.each(seeds(18))("generated program %i of the other styles matches it too", (seed) =>
  expectRight(seed, { styles: [...styles], targets: [...targets], rotate: true }),
);
