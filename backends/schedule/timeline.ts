/** When each role keeps each unit busy in one iteration, by the cost model. Roles are laid out one by one. */
import { FuncOp } from "../../dialects/func/index.ts";
import { type Grid, gridsOf, warpsOf } from "../../dialects/tile/scope.ts";
import { accessesOf } from "../../interfaces/memory-accesses.ts";
import { type Queue, syncEffectsOf } from "../../interfaces/synchronization.ts";
import { collect, type Operation } from "../../ir/index.ts";
import type { Target } from "../../targets/index.ts";
import { type Rates, rates as ratesByTarget } from "../../targets/rates.ts";
import { iterationsOf, type Step } from "./iterations.ts";
import { memoriesOf, type Prediction, predict, unitsOf } from "./prediction.ts";

/** The time in which a role stands still for its own asynchronous work. */
const WAITING = "waiting";

export interface Bar {
  readonly unit: string;
  readonly op: Operation;
  /** In cycles, like the next. */
  readonly start: number;
  readonly length: number;
}

export interface Timeline {
  readonly func: string;
  /** A loop, or the grid for what each tile does outside its loops. */
  readonly at: Operation;
  readonly isLoop: boolean;
  readonly prediction: Prediction;
  readonly roles: readonly {
    readonly firstWarp: number;
    readonly endWarp: number;
    readonly bars: readonly Bar[];
  }[];
}

/** The ends of the work that a role has in flight. */
class InFlight {
  /** Oldest first. Until a commit joins them, each op is a group of its own. */
  readonly #groups = new Map<Queue, { closed: number[]; open: number[] }>();

  #of(queue: Queue): { closed: number[]; open: number[] } {
    const groups = this.#groups.get(queue) ?? { closed: [], open: [] };
    this.#groups.set(queue, groups);
    return groups;
  }

  add(queue: Queue, end: number): void {
    this.#of(queue).open.push(end);
  }

  commit(queue: Queue): void {
    const { closed, open } = this.#of(queue);
    closed.push(Math.max(0, ...open.splice(0)));
  }

  /** When all but the last `pending` groups are done. */
  drained(queue: Queue, pending: number): number {
    const { closed, open } = this.#of(queue);
    const groups = [...closed, ...open];
    return Math.max(0, ...groups.slice(0, Math.max(0, groups.length - pending)));
  }
}

/** An op starts once its role gets to it and its busiest unit is free. The role goes on at once if it is asynchronous. */
function barsOf(steps: readonly Step[], rates: Rates): Bar[] {
  const bars: Bar[] = [];
  const freeAt = new Map<string, number>();
  const inFlight = new InFlight();
  let now = 0;
  for (const { op, work } of steps) {
    const busy = Object.entries({ ...unitsOf(work), L2: memoriesOf(work, rates).L2 })
      .filter(([, cycles]) => cycles > 0)
      .sort(([, a], [, b]) => b - a);
    const [[busiest, longest] = ["", 0]] = busy;
    const start = Math.max(now, freeAt.get(busiest) ?? 0);
    for (const [unit, length] of busy) bars.push({ unit, op, start, length });
    if (longest > 0) freeAt.set(busiest, start + longest);
    const completions = accessesOf(op).flatMap(({ completion }) => completion ?? []);
    for (const queue of new Set(completions.flatMap((it) => ("queue" in it ? it.queue : []))))
      inFlight.add(queue, start + longest);
    if (completions.length === 0) now = start + longest;
    for (const effect of syncEffectsOf(op)) {
      if (effect.kind === "commit") inFlight.commit(effect.queue);
      const done = effect.kind === "drain" ? inFlight.drained(effect.queue, effect.pending) : 0;
      if (done > now) bars.push({ unit: WAITING, op, start: now, length: done - now });
      now = Math.max(now, done);
    }
  }
  return bars;
}

function rolesOf(steps: readonly Step[], grid: Grid, rates: Rates): Timeline["roles"] {
  const roles = [...new Set(steps.map(({ role }) => role))].map((role) => {
    const { first = 0, count = grid.warps } = (role !== grid.op && warpsOf([role, grid.op])) || {};
    const own = steps.filter((step) => step.role === role);
    return { firstWarp: first, endWarp: first + count, bars: barsOf(own, rates) };
  });
  return roles.filter(({ bars }) => bars.length > 0).sort((a, b) => a.firstWarp - b.firstWarp);
}

/** Of a module as `tile-to-llvm{lower=false}` leaves it. */
export function timelinesOf(module: Operation, target: Target): Timeline[] {
  const rates = ratesByTarget[target.name];
  return collect(module, FuncOp).flatMap(({ op: func, sym_name }) =>
    gridsOf(func).flatMap((grid) =>
      iterationsOf(grid, func, rates).map(({ at, work, steps }) => ({
        func: sym_name,
        at,
        isLoop: at !== grid.op,
        prediction: predict(work, rates, "L2"),
        roles: rolesOf(steps, grid, rates),
      })),
    ),
  );
}
