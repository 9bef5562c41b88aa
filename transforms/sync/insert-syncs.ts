import { type IndexFacts, indexFacts } from "../../analysis/index-facts.ts";
import { StepEdits } from "../../analysis/steps.ts";
import { GridTouches } from "../../analysis/touches.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import { type Operation, unitAttr } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { delimitBarrierLifetimes } from "./barrier-lifetimes.ts";
import { insertBarriers } from "./barriers.ts";
import { widenScopes } from "./cluster-scopes.ts";
import { addFences } from "./fences.ts";
import { expandSwitches } from "./split-branches.ts";

/** Marks a grid that has all its barriers. Once some ops are lowered, the rest no longer show that. */
export const SYNCHRONIZED = "synchronized";

function insertSyncs(grid: Operation, facts: IndexFacts): Operation {
  if (grid.attributes[SYNCHRONIZED]) return grid;
  const delimited = delimitBarrierLifetimes(grid);
  const touches = new GridTouches(insertBarriers(new GridTouches(delimited, facts)), facts);
  const edits = new StepEdits();
  addFences(touches, edits);
  widenScopes(touches, edits);
  return edits.apply(touches.steps[0]).withAttribute(SYNCHRONIZED, unitAttr);
}

export const insertSyncsPass = definePass({
  name: "tile-insert-syncs",
  summary: "Inserts the barriers and fences that make the ops of each role behave as if run in order.",
  anchor: FuncOp,
  options: {},
  run(given) {
    const func = expandSwitches(given);
    return mapGrids(func, ({ op }) => insertSyncs(op, indexFacts(func)));
  },
});
