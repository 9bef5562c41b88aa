import fc from "fast-check";
import { test } from "vitest";
import { checkLoop, loops } from "../generated/loops.ts";
import { runs } from "../harness/sampling.ts";

test("any loop body gives the serial result under any schedule", { timeout: 3_600_000 }, () => {
  const targets = fc.constantFrom("sm_90a", "sm_90a", "sm_90a", "sm_100a", "sm_80", "sm_120");
  fc.assert(
    fc.property(loops, targets, (loop, target) => void checkLoop(loop, target)),
    { numRuns: runs(6), endOnFailure: true },
  );
});
