/** The rules of the tile language that no single op's verifier can see. They hold once calls are inlined. */
import { definePass } from "../../../pass-manager/index.ts";
import { FuncOp } from "../../func/index.ts";
import { indexFacts } from "../analysis/index-facts.ts";
import { gridsOf } from "../analysis/scope.ts";
import { GridTouches } from "../analysis/touches.ts";
import { checkUnrolledSize } from "../analysis/unrolled-size.ts";
import { warnOfIgnoredAttributes } from "./check/attributes.ts";
import { checkBounds } from "./check/bounds.ts";
import { checkGridBody, checkHostPart } from "./check/placement-of-ops.ts";
import { checkAlignmentPromises } from "./check/promises.ts";
import { checkRoles } from "./check/roles.ts";
import { SYNCHRONIZED } from "./insert-syncs.ts";

export const checkPass = definePass({
  name: "tile-check",
  summary: "Checks where ops stand, run-time offsets, register budgets, and conflicts between roles.",
  anchor: FuncOp,
  options: {},
  run(func) {
    const grids = gridsOf(func);
    // A private function without grids is a helper, and is checked wherever it is inlined.
    if (grids.length === 0 && FuncOp.view(func).sym_visibility === "private") return func;
    warnOfIgnoredAttributes(func);
    checkAlignmentPromises(func);
    checkHostPart(func, grids.length > 0);
    for (const grid of grids) checkUnrolledSize(grid);
    for (const { op } of grids) {
      if (op.attributes[SYNCHRONIZED]) continue;
      const touches = new GridTouches(op, indexFacts(func));
      checkGridBody(touches);
      checkBounds(touches);
      checkRoles(touches);
    }
    return func;
  },
});
