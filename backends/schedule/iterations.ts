/** One iteration of each source loop, summed over the roles that the schedule gave a share of it. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { indexFacts } from "../../analysis/index-facts.ts";
import { tripCount } from "../../analysis/trip-count.ts";
import { IfOp } from "../../dialects/scf/index.ts";
import { RoleOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { warpsOf } from "../../dialects/tile/scope.ts";
import { type Block, LoopLike, type Operation, sourcePosition, UseIndex } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import type { Rates } from "../../targets/rates.ts";
import { combine, MEASURES, total, type Work, workOf } from "./costs.ts";

/** An op as it runs, in a role or in a grid that has none. */
export interface Step {
  readonly op: Operation;
  readonly role: Operation;
  readonly work: Work;
}

interface Stretch {
  readonly work: Work;
  /** In program order. Of a branch, those of its usual arm. */
  readonly steps: readonly Step[];
}

export interface Iteration extends Stretch {
  /** A loop, or the grid for what each point does outside its loops. */
  readonly at: Operation;
}

function joined(stretches: readonly Stretch[]): Stretch {
  return { work: total(stretches.map(({ work }) => work)), steps: stretches.flatMap(({ steps }) => steps) };
}

/** A loop of up to this many iterations counts as part of what is around it. */
const MOST_UNROLLED = 16;
const MOST_STEPS = 10_000;

class Tally {
  readonly #facts: IndexFacts;
  /** For each place in the source, and each role, the versions that peeling and splitting made. */
  readonly #versions = new Map<string, { at: Operation; byRole: Map<Operation, Stretch[]> }>();

  constructor(
    private readonly grid: Grid,
    func: Operation,
    private readonly rates: Rates,
  ) {
    this.#facts = indexFacts(func);
    this.#record(grid.op, grid.op, this.#ofBlock(grid.body, grid.op, grid.warps));
  }

  get iterations(): Iteration[] {
    return [...this.#versions.values()].map(({ at, byRole }) => ({
      at,
      ...joined([...byRole.values()].map(steadyState)),
    }));
  }

  #record(loop: Operation, role: Operation, stretch: Stretch): void {
    // A persistent CTA's loop over points has its grid's location.
    const place = placeOf(loop);
    const at = place === placeOf(this.grid.op) ? this.grid.op : loop;
    const known = this.#versions.get(place) ?? { at, byRole: new Map<Operation, Stretch[]>() };
    known.byRole.set(role, [...(known.byRole.get(role) ?? []), stretch]);
    this.#versions.set(place, known);
  }

  #ofBlock({ operations }: Block, role: Operation, warps: number): Stretch {
    return joined(operations.map((op) => this.#of(op, role, warps)));
  }

  #of(op: Operation, role: Operation, warps: number): Stretch {
    if (op.regions.length === 0) {
      const work = workOf(op, warps * limits.warpSize, this.rates, UseIndex.of(this.grid.op));
      return { work, steps: [{ op, role, work }] };
    }
    if (RoleOp.is(op))
      return this.#ofBlock(RoleOp.view(op).body, op, warpsOf([op, this.grid.op])?.count ?? warps);
    const parts = op.regions.map(({ blocks }) =>
      joined(blocks.map((block) => this.#ofBlock(block, role, warps))),
    );
    // In a loop, a branch around a load or an MMA guards its ends. Any other is taken to be the exception.
    if (IfOp.is(op)) {
      const feeds = parts.filter(({ work }) => work.loaded + work.flops > 0 || !isInLoop(op, this.grid));
      const [arms, pick] = feeds.length > 0 ? [feeds, Math.max] : [parts, Math.min];
      const work = combine(
        arms.map((arm) => arm.work),
        (values) => pick(...values),
      );
      const distance = (arm: Stretch): number => MEASURES.filter((it) => arm.work[it] !== work[it]).length;
      return { work, steps: arms.toSorted((a, b) => distance(a) - distance(b))[0].steps };
    }
    const body = joined(parts);
    if (!op.hasTrait(LoopLike)) return body;
    const trips = tripCount(op, this.#facts) ?? Infinity;
    if (trips > MOST_UNROLLED) {
      this.#record(op, role, body);
      return joined([]);
    }
    // A nest of short loops could multiply without bound.
    const rounds = Math.min(trips, Math.ceil(MOST_STEPS / body.steps.length));
    const steps = Array.from({ length: rounds }, () => body.steps).flat();
    return { work: combine([body.work], ([value]) => value * trips), steps };
  }
}

/** The version with all the loads and MMAs, and the least other work: the one without a mask. */
function steadyState(versions: readonly Stretch[]): Stretch {
  return versions.toSorted(
    ({ work: a }, { work: b }) => b.flops - a.flops || b.loaded - a.loaded || a.alu - b.alu,
  )[0];
}

export function placeOf({ location }: Operation): string {
  const position = sourcePosition(location);
  return position ? `${position.file}:${position.line}:${position.column}` : "an unknown place";
}

/** The loop of a persistent CTA over its points does not count. */
export function isInLoop(op: Operation, grid: Grid): boolean {
  return UseIndex.of(grid.op)
    .ancestors(op)
    .some((it) => it.hasTrait(LoopLike) && placeOf(it) !== placeOf(grid.op));
}

export function iterationsOf(grid: Grid, func: Operation, rates: Rates): Iteration[] {
  return new Tally(grid, func, rates).iterations.filter(({ work }) =>
    Object.values(work).some((amount) => amount >= 1),
  );
}
