/**
 * ptxas works an address or a descriptor out again in each iteration, where PTX does. Two kinds of loop have registers
 * to spare for the parts that do not change: those that only issue tcgen05 MMAs or their TMA loads, and those that
 * stream through memory and carry little.
 */

import { heldRegisters, registerLimit, uniformValues } from "../../analysis/held-registers.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { CpAsyncOp, LdOp, Tcgen05LdOp, Tcgen05MmaOp, TmaLoadOp } from "../../dialects/ptx/index.ts";
import { ForOp, IfOp } from "../../dialects/scf/index.ts";
import {
  collect,
  findOp,
  i1,
  LoopLike,
  type OpDefinition,
  type Operation,
  UseIndex,
  type Value,
  type ViewOf,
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

/** Other loops of such a kernel give up only the conditions of branches, which take no register. */
function hoistFromIssuingLoops(func: Operation): Operation {
  const conditions = branchConditions(func);
  const known = new Map<Operation, boolean>();
  return hoistLoopInvariants(func, ({ results }, loop) => {
    const onlyIssues =
      known.get(loop) ?? (holds(loop, Tcgen05MmaOp, TmaLoadOp) && !holds(loop, Tcgen05LdOp, CpAsyncOp));
    known.set(loop, onlyIssues);
    return onlyIssues || conditions.has(results[0]);
  });
}

/** A loop that holds more has tiles in registers, and ptxas spills those rather than work an address out again. */
const MOST_HELD_REGISTERS = 32;
/** For the work of one iteration. */
const WORKING_REGISTERS = 24;

/** Whether an innermost loop loads ahead, and its threads work out addresses of their own. */
function streamsByThreads({ op, body }: ViewOf<typeof ForOp>): boolean {
  const loads = holds(op, CpAsyncOp) || (holds(op, TmaLoadOp) && holds(op, LdOp));
  return loads && !findOp(body, (inner) => inner.hasTrait(LoopLike));
}

function hoistFromStreamingLoops(func: Operation): Operation {
  let loops = collect(func, ForOp).filter(streamsByThreads);
  while (loops.length > 0) {
    const chosen = new Set(loops.map(({ op }) => op));
    const hoisted = hoistLoopInvariants(func, (_, loop) => chosen.has(loop));
    const [uses, uniform] = [UseIndex.of(hoisted), uniformValues(hoisted)];
    loops = loops.filter(({ body }) => {
      const [loop] = uses.ancestors(body.arguments[0]);
      const room = Math.min(MOST_HELD_REGISTERS, (registerLimit(loop, uses) ?? 0) - WORKING_REGISTERS);
      return heldRegisters(loop, uniform) <= room;
    });
    if (loops.length === chosen.size) return hoisted;
  }
  return func;
}

export const hoistAddressesPass = definePass({
  name: "ptx-hoist-addresses",
  summary:
    "Moves what does not change out of the loops that load ahead or issue tcgen05 MMAs, where registers allow.",
  anchor: FuncOp,
  run: (func) => (holds(func, Tcgen05MmaOp) ? hoistFromIssuingLoops(func) : hoistFromStreamingLoops(func)),
});
