/** Whether the user's barrier ops could order a step of one role before a step of another. */

import type { Index } from "../dialects/tile/index.ts";
import type { Value } from "../ir/index.ts";
import type { IndexFacts } from "./index-facts.ts";
import { contains, loopsAround, type Step } from "./steps.ts";

/** One end of a hand-over: on a group of mbarriers, or on a named barrier. */
interface Endpoint {
  readonly step: Step;
  readonly group?: Value;
  readonly id?: Index;
}

export class Handshakes {
  readonly #releases: Endpoint[] = [];
  readonly #acquires: Endpoint[] = [];

  /** For the roles of one group, among the steps of their grid. */
  constructor(
    group: readonly Step[],
    steps: readonly Step[],
    readonly facts: IndexFacts,
  ) {
    for (const step of group.flatMap((role) => steps.slice(role.start, role.end + 1))) {
      for (const { completion } of step.accesses) {
        if (completion && "barrier" in completion)
          this.#releases.push({ step, group: completion.barrier.group });
      }
      for (const effect of step.effects) {
        if (effect.kind === "wait") this.#acquires.push({ step, group: effect.barrier.group });
        if (effect.kind === "named" && effect.waits) this.#acquires.push({ step, id: effect.id });
        if (effect.kind === "named") this.#releases.push({ step, id: effect.id });
        if ((effect.kind === "arrive" || effect.kind === "commit") && effect.barrier) {
          this.#releases.push({ step, group: effect.barrier.group });
        }
      }
    }
  }

  /** Through any chain of roles. With `outerLoops`, the hand-over may span iterations of a loop around the group. */
  couldOrder(earlier: Step, later: Step, outerLoops: boolean): boolean {
    const follows = (second: Step, first: Step): boolean =>
      second.role === first.role &&
      (second.start >= first.start ||
        loopsAround(first).some((loop) => contains(loop, second) && (outerLoops || loop.role !== undefined)));
    const reached = new Set<Step>([earlier]);
    for (const from of reached) {
      if (from !== earlier && follows(later, from)) return true;
      for (const release of this.#releases) {
        if (!follows(release.step, from)) continue;
        for (const acquire of this.#acquires) {
          if (acquire.step.role !== from.role && this.#mayMeet(release, acquire)) reached.add(acquire.step);
        }
      }
    }
    return false;
  }

  #mayMeet(a: Endpoint, b: Endpoint): boolean {
    if (a.id === undefined || b.id === undefined) return a.group === b.group;
    const [x, y] = [this.facts.range(a.id), this.facts.range(b.id)];
    return x.min <= y.max && y.min <= x.max;
  }
}
