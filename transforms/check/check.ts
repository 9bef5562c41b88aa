/** The rules of the tile language that no single op's verifier can see. They hold once calls are inlined. */

import { indexFacts } from "../../analysis/index-facts.ts";
import { GridTouches } from "../../analysis/touches.ts";
import { checkUnrolledSize } from "../../analysis/unrolled-size.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { gridsOf } from "../../dialects/tile/scope.ts";
import { definePass } from "../../pass-manager/index.ts";
import { SYNCHRONIZED } from "../sync/insert-syncs.ts";
import { warnOfIgnoredAttributes } from "./attributes.ts";
import { checkBounds } from "./bounds.ts";
import { checkGridBody, checkHostPart, checkStructured } from "./placement-of-ops.ts";
import { checkAlignmentPromises } from "./promises.ts";
import { checkRoles } from "./roles.ts";
import { checkThreadStores } from "./thread-stores.ts";
import { warnOfTraps } from "./traps.ts";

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
    for (const grid of grids) {
      const { op } = grid;
      checkStructured(op);
      if (op.attributes[SYNCHRONIZED]) continue;
      warnOfTraps(grid);
      const touches = new GridTouches(op, indexFacts(func));
      checkGridBody(touches);
      checkBounds(touches);
      checkRoles(touches);
      checkThreadStores(touches);
    }
    return func;
  },
});
