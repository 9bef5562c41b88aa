import fc from "fast-check";
import { test } from "vitest";
import { checkLoop, loops, plainParts } from "../generated/loops.ts";
import { runs } from "../harness/sampling.ts";

const targets = fc.constantFrom("sm_90a", "sm_90a", "sm_90a", "sm_100a", "sm_80", "sm_120");

test("any loop body gives the serial result under any schedule", { timeout: 3_600_000 }, () => {
  const { around, body, options } = plainParts;
  fc.assert(
    fc.property(
      around,
      body,
      around,
      fc.constantFrom(4, 8),
      targets,
      options,
      (before, body, after, warps, target, chosen) => {
        checkLoop({ before, body, after, warps, chosen }, target);
      },
    ),
    { numRuns: runs(6), endOnFailure: true },
  );
});

// ptxas adds a wait to some of these, and says so; docs/limits.md has the case.
test("so does one with up to five MMAs, gathers, masks and side loads", { timeout: 3_600_000 }, () => {
  fc.assert(
    fc.property(loops, targets, (loop, target) => void checkLoop(loop, target, { allowSlowCode: true })),
    { numRuns: runs(9), endOnFailure: true },
  );
});
