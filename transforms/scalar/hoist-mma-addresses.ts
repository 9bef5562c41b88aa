/**
 * ptxas works a descriptor or a coordinate out again in each iteration, where PTX does. In a kernel with tcgen05 MMAs,
 * a warp that only issues those or TMA loads has registers to spare for the parts that do not change. Other loops are
 * short of registers, and stay as they are.
 */

import { FuncOp } from "../../dialects/func/index.ts";
import { CpAsyncOp, Tcgen05LdOp, Tcgen05MmaOp, TmaLoadOp } from "../../dialects/ptx/index.ts";
import { findOp, type OpDefinition, type Operation } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { hoistLoopInvariants } from "../../rewrites/index.ts";

const holds = (root: Operation, ...definitions: readonly OpDefinition[]): boolean =>
  findOp(root, (op) => definitions.includes(op.definition)) !== undefined;

function hoistAddresses(func: Operation): Operation {
  const known = new Map<Operation, boolean>();
  return hoistLoopInvariants(func, (_, loop) => {
    const onlyIssues =
      known.get(loop) ?? (holds(loop, Tcgen05MmaOp, TmaLoadOp) && !holds(loop, Tcgen05LdOp, CpAsyncOp));
    known.set(loop, onlyIssues);
    return onlyIssues;
  });
}

export const hoistMmaAddressesPass = definePass({
  name: "ptx-hoist-mma-addresses",
  summary:
    "Moves what does not change out of the loops of warps that only issue tcgen05 MMAs, or their TMA loads.",
  anchor: FuncOp,
  run: (func) => (holds(func, Tcgen05MmaOp) ? hoistAddresses(func) : func),
});
