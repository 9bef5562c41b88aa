/**
 * ptxas works a descriptor or a coordinate out again in each iteration, where PTX does. In a kernel with tcgen05 MMAs,
 * a warp that only issues those or TMA loads has registers to spare for the parts that do not change. Other loops are
 * short of registers, and give up only the conditions of branches, which take none.
 */

import { FuncOp } from "../../dialects/func/index.ts";
import { CpAsyncOp, Tcgen05LdOp, Tcgen05MmaOp, TmaLoadOp } from "../../dialects/ptx/index.ts";
import { IfOp } from "../../dialects/scf/index.ts";
import {
  collect,
  findOp,
  i1,
  type OpDefinition,
  type Operation,
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { hoistLoopInvariants } from "../../rewrites/index.ts";

const holds = (root: Operation, ...definitions: readonly OpDefinition[]): boolean =>
  findOp(root, (op) => definitions.includes(op.definition)) !== undefined;

/** With the predicates that they are made of. */
function branchConditions(func: Operation): Set<Value> {
  const uses = UseIndex.of(func);
  const conditions = new Set<Value>(collect(func, IfOp).map(({ condition }) => condition));
  for (const condition of conditions) {
    for (const operand of uses.definingOp(condition)?.operands ?? [])
      if (operand.type === i1 || uses.constant(operand)) conditions.add(operand);
  }
  return conditions;
}

function hoistAddresses(func: Operation): Operation {
  const conditions = branchConditions(func);
  const known = new Map<Operation, boolean>();
  return hoistLoopInvariants(func, ({ results }, loop) => {
    const onlyIssues =
      known.get(loop) ?? (holds(loop, Tcgen05MmaOp, TmaLoadOp) && !holds(loop, Tcgen05LdOp, CpAsyncOp));
    known.set(loop, onlyIssues);
    return onlyIssues || conditions.has(results[0]);
  });
}

export const hoistMmaAddressesPass = definePass({
  name: "ptx-hoist-mma-addresses",
  summary:
    "In kernels with tcgen05 MMAs, moves what does not change out of the loops that only issue MMAs or TMA loads, and branch conditions out of all.",
  anchor: FuncOp,
  run: (func) => (holds(func, Tcgen05MmaOp) ? hoistAddresses(func) : func),
});
