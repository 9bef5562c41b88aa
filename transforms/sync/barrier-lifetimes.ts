/** The start and end of mbarriers' lives, and of the time in which the blocks of a cluster may reach each other. */

import { anchorIn, loopsAround, type Step, StepEdits, stepsOf } from "../../analysis/steps.ts";
import { MbarrierInvalidateOp } from "../../dialects/mbarrier/index.ts";
import { ClusterSyncOp } from "../../dialects/nvgpu/index.ts";
import { GridOp } from "../../dialects/tile/index.ts";
import { TmemReleaseOp } from "../../dialects/tmem/index.ts";
import {
  isEffectFree,
  type Location,
  type Operation,
  opError,
  Terminator,
  type Value,
} from "../../ir/index.ts";

function reachesPeers({ accesses, effects }: Step): boolean {
  return (
    accesses.some(({ remote }) => remote) || effects.some((effect) => "remote" in effect && effect.remote)
  );
}

function has(step: Step, kind: "cluster-arrive" | "cluster-wait"): boolean {
  return step.effects.some(
    (effect) => effect.kind === kind || (effect.kind === "barrier" && effect.scope === "cluster"),
  );
}

/** Whether all blocks arrive and wait among these steps. */
function holdClusterBarrier(steps: readonly Step[]): boolean {
  const arrival = steps.findIndex((step) => has(step, "cluster-arrive"));
  return arrival >= 0 && steps.slice(arrival).some((step) => has(step, "cluster-wait"));
}

/** Whether a cluster barrier stands after everything in the block that another block could notice. */
function endsInClusterBarrier(block: readonly Step[]): boolean {
  const isQuiet = (step: Step): boolean =>
    has(step, "cluster-arrive") ||
    has(step, "cluster-wait") ||
    TmemReleaseOp.is(step.op) ||
    isEffectFree(step.op);
  return holdClusterBarrier(block.slice(block.findLastIndex((step) => !isQuiet(step)) + 1));
}

/**
 * A barrier that is allocated in a loop is invalidated at the end of its block, so that the next iteration
 * can initialise it afresh. One that peers signal has a cluster barrier after its initialisation and before
 * its end, and no block exits while a peer can still reach it.
 */
export function delimitBarrierLifetimes(grid: Operation): Operation {
  const steps = stepsOf(grid);
  const clustered = (GridOp.view(grid).cluster ?? 1) > 1 && steps.some(reachesPeers);
  const users = new Map<Value, Step[]>();
  for (const step of steps) {
    for (const effect of step.effects) if (effect.kind === "init") users.set(effect.group, [step]);
    for (const operand of step.op.operands) users.get(operand)?.push(step);
  }
  const edits = new StepEdits();
  const addAtEnd = (block: readonly Step[], op: Operation): void => {
    const last = block.at(-1);
    if (last?.op.hasTrait(Terminator)) edits.insertBefore(last, op);
    else edits.append(block, op);
  };
  const added = new Set<Step>();
  const closed = new Set<readonly Step[]>();
  const close = (block: readonly Step[], location: Location): void => {
    if (!closed.has(block) && !endsInClusterBarrier(block))
      addAtEnd(block, ClusterSyncOp.build({}, location));
    closed.add(block);
  };

  const groups = [...users].map(([group, [alloc, ...uses]]) => {
    const firstRemote = clustered ? uses.find(reachesPeers) : undefined;
    return { group, alloc, uses, firstRemote };
  });
  // In the order of need, so that the barrier added for one group serves those allocated before it.
  for (const { alloc, firstRemote } of groups.toSorted(
    (a, b) => (a.firstRemote?.start ?? 0) - (b.firstRemote?.start ?? 0),
  )) {
    const anchor = firstRemote && anchorIn(alloc.siblings, firstRemote);
    if (!anchor) continue;
    if (alloc.role)
      throw opError(alloc.op, "makes barriers that other blocks signal, so it cannot stand inside a role");
    const between = alloc.siblings.slice(alloc.position + 1, anchor.position + 1);
    if (between.some((step) => added.has(step)) || holdClusterBarrier(between)) continue;
    // Directly after the run of allocs, where it also shows them to the block's own threads.
    const isSetup = (step: Step): boolean =>
      step.blocks.length === 0 &&
      step.accesses.length === 0 &&
      step.effects.every(({ kind }) => kind === "init");
    const place = between.find((step) => !isSetup(step)) ?? anchor;
    added.add(place);
    edits.insertBefore(place, ClusterSyncOp.build({ relaxed: true }, alloc.op.location));
  }
  for (const { group, alloc, uses, firstRemote } of groups) {
    if (loopsAround(alloc).length === 0 || uses.some(({ op }) => MbarrierInvalidateOp.is(op))) continue;
    if (firstRemote) close(alloc.siblings, alloc.op.location);
    addAtEnd(alloc.siblings, MbarrierInvalidateOp.build({ group }, alloc.op.location));
  }
  if (clustered) close(steps[0].blocks[0], grid.location);
  return edits.apply(steps[0]);
}
