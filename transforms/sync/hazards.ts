/** How wide a barrier must stand between two touches. */

import { Handshakes } from "../../analysis/handshakes.ts";
import { areSideBySide, mayRunAfter, type Step } from "../../analysis/steps.ts";
import { type GridTouches, type Touch, touchesConflict } from "../../analysis/touches.ts";
import { GridOp, RoleOp } from "../../dialects/tile/index.ts";
import { limits } from "../../targets/index.ts";
import { keepsToOwnLane, staysInOneThread, staysInOneWarp } from "./thread-privacy.ts";

/** The threads that a barrier brings together. ROLE is the whole block outside any role. */
export const Reach = { NONE: 0, WARP: 1, WARPGROUP: 2, ROLE: 3 } as const;
export type Reach = (typeof Reach)[keyof typeof Reach];

export function wider(a: Reach, b: Reach): Reach {
  return a > b ? a : b;
}

export function narrower(a: Reach, b: Reach): Reach {
  return a < b ? a : b;
}

export const combinerOf = ({ access }: Touch): string | false => access?.combiner ?? "add";

/** Two atomics never race, but unless they commute, the result tells which came first. */
function mustKeepOrder(earlier: Touch, later: Touch): boolean {
  if (earlier.kind !== "atomic" || later.kind !== "atomic") return touchesConflict(earlier.kind, later.kind);
  return !combinerOf(earlier) || combinerOf(earlier) !== combinerOf(later);
}

export class Hazards {
  readonly #handshakes = new Map<readonly Step[], Handshakes>();
  #writes: readonly Touch[] | undefined;

  constructor(readonly touches: GridTouches) {}

  /** How many warps run a step. */
  warpsAt(step: Step): number {
    const role = RoleOp.match(step.role?.op);
    return role ? role.endWarp - role.firstWarp : GridOp.view(this.touches.grid).warps;
  }

  /** The reach of a barrier for each `unit` of the warps that run a step. */
  reachOf(unit: "thread" | "warp" | "warpgroup" | "role" | "cluster", step: Step): Reach {
    if (unit === "thread") return Reach.NONE;
    if (unit === "warp") return this.warpsAt(step) > 1 ? Reach.WARP : Reach.ROLE;
    return unit === "warpgroup" && this.warpsAt(step) > limits.warpsPerWarpgroup
      ? Reach.WARPGROUP
      : Reach.ROLE;
  }

  /** The reach of the barrier that a step is, if any. */
  providedBy(step: Step): Reach {
    let reach: Reach = Reach.NONE;
    for (const effect of step.effects) {
      if (effect.kind === "barrier" && !effect.relaxed)
        reach = wider(reach, this.reachOf(effect.scope, step));
      if (effect.kind !== "named" || !effect.waits) continue;
      const oneId = typeof effect.id === "number" || !this.touches.divergence.varying.has(effect.id);
      const threads = this.touches.facts.range(effect.threads).min;
      if (oneId && threads >= this.warpsAt(step) * limits.warpSize) reach = Reach.ROLE;
    }
    return reach;
  }

  requiredBetween(earlier: Touch, later: Touch): Reach {
    if (areSideBySide(earlier.step, later.step)) return this.#acrossIterations(earlier, later);
    const sameRole = earlier.step.role === later.step.role;
    if (sameRole && earlier.leader && later.leader) return Reach.NONE;
    if (mustKeepOrder(earlier, later) && this.#meet(earlier, later)) {
      const isWarpgroup = sameRole && this.warpsAt(later.step) === limits.warpsPerWarpgroup;
      if (isWarpgroup && keepsToOwnLane(earlier) && keepsToOwnLane(later)) return Reach.NONE;
      if (!sameRole || !staysInOneWarp(earlier, later, this.touches.footprints)) return Reach.ROLE;
      // Two stores are lowered alike. A load and a store may deal a warp's elements to its lanes differently.
      const alike = earlier.kind === later.kind && earlier.footprint.space !== "tmem";
      return alike ? Reach.NONE : this.reachOf("warp", later.step);
    }
    if (earlier.kind === "signal" || later.kind !== "signal") return Reach.NONE;
    if (sameRole && this.#gathersRole(later.step)) return Reach.NONE;
    // A signal lets other roles advance any barrier, so no thread may still be at an earlier wait.
    if (earlier.kind !== "wait" && !(later.publishes && this.#isWorthPublishing(earlier))) return Reach.NONE;
    return sameRole && later.publishes ? this.reachOf(later.publishes, later.step) : Reach.ROLE;
  }

  /** The lanes of a warp meet at the `elect.sync` that chooses which of them commits MMAs. */
  #gathersRole(step: Step): boolean {
    const commitsMmas = step.effects.some((effect) => effect.kind === "commit" && effect.queue === "tcgen05");
    return commitsMmas && !step.perThread && this.warpsAt(step) === 1;
  }

  /** Nobody waits for the end of a read that no write can follow. */
  #isWorthPublishing({ kind, footprint, step }: Touch): boolean {
    if (footprint.space === "barrier") return false;
    if (kind !== "read") return true;
    const { touches } = this;
    this.#writes ??= touches.lastOfEach(
      touches.within(touches.steps[0]).filter((touch) => touch.access && touchesConflict("read", touch.kind)),
    );
    return this.#writes.some(
      (write) =>
        this.touches.footprints.shareMemory(footprint, write.footprint) &&
        (write.access?.remote || mayRunAfter(write.step, step)),
    );
  }

  #meet(earlier: Touch, later: Touch): boolean {
    const { footprints } = this.touches;
    if (!footprints.mayOverlap(earlier.footprint, later.footprint)) return false;
    return !staysInOneThread(earlier, later, footprints, this.warpsAt(later.step) * limits.warpSize);
  }

  /** Roles of a group in a loop may run ahead of each other only as far as the user's barriers keep them safe. */
  #acrossIterations(earlier: Touch, later: Touch): Reach {
    const laps = earlier.kind === "wait" && later.kind === "signal";
    if (!(laps || touchesConflict(earlier.kind, later.kind)) || !this.#meet(earlier, later))
      return Reach.NONE;
    const group = later.step.role?.group ?? [];
    const handshakes =
      this.#handshakes.get(group) ?? new Handshakes(group, this.touches.steps, this.touches.facts);
    this.#handshakes.set(group, handshakes);
    return handshakes.couldOrder(earlier.step, later.step, false) ? Reach.NONE : Reach.ROLE;
  }
}
