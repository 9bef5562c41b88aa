import { DiagnosticError, withDiagnosticHandler } from "../ir/index.ts";
import type { Step } from "../pass-manager/index.ts";
import { DoesNotFitError, definePass, runSchedule } from "../pass-manager/index.ts";
import type { TargetName } from "../targets/index.ts";
import { expandPass } from "../transforms/expand/expand.ts";
import { expandExchangesPass } from "../transforms/layout/expand-exchanges.ts";
import { inferLayoutsPass } from "../transforms/layout/infer-layouts.ts";
import { placeSharedPass } from "../transforms/memory/place-shared.ts";
import { placeTmemPass } from "../transforms/memory/place-tmem.ts";
import { restoreRegistersPass } from "../transforms/memory/restore-registers.ts";
import { expandGridSyncsPass } from "../transforms/sync/grid-barriers.ts";
import { targetOption } from "../transforms/target-option.ts";

const ON_ANY_TARGET = [
  restoreRegistersPass,
  expandGridSyncsPass,
  expandPass,
  inferLayoutsPass,
  expandExchangesPass,
  placeTmemPass,
];

/** Decides where every element lives. */
export function layOut(target: TargetName): Step[] {
  return [...ON_ANY_TARGET, placeSharedPass.with({ target })];
}

export const tryLayoutPass = definePass({
  name: "tile-try-layout",
  summary:
    "Changes nothing, but fails if a kernel would not fit once laid out, and its plan can still be revised.",
  options: { target: targetOption },
  run(root, options, { registry }) {
    const steps = [...ON_ANY_TARGET, placeSharedPass].map(
      (pass) => ({ kind: "pass", pass, options }) as const,
    );
    try {
      withDiagnosticHandler(
        () => {},
        () => runSchedule(root, steps, { registry }),
      );
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      // Any other fault is for the real layout to report, after the passes that come between.
      if (error instanceof DoesNotFitError && error.revise) throw error;
    }
    return root;
  },
});
