/** Which values something observable depends on. All are dead until a backward sweep finds a need. */
import { type BackwardAnalysis, BackwardSolver } from "../analysis/dataflow/solver.ts";
import type { Operation } from "../ir/index.ts";
import { isRemovable } from "./removable.ts";

export type Liveness = BackwardSolver<boolean>;

export function isNeeded(op: Operation, liveness: Liveness): boolean {
  const { results } = op;
  for (let i = 0; i < results.length; i++) if (liveness.get(results[i])) return true;
  return !isRemovable(op);
}

const analysis: BackwardAnalysis<boolean> = {
  initial: () => false,
  join: (known, arriving) => known || arriving,
  transfer(op, count, liveness) {
    if (!isNeeded(op, liveness)) return false;
    for (let i = 0; i < count; i++) liveness.join(op.operands[i], true);
    return true;
  },
};

export function livenessIn(root: Operation): Liveness {
  return new BackwardSolver(analysis).solveRegions(root);
}
