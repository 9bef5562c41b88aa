import { ALL_LANES, firstLane } from "../lanes.ts";
import type { Instruction } from "../program/program.ts";
import type { Reporter } from "../reporter.ts";
import {
  type Access,
  type AccessKind,
  type Actor,
  AGENTS_PER_WARP,
  EACH_LANE,
  Scope,
  WarpAgent,
  WHOLE_WARP,
} from "./access.ts";
import { type ByScope, joinByScope, NOTHING_BY_SCOPE } from "./flags.ts";
import {
  type Clock,
  extended,
  join,
  joinClocks,
  type Knowledge,
  knownByFlags,
  learn,
  NO_CLOCK,
  NO_KNOWLEDGE,
  timeOf,
} from "./knowledge.ts";

/** Numbers the agents of one cluster. */
export class Agents {
  count = 0;

  allocate(count: number): number {
    this.count += count;
    return this.count - count;
  }
}

/** Asynchronous operations that each thread commits in groups and waits for by itself. It has an agent per lane. */
export class Timeline {
  /** Negative until the first operation. */
  firstAgent = -1;
  /** The time up to which each lane has waited. */
  readonly done: number[] = new Array<number>(32).fill(0);
  private readonly groups: number[][] = Array.from({ length: 32 }, () => []);

  commit(mask: number, time: number): void {
    for (let rest = mask; rest !== 0; rest &= rest - 1) this.groups[firstLane(rest)].push(time);
  }

  wait(mask: number, pending: number): void {
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const groups = this.groups[lane];
      while (groups.length > pending) this.done[lane] = groups.shift() ?? 0;
    }
  }
}

export type TimelineName = "copy" | "bulkRead" | "bulkWrite" | "tensor";

/**
 * What each lane of a warp knows to have happened. The lanes share one counter of time. What a lane knows of its
 * own actions is left out of its clock until it releases, so that lanes in step can share one clock.
 */
export class WarpOrder {
  now = 1;
  /** The lane whose access is being checked, or WHOLE_WARP, and what it knows. */
  lane = 0;
  view: Knowledge;
  readonly actor: Actor;
  readonly reporter: Reporter;
  /** The times that all lanes know for the agents of `WarpAgent`, indexed like them. */
  readonly reached: number[] = new Array<number>(AGENTS_PER_WARP).fill(0);
  /** What came before the relaxed arrivals on cluster barriers that the warp has passed. */
  beforeRelaxedBarrier: Clock = NO_CLOCK;
  /** When the warp last issued a tcgen05.mma. */
  lastMmaTime = 0;
  /** When each tcgen05.ld last ran. */
  readonly tmemLoads = new Map<Instruction, number>();
  private readonly agents: Agents;
  private readonly initial: Knowledge;
  private readonly known: Knowledge[];
  /** What the lanes knew when they last came together. */
  private knownWhenConverged: readonly Knowledge[] = [];
  private hasLearned = false;
  /** By scope, what each lane knew at its last release fence: a relaxed store or arrival publishes that much. */
  private readonly fenced: Knowledge[][] = NOTHING_BY_SCOPE.map((none) =>
    new Array<Knowledge>(32).fill(none),
  );
  /** What each lane's relaxed reads and waits have found, for an acquire fence to take. */
  private readonly unacquired: ByScope[] = new Array<ByScope>(32).fill(NOTHING_BY_SCOPE);
  /** By flag, each lane's last release on it. A later strong write of that lane publishes it again. */
  private readonly releasesOn = new Map<object, Map<number, ByScope>>();
  /** What each lane's last `tcgen05.fence::after_thread_sync` covered. */
  private readonly tensorAcquired: Clock[] = new Array<Clock>(32).fill(NO_CLOCK);
  private readonly timelines: Partial<Record<TimelineName, Timeline>> = {};
  private readonly usedTimelines: Timeline[] = [];

  constructor(actor: Actor, agents: Agents, initial: Knowledge, reporter: Reporter) {
    this.actor = actor;
    this.agents = agents;
    this.initial = initial;
    this.view = initial;
    this.known = new Array<Knowledge>(32).fill(initial);
    this.reporter = reporter;
  }

  timeline(name: TimelineName): Timeline {
    this.timelines[name] ??= new Timeline();
    return this.timelines[name];
  }

  /** The agent of lane 0 on a timeline. */
  timelineAgent(name: TimelineName): number {
    const timeline = this.timeline(name);
    if (timeline.firstAgent < 0) {
      timeline.firstAgent = this.agents.allocate(32);
      this.usedTimelines.push(timeline);
    }
    return timeline.firstAgent;
  }

  access(kind: AccessKind, instruction: Instruction, agent: number, lane: number, time: number): Access {
    return { kind, instruction, actor: this.actor, agent, lane, time, accumulator: null };
  }

  /** An ordinary access, which each lane makes for itself. */
  laneAccess(kind: AccessKind, instruction: Instruction): Access {
    return this.access(kind, instruction, this.actor.firstAgent, EACH_LANE, this.now);
  }

  timelineAccess(kind: AccessKind, instruction: Instruction, name: TimelineName): Access {
    return this.access(kind, instruction, this.timelineAgent(name), EACH_LANE, this.now);
  }

  /** An access by an aligned instruction. It has the time at which the warp converged for it. */
  warpAccess(kind: AccessKind, instruction: Instruction, agent: number): Access {
    return this.access(
      kind,
      instruction,
      this.actor.firstAgent + agent,
      WHOLE_WARP,
      this.reached[WarpAgent.converged],
    );
  }

  converge(): void {
    this.reached[WarpAgent.converged] = this.now++;
    if (this.hasLearned) this.knownWhenConverged = this.known.slice();
    this.hasLearned = false;
  }

  /** Whether some lane was ordered after an action before the warp last came together. */
  warpKnew(cluster: number, agent: number, time: number): boolean {
    return this.knownWhenConverged.some(
      ({ seen, flags }) =>
        (cluster === this.actor.cluster && timeOf(seen, agent) >= time) ||
        knownByFlags(flags, cluster, agent, time),
    );
  }

  focus(lane: number): this {
    this.lane = lane;
    this.view = this.known[lane];
    return this;
  }

  focusWarp(): this {
    this.lane = WHOLE_WARP;
    this.view = joinLanes(this.known, ALL_LANES);
    return this;
  }

  /** Whether the lane in focus is ordered after an action of its own cluster. */
  knows(agent: number, time: number): boolean {
    if (timeOf(this.view.seen, agent) >= time) return true;
    const own = agent - this.actor.firstAgent;
    if (own >= 0 && own < AGENTS_PER_WARP)
      return own === this.lane || own === WarpAgent.passed || this.reached[own] >= time;
    const { lane } = this;
    return (
      lane >= 0 &&
      this.usedTimelines.some(({ firstAgent, done }) => firstAgent + lane === agent && done[lane] >= time)
    );
  }

  hasTensorFenceAfter(agent: number, time: number): boolean {
    return timeOf(this.tensorAcquired[Math.max(this.lane, 0)], agent) >= time;
  }

  private stamp(clock: Clock, mask: number): Clock {
    const { firstAgent } = this.actor;
    const stamped = extended(clock, this.agents.count);
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      stamped[firstAgent + lane] = this.now;
      for (const timeline of this.usedTimelines) {
        const agent = timeline.firstAgent + lane;
        stamped[agent] = Math.max(stamped[agent], timeline.done[lane]);
      }
    }
    for (let own = 32; own < AGENTS_PER_WARP; own++) {
      stamped[firstAgent + own] = Math.max(stamped[firstAgent + own], this.reached[own]);
    }
    stamped[firstAgent + WarpAgent.passed] = this.now;
    return stamped;
  }

  /** Everything that the lanes have done or know of. */
  release(mask: number, clusterScope: boolean = false): Knowledge {
    const known = joinLanes(this.known, mask);
    const seen = this.stamp(known.seen, mask);
    this.now++;
    return { ...known, seen, clusterScoped: clusterScope ? seen : known.clusterScoped };
  }

  /** What is known once the lanes' operations on a timeline, up to now, are complete. */
  releaseWith(mask: number, name: TimelineName): Knowledge {
    const firstAgent = this.timelineAgent(name);
    const time = this.now;
    const known = this.release(mask);
    const seen = known.seen.slice();
    for (let rest = mask; rest !== 0; rest &= rest - 1) seen[firstAgent + firstLane(rest)] = time;
    return { ...known, seen };
  }

  /** What a strong write of these lanes publishes: all that they know if it releases, or else what their fences covered. */
  publication(mask: number, releases: boolean, scope: Scope): ByScope {
    const all = releases ? this.release(mask, scope > Scope.block) : null;
    const at = (level: Scope): Knowledge =>
      level > scope ? NO_KNOWLEDGE : (all ?? joinLanes(this.fenced[level], mask));
    const inBlock = at(Scope.block);
    return inBlock === NO_KNOWLEDGE ? NOTHING_BY_SCOPE : [inBlock, at(Scope.cluster), at(Scope.grid)];
  }

  noteRelease(memory: object, offset: number, lane: number, published: ByScope): void {
    const releases = this.releasesOn.get(memory) ?? new Map<number, ByScope>();
    this.releasesOn.set(memory, releases.set(32 * offset + lane, published));
  }

  earlierRelease(memory: object, offset: number, lane: number): ByScope | undefined {
    return this.releasesOn.get(memory)?.get(32 * offset + lane);
  }

  /** What a `.relaxed` arrival tells: that the warp has come this far, and what its fences covered. */
  releaseRelaxed(mask: number): Knowledge {
    const { firstAgent } = this.actor;
    const time = this.now++;
    return learn(
      join(this.initial, joinLanes(this.fenced[Scope.block], mask)),
      firstAgent + WarpAgent.passed,
      time,
    );
  }

  /** Changes the knowledge of some lanes, once for each set of them that shares it. */
  private update(mask: number, change: (known: Knowledge, lanes: number) => Knowledge): void {
    this.hasLearned = true;
    for (let rest = mask; rest !== 0; ) {
      const before = this.known[firstLane(rest)];
      const lanes = lanesSharing(this.known, before, rest);
      const after = change(before, lanes);
      for (let each = lanes; each !== 0; each &= each - 1) this.known[firstLane(each)] = after;
      rest &= ~lanes;
    }
  }

  acquire(mask: number, knowledge: Knowledge): void {
    this.update(mask, (known) => join(known, knowledge));
  }

  /** A `.relaxed` read or wait: the lanes learn `atOnce` now, and the rest only at their next acquire fence. */
  acquireAtNextFence(mask: number, found: ByScope, scope: Scope, atOnce: Knowledge): void {
    this.acquire(mask, atOnce);
    for (let rest = mask; rest !== 0; ) {
      const before = this.unacquired[firstLane(rest)];
      const lanes = lanesSharing(this.unacquired, before, rest);
      const after = joinByScope(before, found, scope);
      for (let each = lanes; each !== 0; each &= each - 1) this.unacquired[firstLane(each)] = after;
      rest &= ~lanes;
    }
  }

  acquireUpTo(mask: number, found: ByScope, scope: Scope): void {
    if (found !== NOTHING_BY_SCOPE) this.acquire(mask, found.slice(0, scope + 1).reduce(join));
  }

  /** Marks all that the lanes have done or know of as followed by a fence. */
  fence(
    mask: number,
    ...views: readonly ("sharedFenced" | "globalFenced" | "tensorFenced" | "clusterScoped")[]
  ): void {
    this.update(mask, (known, lanes) => {
      const covered = this.stamp(known.seen, lanes);
      const after = { ...known };
      for (const view of views) after[view] = joinClocks(known[view], covered);
      if (known.flags && views.includes("globalFenced"))
        after.flags = { release: null, parents: [known.flags], isProxyFence: true };
      return after;
    });
    this.now++;
  }

  acquireFence(mask: number, scope: Scope): void {
    for (let rest = mask; rest !== 0; ) {
      const found = this.unacquired[firstLane(rest)];
      const lanes = lanesSharing(this.unacquired, found, rest);
      this.acquireUpTo(lanes, found, scope);
      rest &= ~lanes;
    }
  }

  releaseFence(mask: number, scope: Scope): void {
    if (scope > Scope.block) this.fence(mask, "clusterScoped");
    const released = this.release(mask);
    for (const byLane of this.fenced.slice(0, scope + 1))
      for (let rest = mask; rest !== 0; rest &= rest - 1) byLane[firstLane(rest)] = released;
  }

  barrierInitFence(mask: number): void {
    const byLane = this.fenced[Scope.block];
    const covered = learn(joinLanes(byLane, mask), this.actor.firstAgent + WarpAgent.initFenced, this.now++);
    for (let rest = mask; rest !== 0; rest &= rest - 1) byLane[firstLane(rest)] = covered;
  }

  useTmemLoads(loads: readonly Instruction[]): void {
    for (const load of loads)
      this.reached[WarpAgent.tmemLoadUsed] = Math.max(
        this.reached[WarpAgent.tmemLoadUsed],
        this.tmemLoads.get(load) ?? 0,
      );
  }

  tensorFenceAfter(mask: number): void {
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      this.tensorAcquired[lane] = this.known[lane].tensorFenced;
    }
  }
}

function lanesSharing<T>(byLane: readonly T[], knowledge: T, mask: number): number {
  let lanes = 0;
  for (let lane = 0; lane < 32; lane++) if (byLane[lane] === knowledge) lanes |= 1 << lane;
  return lanes & mask;
}

function joinLanes(byLane: readonly Knowledge[], mask: number): Knowledge {
  let joined = NO_KNOWLEDGE;
  for (let rest = mask; rest !== 0; ) {
    const knowledge = byLane[firstLane(rest)];
    joined = join(joined, knowledge);
    rest &= ~lanesSharing(byLane, knowledge, rest);
  }
  return joined;
}
