/**
 * Inserts the fences that barriers alone do not provide. Each kind is one bit of state: some steps raise it,
 * a fence lowers it, and some steps must not be reached while it is up.
 */

import { isLoop, mayRunAfter, type Step, type StepEdits } from "../../analysis/steps.ts";
import { type GridTouches, type Touch, touchesConflict } from "../../analysis/touches.ts";
import { FenceProxyOp, WgmmaWaitOp } from "../../dialects/nvgpu/index.ts";
import { Tcgen05FenceOp } from "../../dialects/tcgen05/index.ts";
import type { Fence, SyncEffect } from "../../interfaces/synchronization.ts";
import { type Location, NOTHING, type Operation, type Value } from "../../ir/index.ts";

interface FenceRule {
  readonly fence: Fence;
  raises(step: Step): boolean;
  needs(step: Step): boolean;
  /** Whether a step that is no fence has the effect of one. */
  implies?(step: Step): boolean;
  /** Whether a step waits for so long that a fence just ahead of it costs nothing. */
  hides?(step: Step): boolean;
  build(location: Location): Operation;
}

/** What a loop does to the bit, once the fences inside it are settled. */
interface LoopSummary {
  readonly needs: boolean;
  readonly raises: boolean;
}

/** `inherited`: no fence has been passed since the start of the innermost loop's body. */
interface State {
  readonly raised: boolean;
  readonly inherited: boolean;
}

function planFences(body: readonly Step[], rule: FenceRule): Set<Step> {
  const fences = new Set<Step>();
  const loops = new Map<Step, LoopSummary>();

  function summarize(loop: Step): LoopSummary {
    let summary = loops.get(loop);
    if (!summary) {
      const steps = loop.blocks.flat();
      const { raised } = walk(steps, { raised: false, inherited: false });
      walk(steps, { raised, inherited: false });
      let needs = false;
      const exits = loop.blocks.map((_, i) =>
        walk(loop.blocks.slice(0, i + 1).flat(), { raised: false, inherited: true }, () => {
          needs = true;
        }),
      );
      summary = { needs, raises: exits.some((state) => state.raised) };
      loops.set(loop, summary);
    }
    return summary;
  }

  function walk(block: readonly Step[], entry: State, onInheritedNeed?: () => void): State {
    let { raised, inherited } = entry;
    let cover: Step | undefined;
    for (const step of block) {
      if (step.blocks.length > 0 || rule.raises(step)) cover = undefined;
      else if (rule.hides?.(step)) cover = step;
      if (step.group && step.group[0] !== step) continue;
      if (step.blocks.length > 0 && !isLoop(step)) {
        // Other paths, or other warps, go round the step, so it lowers nothing.
        const blocks = step.group?.flatMap((role) => role.blocks) ?? step.blocks;
        const before = { raised, inherited };
        for (const nested of blocks) raised = walk(nested, before, onInheritedNeed).raised || raised;
        continue;
      }
      const loop = step.blocks.length > 0 ? summarize(step) : undefined;
      const needs = loop ? loop.needs : rule.needs(step);
      if (needs && raised) fences.add(cover ?? step);
      if (
        (needs && raised) ||
        fences.has(step) ||
        rule.implies?.(step) ||
        step.effects.some((effect) => effect.kind === "fence" && effect.fence === rule.fence)
      ) {
        [raised, inherited] = [false, false];
      }
      if (needs && inherited) onInheritedNeed?.();
      raised ||= loop ? loop.raises : rule.raises(step);
    }
    return { raised, inherited };
  }

  walk(body, { raised: false, inherited: false });
  return fences;
}

function releases(effect: SyncEffect): boolean {
  const { kind } = effect;
  return kind === "barrier"
    ? !effect.relaxed
    : kind === "arrive" || kind === "named" || kind === "cluster-arrive";
}

function acquires(effect: SyncEffect): boolean {
  const { kind } = effect;
  return (
    kind === "barrier" || kind === "wait" || kind === "cluster-wait" || (kind === "named" && effect.waits)
  );
}

/** Each thread fences its own ordinary accesses, before the barrier that hands the memory to TMA or a tensor core. */
function proxyRule(
  space: "shared" | "global",
  touches: GridTouches,
  all: readonly Touch[],
): FenceRule | undefined {
  const inSpace = all.filter(({ footprint }) => footprint.space === space);
  const asynchronous = touches.lastOfEach(
    inSpace.filter(({ access, completed }) => access?.proxy === "async" && !completed),
  );
  const isHandedOver = ({ step, kind, footprint }: Touch): boolean =>
    asynchronous.some(
      (later) =>
        touchesConflict(kind, later.kind) &&
        touches.footprints.shareMemory(footprint, later.footprint) &&
        mayRunAfter(later.step, step),
    );
  // A global read is over once its value has come; a shared one may still be queued behind the arrival.
  const ordinary = inSpace.filter(
    ({ access, inFlight, kind }) => !access?.proxy && !inFlight && (space === "shared" || kind !== "read"),
  );
  const raising = new Set(ordinary.filter(isHandedOver).map(({ step }) => step));
  if (raising.size === 0) return undefined;
  return {
    fence: `proxy-${space}`,
    raises: (step) => raising.has(step),
    needs: (step) => step.effects.some(releases),
    hides: (step) => WgmmaWaitOp.is(step.op),
    build: (location) => FenceProxyOp.build({ space }, location),
  };
}

/** A role that signals its `cp.async` copies on a barrier never sees them land, so those who wait there must fence. */
function landedCopyRule(touches: GridTouches, all: readonly Touch[]): FenceRule | undefined {
  const asynchronous = all.filter(
    ({ access, footprint }) => access?.proxy === "async" && footprint.space === "shared",
  );
  const signalled = new Set<Value>();
  for (const { step, access, footprint } of all) {
    const isCopy =
      access?.kind === "write" && access.completion && !access.proxy && footprint.space === "shared";
    if (!isCopy || !asynchronous.some((other) => touches.footprints.shareMemory(footprint, other.footprint)))
      continue;
    const signals = touches.steps.flatMap((later) =>
      later.effects.flatMap((effect) =>
        effect.kind === "commit" && effect.queue === "cp.async" && effect.barrier && later.start > step.start
          ? [effect.barrier.group]
          : [],
      ),
    );
    for (const group of signals) signalled.add(group);
  }
  if (signalled.size === 0) return undefined;
  const users = new Set(asynchronous.flatMap(({ step, completed }) => (completed ? [] : [step])));
  return {
    fence: "proxy-shared",
    raises: ({ effects }) =>
      effects.some((effect) => effect.kind === "wait" && signalled.has(effect.barrier.group)),
    needs: (step) => users.has(step),
    build: (location) => FenceProxyOp.build({ space: "shared" }, location),
  };
}

function tmemRules(all: readonly Touch[]): readonly FenceRule[] {
  const inTmem = all.filter(({ footprint }) => footprint.space === "tmem");
  if (inTmem.length === 0) return NOTHING;
  const users = new Set(inTmem.map(({ step }) => step));
  const synchronous = new Set(inTmem.filter(({ inFlight }) => !inFlight).map(({ step }) => step));
  const before = {
    fence: "tcgen05-before",
    needs: (step: Step) => step.effects.some(releases),
    build: (location: Location) => Tcgen05FenceOp.build({ side: "before" }, location),
  } as const;
  return [
    { ...before, raises: (step) => synchronous.has(step) },
    {
      ...before,
      raises: (step) => users.has(step) && !synchronous.has(step),
      // Only for the MMAs and copies: the other threads' loads and stores are not the issuing thread's to fence.
      implies: ({ effects }) =>
        effects.some((effect) => effect.kind === "commit" && effect.queue === "tcgen05"),
    },
    {
      fence: "tcgen05-after",
      raises: (step) => step.effects.some(acquires),
      needs: (step) => users.has(step),
      build: (location) => Tcgen05FenceOp.build({ side: "after" }, location),
    },
  ];
}

/** Expects the barriers to be in place. */
export function addFences(touches: GridTouches, edits: StepEdits): void {
  const [grid] = touches.steps;
  const all = touches.within(grid);
  const placed = new Set<string>();
  for (const rule of [
    proxyRule("shared", touches, all),
    proxyRule("global", touches, all),
    landedCopyRule(touches, all),
    ...tmemRules(all),
  ]) {
    if (!rule) continue;
    for (const step of planFences(grid.blocks[0], rule)) {
      const key = `${rule.fence} ${step.start}`;
      if (!placed.has(key)) edits.insertBefore(step, rule.build(step.op.location));
      placed.add(key);
    }
  }
}
