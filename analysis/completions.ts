/** Which waits end an asynchronous access. */

import type { Access } from "../interfaces/memory-accesses.ts";
import type { BarrierSlot, Queue } from "../interfaces/synchronization.ts";
import type { Value } from "../ir/index.ts";
import { areSideBySide, contains, loopsAround, mayRunAfter, type Step } from "./steps.ts";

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

export class Completions {
  readonly #waits = new Map<Value, Step[]>();
  readonly #drains = new Map<Queue, Step[]>();
  readonly #signallingCommits: { readonly step: Step; readonly queue: Queue; readonly group: Value }[] = [];

  constructor(steps: readonly Step[]) {
    for (const step of steps) {
      for (const effect of step.effects) {
        if (effect.kind === "wait") append(this.#waits, effect.barrier.group, step);
        if (effect.kind === "drain") append(this.#drains, effect.queue, step);
        if (effect.kind === "commit" && effect.barrier) {
          this.#signallingCommits.push({ step, queue: effect.queue, group: effect.barrier.group });
        }
      }
    }
  }

  /** The drains that a step's work on a queue may still be in flight at. */
  drainsOf(step: Step, queue: Queue, kind: Access["kind"]): readonly Step[] {
    const drains = this.#drains.get(queue);
    if (!drains) return [];
    const [last] = this.of(step, { queue }, kind);
    const outlasted = loopsAround(step).findLast((loop) => !last || !contains(loop, last));
    const [from, to] = [(outlasted ?? step).start, last?.start ?? Infinity];
    return drains
      .slice(countBefore(drains, from), countBefore(drains, to + 1))
      .filter((drain) => !areSideBySide(drain, step));
  }

  /** Steps after all of which the access is over. None: it may last as long as the kernel. */
  of(
    step: Step,
    completion: NonNullable<Access["completion"]>,
    kind: Access["kind"] = "read",
  ): readonly Step[] {
    const queue = "queue" in completion ? completion.queue : undefined;
    const signalled = "barrier" in completion ? [completion.barrier] : [];
    let groups = step.effects.filter((effect) => effect.kind === "commit" && effect.queue === queue).length;
    for (const later of sureToFollow(step)) {
      for (const effect of later.effects) {
        if (effect.kind === "commit" && effect.queue === queue) {
          groups++;
          if (effect.barrier) signalled.push(effect.barrier);
        }
        const drains = effect.kind === "drain" && effect.queue === queue && effect.pending < groups;
        if (drains && (kind === "read" || !effect.readsOnly)) return [later];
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

/** How many of some steps, which are in order, come before a number. */
function countBefore(steps: readonly Step[], number: number): number {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (steps[middle].start < number) low = middle + 1;
    else high = middle;
  }
  return low;
}

function append<K, V>(lists: Map<K, V[]>, key: K, item: V): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
