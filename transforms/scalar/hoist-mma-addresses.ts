/**
 * ptxas works a descriptor out again in each iteration, where PTX does. A warp that only issues tcgen05 MMAs has
 * registers to spare for the parts that do not change. Other loops are short of registers, and stay as they are.
 */

import { FuncOp } from "../../dialects/func/index.ts";
import { Tcgen05LdOp, Tcgen05MmaOp } from "../../dialects/ptx/index.ts";
import { findOp, type OpDefinition, type Operation } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { hoistLoopInvariants } from "../../rewrites/index.ts";

const holds = (root: Operation, definition: OpDefinition): boolean =>
  findOp(root, (op) => definition.is(op)) !== undefined;

const onlyIssues = (loop: Operation): boolean => holds(loop, Tcgen05MmaOp) && !holds(loop, Tcgen05LdOp);

export const hoistMmaAddressesPass = definePass({
  name: "ptx-hoist-mma-addresses",
  summary:
    "Moves what does not change out of the loops of warps that issue tcgen05 MMAs and read no results.",
  anchor: FuncOp,
  run: (func) =>
    holds(func, Tcgen05MmaOp) ? hoistLoopInvariants(func, (_, loop) => onlyIssues(loop)) : func,
});
