/**
 * Finds where barriers must stand so that the ops of each role behave as if run in order.
 *
 * A block is walked with the touches that no barrier has covered yet. A barrier goes before the first step
 * that conflicts with one of them, which is as late as possible, so it covers the most. Each branch or loop
 * is settled on its own first, and then acts as one step through its summary; so a conflict with code
 * before a loop is paid for once, outside it. A loop's body is walked a second time, starting from what
 * its earlier iterations leave behind.
 */

import { ancestorsOf, isLoop, leastTrips, loopsAround, type Step, StepEdits } from "../../analysis/steps.ts";
import type { GridTouches, Touch } from "../../analysis/touches.ts";
import { WgmmaWaitOp } from "../../dialects/nvgpu/index.ts";
import { IfOp, IndexSwitchOp } from "../../dialects/scf/index.ts";
import { FillOp, SyncOp } from "../../dialects/tile/index.ts";
import { warpsOf } from "../../dialects/tile/scope.ts";
import { emitWarning } from "../../ir/diagnostics.ts";
import { isEffectFree, NOTHING, type Operation, opError } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { combinerOf, Hazards, narrower, Reach, wider } from "./hazards.ts";
import { liftBarriersOutOfBranches } from "./split-branches.ts";
import {
  elementsAcrossThreads,
  isChosen,
  nameSameElement,
  runsInOneThread,
  threadsMeet,
} from "./thread-privacy.ts";

/** On a loop: its iterations, like the points of a grid, meet in global memory only through atomics. */
const INDEPENDENT_ITERATIONS = "tile.independent";
/** Longer lists of touches give up their indices, which keeps the walk linear. */
const MAX_PRECISE_TOUCHES = 128;

/** A touch, and the widest barrier that every path puts between it and the point in question. */
interface Entry {
  readonly touch: Touch;
  readonly covered: Reach;
}

interface Summary {
  /** The touches that the start reaches without a full barrier. */
  readonly exposed: readonly Entry[];
  /** The touches that reach the end without one. */
  readonly pending: readonly Entry[];
  /** The widest barrier on every path from start to end. */
  readonly passes: Reach;
}

/** What a conflict calls for. Threads that have parted ways meet at a barrier only if their branch is split there. */
type Remedy = "barrier" | "split" | "refuse" | "none";

const EMPTY: Summary = { exposed: NOTHING, pending: NOTHING, passes: Reach.NONE };

function uncovered(touches: readonly Touch[]): Entry[] {
  return touches.map((touch) => ({ touch, covered: Reach.NONE }));
}

function behind(entries: readonly Entry[], reach: Reach): readonly Entry[] {
  if (reach === Reach.NONE) return entries;
  return reach === Reach.ROLE
    ? NOTHING
    : entries.map(({ touch, covered }) => ({ touch, covered: wider(covered, reach) }));
}

function joined(a: readonly Entry[], b: readonly Entry[]): readonly Entry[] {
  if (a.length === 0 || b.length === 0) return a.length === 0 ? b : a;
  const all = [...a, ...b];
  // Only when the length doubles, since a list of different buffers stays long.
  if (all.length <= MAX_PRECISE_TOUCHES || Math.clz32(all.length - 1) === Math.clz32(a.length - 1))
    return all;
  const merged = new Map<string, Entry>();
  for (const { touch, covered } of all) {
    const { step, footprint, kind, leader, publishes } = touch;
    // Between roles, the order of the user's barriers is judged for each step. A patch gets barriers of its own.
    const key = [
      footprint.buffer.id,
      kind,
      combinerOf(touch),
      leader,
      publishes,
      covered,
      (step.role ?? patchAround(step)) && step.start,
    ].join();
    merged.set(key, { touch: { ...touch, footprint: { ...footprint, spans: undefined } }, covered });
  }
  return [...merged.values()];
}

/** The branch around a step, if it only patches a buffer, as for a masked tail. Such a branch is seldom taken. */
function patchAround({ parent }: Step): Step | undefined {
  const isPatching = ({ op }: Step): boolean => FillOp.is(op) || WgmmaWaitOp.is(op) || isEffectFree(op);
  const isOneSided = parent && IfOp.is(parent.op) && parent.blocks.length === 1;
  return isOneSided && loopsAround(parent).length > 0 && parent.blocks[0].every(isPatching)
    ? parent
    : undefined;
}

class BarrierPlanner {
  readonly #warned = new Set<Step>();
  readonly barriers = new Map<Step, Reach>();
  readonly #hazards: Hazards;
  readonly #summaries = new Map<Step, Summary>();

  constructor(readonly touches: GridTouches) {
    this.#hazards = new Hazards(touches);
  }

  walk(block: readonly Step[], carried: readonly Entry[], remedy: Remedy): Summary {
    let [exposed, pending, passes] = [EMPTY.exposed, carried, EMPTY.passes];
    const pass = (reach: Reach): void => {
      pending = behind(pending, reach);
      passes = wider(passes, reach);
    };
    for (const step of block) {
      if (step.group && step.group[0] !== step) continue;
      const summary = step.group ? this.#groupSummary(step.group) : this.#summary(step, remedy);
      if (summary === EMPTY) continue;
      pass(this.barriers.get(step) ?? Reach.NONE);
      // A role's conflicts with its own earlier runs are for its own barrier, unless the block needs one anyway.
      const isOwn = (earlier: Touch, later: Touch): boolean =>
        step.group !== undefined && earlier.step.role === later.step.role;
      const needed = remedy === "none" ? Reach.NONE : this.#needed(pending, summary.exposed, remedy, isOwn);
      if (needed !== Reach.NONE) this.barriers.set(step, needed);
      pass(needed);
      for (const role of step.group ?? NOTHING) this.#walkRole(role, pending);
      exposed = joined(exposed, behind(summary.exposed, passes));
      pass(summary.passes);
      if (step.effects.some((effect) => effect.kind === "barrier" && effect.relaxed)) {
        pending = pending.filter(({ touch }) => !touch.step.effects.some(({ kind }) => kind === "init"));
      }
      pending = joined(pending, summary.pending);
    }
    return { exposed, pending, passes };
  }

  /** The same indices are taken for a thread's own element, unless there are too few elements to go round, or threads are seen to meet. */
  #refuseUnlessOwnElement(earlier: Touch, later: Touch): void {
    // Where threads go at their own pace, atomics take effect in any order.
    if (earlier.kind === "atomic" && later.kind === "atomic") return;
    const { touches } = this;
    const problem =
      "may conflict with another thread's access, in a loop that only some threads run, where no barrier can " +
      "stand; end the loop between the two, or order them with a named barrier";
    const notes = [{ location: earlier.step.op.location, message: "the other access is here" }];
    if (!nameSameElement(earlier, later) || threadsMeet(earlier, later, touches))
      throw opError(later.step.op, problem, notes);

    const elements = Math.min(...[earlier, later].map((touch) => elementsAcrossThreads(touch, touches)));
    const warps = warpsOf(ancestorsOf(later.step).map(({ op }) => op))?.count ?? 1;
    if (elements >= warps * limits.warpSize) return;
    // A branch may leave each element to one thread, as `lane == 0` does with an element for each warp.
    if (!isChosen(earlier, touches) || !isChosen(later, touches))
      throw opError(later.step.op, problem, notes);
    if (elements > 1 || this.#warned.has(later.step)) return;
    this.#warned.add(later.step);
    emitWarning(
      later.step.op.location,
      "every thread that gets here uses the same element, with no barrier; that is a race unless only one does",
      notes,
    );
  }

  /** Puts a barrier into the patch that holds one of two steps, where only the iterations that take it pay. */
  #settlesInPatch(earlier: Step, later: Step, required: Reach): boolean {
    const uniformPatch = (step: Step): Step | undefined => {
      const isUniform = (): boolean =>
        !step.perThread && !ancestorsOf(step).some((outer) => this.touches.divergence.divergent.has(outer));
      const patch = earlier.role === later.role ? patchAround(step) : undefined;
      return patch && isUniform() ? patch : undefined;
    };
    const place = uniformPatch(later) ? later : uniformPatch(earlier)?.blocks[0].at(-1);
    if (place) this.barriers.set(place, wider(this.barriers.get(place) ?? Reach.NONE, required));
    return place !== undefined;
  }

  #needed(
    pending: readonly Entry[],
    exposed: readonly Entry[],
    remedy: Remedy,
    isOwn: (earlier: Touch, later: Touch) => boolean,
  ): Reach {
    let needed: Reach = Reach.NONE;
    for (const { touch: later, covered: ahead } of exposed) {
      for (const { touch: earlier, covered } of pending) {
        if (isOwn(earlier, later)) continue;
        const required = this.#hazards.requiredBetween(earlier, later);
        if (required <= wider(covered, ahead)) continue;
        if (remedy === "barrier" && this.#settlesInPatch(earlier.step, later.step, required)) continue;
        if (remedy === "refuse") this.#refuseUnlessOwnElement(earlier, later);
        else if (required === Reach.ROLE) return required;
        else needed = wider(needed, required);
      }
    }
    return needed;
  }

  #summary(step: Step, remedy: Remedy): Summary {
    if (step.blocks.length === 0 && step.effects.length === 0 && this.touches.of(step).length === 0)
      return EMPTY;
    let summary = this.#summaries.get(step);
    if (!summary) {
      summary = step.blocks.length === 0 ? this.#opSummary(step) : this.#regionSummary(step, remedy);
      this.#summaries.set(step, summary);
    }
    return summary;
  }

  #opSummary(step: Step): Summary {
    const touches = this.touches.of(step);
    return {
      exposed: uncovered(touches.filter((touch) => !touch.completed)),
      pending: uncovered(touches.filter((touch) => !touch.inFlight)),
      passes: this.#hazards.providedBy(step),
    };
  }

  #remedyWithin(step: Step, outer: Remedy): Remedy {
    if (outer === "none" || (step.perThread === step && this.#hasUserBarriers(step))) return "none";
    if (outer === "refuse" || (outer === "barrier" && !this.touches.divergence.divergent.has(step)))
      return outer;
    return IfOp.is(step.op) ? "split" : "refuse";
  }

  #regionSummary(step: Step, outer: Remedy): Summary {
    const divergent = this.touches.divergence.divergent.has(step);
    const remedy = this.#remedyWithin(step, outer);
    const remedyIn = (block: readonly Step[]): Remedy =>
      runsInOneThread(step, block, this.touches) ? "none" : remedy;
    if (isLoop(step)) {
      const body = this.#loopSummary(step, remedyIn(step.blocks[0]));
      return !divergent && leastTrips(step, this.touches.facts) > 0 ? body : { ...body, passes: Reach.NONE };
    }
    const branches = step.blocks.map((block) => this.walk(block, NOTHING, remedyIn(block)));
    // Threads take both sides of such a branch, and the else side comes second.
    if (divergent && IfOp.is(step.op) && branches.length === 2 && remedy !== "none") {
      const needed = this.#needed(branches[0].pending, branches[1].exposed, remedy, () => false);
      if (needed !== Reach.NONE) this.barriers.set(step.blocks[1][0], needed);
    }
    const oneRuns = step.perThread === step || IndexSwitchOp.is(step.op) || IfOp.match(step.op)?.elseBlock;
    return {
      exposed: branches.map(({ exposed }) => exposed).reduce(joined),
      pending: branches.map(({ pending }) => pending).reduce(joined),
      passes: oneRuns && !divergent ? branches.map(({ passes }) => passes).reduce(narrower) : Reach.NONE,
    };
  }

  /** Threads that synchronise by hand are left to it: another barrier among theirs could deadlock. */
  #hasUserBarriers({ start, end }: Step): boolean {
    return this.touches.steps
      .slice(start, end + 1)
      .some(({ effects }) => effects.some(({ kind }) => kind === "named" || kind === "wait"));
  }

  #loopSummary(loop: Step, remedy: Remedy): Summary {
    const body = loop.blocks.flat();
    const first = this.walk(body, NOTHING, remedy);
    const recurrence = this.touches.recurrenceOf(loop);
    const independent = loop.op.attributes[INDEPENDENT_ITERATIONS] !== undefined;
    const left = first.pending.filter(({ touch }) => !independent || touch.footprint.space !== "global");
    const ago = (entries: readonly Entry[], least: number, most: number): Entry[] =>
      entries.map(({ touch, covered }) => ({
        touch: {
          ...touch,
          footprint: this.touches.footprints.earlier(touch.footprint, recurrence, least, most),
        },
        covered,
      }));
    if (left.length > 0)
      this.walk(body, [...ago(left, 1, 1), ...ago(behind(left, first.passes), 2, Infinity)], remedy);
    const settled = this.walk(body, NOTHING, remedy);
    // A loop with a leading region, as `scf.while` has, ends after that one.
    if (loop.blocks.length === 1) return settled;
    return {
      ...settled,
      pending: joined(settled.pending, this.walk(loop.blocks[0], NOTHING, remedy).pending),
    };
  }

  /** To the code around it, a group is all that its roles touch: their own barriers leave the other warps out. */
  #groupSummary(group: readonly Step[]): Summary {
    const touches = group.flatMap((role) => this.touches.within(role));
    // Work that the block began, and that only a role saw end.
    const awaited = touches.some(({ kind }) => kind === "wait")
      ? this.touches.steps.flatMap((step) => (step.role ? NOTHING : this.touches.of(step)))
      : NOTHING;
    const adopted = awaited
      .filter(({ inFlight, step }) => inFlight && step.start < group[0].start)
      .map((touch) => ({ ...touch, leader: false }));
    return {
      exposed: uncovered(touches.filter((touch) => !touch.completed)),
      pending: uncovered([...touches, ...adopted]),
      passes: Reach.NONE,
    };
  }

  /** `outside` holds the role's touches only if a loop has brought them round to it again. */
  #walkRole(role: Step, outside: readonly Entry[]): void {
    const [body] = role.blocks;
    const once = this.#summaries.get(role) ?? this.walk(body, NOTHING, "barrier");
    this.#summaries.set(role, once);
    const left = new Set(once.pending.map(({ touch }) => touch.step));
    const own = outside.filter(
      ({ touch }) => touch.step.role === role && !touch.inFlight && left.has(touch.step),
    );
    if (own.length > 0) this.walk(body, own, "barrier");
  }
}

export function insertBarriers(touches: GridTouches): Operation {
  const planner = new BarrierPlanner(touches);
  const [grid] = touches.steps;
  planner.walk(grid.blocks[0], NOTHING, "barrier");
  const edits = new StepEdits();
  for (const [step, reach] of planner.barriers) {
    const per = reach === Reach.WARP ? "warp" : reach === Reach.WARPGROUP ? "warpgroup" : undefined;
    edits.insertBefore(step, SyncOp.build({ per }, step.op.location));
  }
  const { varying, divergent } = touches.divergence;
  return divergent.size === 0 ? edits.apply(grid) : liftBarriersOutOfBranches(edits.apply(grid), varying);
}
