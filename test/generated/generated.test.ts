import { expect, test } from "vitest";
import { Tally, trial } from "./trial.ts";

// `npm run fuzz` goes through as many seeds as there is time for.
test.each(Array.from({ length: 16 }, (_, seed) => seed))(
  "generated program %i matches the interpreter",
  (seed) => {
    const tally = new Tally();
    const failure = trial(seed, tally);
    expect(failure && `${failure.target}: ${failure.message}\n${failure.source}`).toBeUndefined();
    expect(tally.refused).toBe(0);
  },
);
