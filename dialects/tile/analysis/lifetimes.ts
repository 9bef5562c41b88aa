/** When each buffer of a grid holds something that matters, and which buffers can therefore share memory. */
import type { Value } from "../../../ir/index.ts";
import type { Access, BarrierSlot, Queue } from "../index.ts";
import { contains, loopsAround, mayRunAfter, type Step } from "./steps.ts";

/** Step numbers, inclusive. */
export interface Interval {
  readonly first: number;
  readonly last: number;
}

export interface Lifetime {
  /** Widened to whole groups of roles, since roles keep no pace with each other. */
  readonly span: Interval;
  /** Of a buffer that one role alone uses: its span in that role's own order. */
  readonly local?: { readonly role: Step; readonly span: Interval };
  /** Other blocks of the cluster reach it, at times that this block's order says nothing about. */
  readonly remote: boolean;
}

export function livesOverlap(a: Lifetime, b: Lifetime): boolean {
  const [x, y] = a.local && a.local.role === b.local?.role ? [a.local.span, b.local.span] : [a.span, b.span];
  return x.first <= y.last && y.first <= x.last;
}

/** The steps that are sure to run after `step`, in order. */
function* sureToFollow(step: Step): Generator<Step> {
  for (let at = step; at.parent; at = at.parent) {
    for (let position = at.position + 1; position < at.siblings.length; position++)
      yield at.siblings[position];
  }
}

function sameSlot(a: BarrierSlot, b: BarrierSlot): boolean {
  return a.group === b.group && a.index === b.index;
}

/** Finds the waits that end asynchronous accesses. */
class Completions {
  readonly #waits = new Map<Value, Step[]>();
  readonly #signallingCommits: { readonly step: Step; readonly queue: Queue; readonly group: Value }[] = [];

  constructor(steps: readonly Step[]) {
    for (const step of steps) {
      for (const effect of step.effects) {
        if (effect.kind === "wait") append(this.#waits, effect.barrier.group, step);
        if (effect.kind === "commit" && effect.barrier) {
          this.#signallingCommits.push({ step, queue: effect.queue, group: effect.barrier.group });
        }
      }
    }
  }

  /** Steps after all of which the access is over. None: it may last as long as the kernel. */
  of(step: Step, completion: NonNullable<Access["completion"]>): readonly Step[] {
    const queue = "queue" in completion ? completion.queue : undefined;
    const signalled = "barrier" in completion ? [completion.barrier] : [];
    let groups = step.effects.filter((effect) => effect.kind === "commit" && effect.queue === queue).length;
    for (const later of sureToFollow(step)) {
      for (const effect of later.effects) {
        if (effect.kind === "commit" && effect.queue === queue) {
          groups++;
          if (effect.barrier) signalled.push(effect.barrier);
        }
        if (effect.kind === "drain" && effect.queue === queue && effect.pending < groups) return [later];
        if (effect.kind === "wait" && signalled.some((slot) => sameSlot(slot, effect.barrier)))
          return [later];
      }
    }
    const commits = this.#signallingCommits.filter(
      (commit) => commit.queue === queue && mayRunAfter(commit.step, step),
    );
    const barriers = new Set([...signalled, ...commits].map(({ group }) => group));
    return [...barriers]
      .flatMap((group) => this.#waits.get(group) ?? [])
      .filter((wait) => mayRunAfter(wait, step));
  }
}

function append<K, V>(lists: Map<K, V[]>, key: K, item: V): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

function hull(steps: readonly Step[]): Interval {
  let [first, last] = [Infinity, -Infinity];
  for (const { start, end } of steps) [first, last] = [Math.min(first, start), Math.max(last, end)];
  return { first, last };
}

/**
 * The lifetime of the buffer that each of `allocs` defines. It runs from the first use, or with `fromAlloc`
 * from the alloc, to the last use or the wait that ends it.
 */
export function lifetimesOf(steps: readonly Step[], allocs: readonly Step[], fromAlloc: boolean): Lifetime[] {
  const users = new Map<Value, Step[]>(allocs.map(({ op }) => [op.results[0], []]));
  for (const step of steps) for (const operand of step.op.operands) users.get(operand)?.push(step);
  const completions = new Completions(steps);

  return allocs.map((alloc) => {
    const [buffer] = alloc.op.results;
    const uses = users.get(buffer) ?? [];
    const covered: Step[] = fromAlloc || uses.length === 0 ? [alloc] : [];
    let remote = false;
    for (const use of uses) {
      // What one iteration leaves in a buffer from outside the loop, the next may read.
      covered.push(use, ...loopsAround(use).filter((loop) => !contains(loop, alloc)));
      for (const access of use.accesses) {
        if (access.region.buffer !== buffer) continue;
        remote ||= access.remote === true;
        if (!access.completion) continue;
        const ends = completions.of(use, access.completion);
        if (ends.length === 0) covered.push(steps[0].blocks[0].at(-1) ?? use, ...loopsAround(use));
        for (const end of ends) {
          const outlasted = (loop: Step): boolean => !contains(loop, end) || end.start < use.start;
          covered.push(end, ...loopsAround(use).filter(outlasted));
        }
      }
    }
    const { role } = covered[0];
    const isLocal = role !== undefined && covered.every((step) => step.role === role);
    const span = hull(covered.flatMap((step) => step.role?.group ?? step));
    return { span, local: isLocal ? { role, span: hull(covered) } : undefined, remote };
  });
}
