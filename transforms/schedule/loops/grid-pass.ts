import { type IndexFacts, indexFacts } from "../../../analysis/index-facts.ts";
import { FuncOp } from "../../../dialects/func/index.ts";
import { type Grid, mapGrids } from "../../../dialects/tile/scope.ts";
import type { Operation } from "../../../ir/index.ts";
import { definePass } from "../../../pass-manager/index.ts";
import { type Target, type TargetName, targets } from "../../../targets/index.ts";
import { targetOption } from "../../target-option.ts";

/** What a pass knows of the function around a grid. */
export interface Context {
  readonly func: Operation;
  readonly facts: IndexFacts;
  readonly target: Target;
}

export function contextOf(func: Operation, target: TargetName): Context {
  return {
    func,
    target: targets[target],
    get facts() {
      return indexFacts(func);
    },
  };
}

/** A pass that changes each grid on its own, for one target. */
export function defineGridPass(
  name: string,
  summary: string,
  change: (grid: Grid, context: Context) => Operation,
) {
  return definePass({
    name,
    summary,
    anchor: FuncOp,
    options: { target: targetOption },
    run: (func, { target }) => mapGrids(func, (grid) => change(grid, contextOf(func, target))),
  });
}
