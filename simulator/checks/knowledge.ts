/**
 * Vector clocks.
 *
 * An agent is anything whose actions finish in order: a thread, a thread's cp.async groups, a warp's wgmmas, the
 * phases of an mbarrier. Each action has an agent and a time, and happens before whoever holds a clock that has
 * reached that time for that agent. Agents are numbered within their cluster. Clocks never change, so threads
 * that know the same things share one.
 */
export type Clock = readonly number[];

/** Release stores and atomics, linked to what came before them. They also order different clusters. */
export interface FlagChain {
  readonly release: { readonly cluster: number; readonly seen: Clock; readonly globalFenced: Clock } | null;
  readonly parents: readonly (FlagChain | null)[];
  /** A proxy fence for global memory follows all of the parents. */
  readonly isProxyFence?: boolean;
  /** Everything in the chain, by cluster. Worked out only when the ordinary clock fails to order two accesses. */
  flattened?: Map<number, Clock>;
  /** The part of that which a proxy fence follows. */
  proxyFenced?: Map<number, Clock>;
}

export interface Knowledge {
  /** What happens before this point. */
  readonly seen: Clock;
  /** The part of it that a proxy fence for shared memory follows. */
  readonly sharedFenced: Clock;
  /** The part that a proxy fence for global memory follows. */
  readonly globalFenced: Clock;
  /** The part that a `tcgen05.fence::before_thread_sync` follows. */
  readonly tensorFenced: Clock;
  /** The part that was released and acquired at cluster scope or wider. */
  readonly clusterScoped: Clock;
  /** The releases of other clusters that were acquired. */
  readonly flags: FlagChain | null;
  /** Every release whose flag was read, acquired or not. This orders execution, but not memory. */
  readonly observed: FlagChain | null;
}

export const NO_CLOCK: Clock = [];
export const NO_KNOWLEDGE: Knowledge = {
  seen: NO_CLOCK,
  sharedFenced: NO_CLOCK,
  globalFenced: NO_CLOCK,
  tensorFenced: NO_CLOCK,
  clusterScoped: NO_CLOCK,
  flags: null,
  observed: null,
};

export function timeOf(clock: Clock, agent: number): number {
  return agent < clock.length ? clock[agent] : 0;
}

/** A copy that has an entry for every agent below `length`. */
export function extended(clock: Clock, length: number): number[] {
  const copy = clock.slice();
  while (copy.length < length) copy.push(0);
  return copy;
}

function covers(a: Clock, b: Clock): boolean {
  if (a.length < b.length) return false;
  for (let agent = 0; agent < b.length; agent++) if (a[agent] < b[agent]) return false;
  return true;
}

export function joinClocks(a: Clock, b: Clock): Clock {
  if (a === b || covers(b, a)) return b;
  if (covers(a, b)) return a;
  const joined = extended(a, b.length);
  for (let agent = 0; agent < b.length; agent++) if (b[agent] > joined[agent]) joined[agent] = b[agent];
  return joined;
}

export function joinFlags(a: FlagChain | null, b: FlagChain | null): FlagChain | null {
  if (a === null || a === b || b?.parents.includes(a)) return b;
  return b === null || a.parents.includes(b) ? a : { release: null, parents: [a, b] };
}

/** Gives `b` itself when it holds all of `a`, so that lanes which pass one barrier share their knowledge again. */
export function join(a: Knowledge, b: Knowledge): Knowledge {
  if (a === b || a === NO_KNOWLEDGE) return b;
  if (b === NO_KNOWLEDGE) return a;
  const seen = joinClocks(a.seen, b.seen);
  const sharedFenced = joinClocks(a.sharedFenced, b.sharedFenced);
  const globalFenced = joinClocks(a.globalFenced, b.globalFenced);
  const tensorFenced = joinClocks(a.tensorFenced, b.tensorFenced);
  const clusterScoped = joinClocks(a.clusterScoped, b.clusterScoped);
  const flags = joinFlags(a.flags, b.flags);
  const observed = joinFlags(a.observed, b.observed);
  const sameFlags = flags === b.flags && observed === b.observed;
  const sameFences =
    sharedFenced === b.sharedFenced && globalFenced === b.globalFenced && tensorFenced === b.tensorFenced;
  if (seen === b.seen && sameFences && clusterScoped === b.clusterScoped && sameFlags) return b;
  return { seen, sharedFenced, globalFenced, tensorFenced, clusterScoped, flags, observed };
}

/** Adds that `agent` has reached `time`. */
export function learn(knowledge: Knowledge, agent: number, time: number): Knowledge {
  if (timeOf(knowledge.seen, agent) >= time) return knowledge;
  const seen = extended(knowledge.seen, agent + 1);
  seen[agent] = time;
  return { ...knowledge, seen };
}

/** Takes over the first table that it meets, so that a flag handed from block to block costs each a single step. */
function flatten(root: FlagChain): Map<number, Clock> {
  let inherited: Map<number, Clock> | undefined;
  const releases: NonNullable<FlagChain["release"]>[] = [];
  const visited = new Set([root]);
  for (const link of visited) {
    if (link.flattened && !inherited) {
      inherited = link.flattened;
      link.flattened = undefined;
      continue;
    }
    if (link.release) releases.push(link.release);
    for (const parent of link.parents) if (parent) visited.add(parent);
  }
  const clocks = inherited ?? new Map<number, Clock>();
  for (const { cluster, seen } of releases)
    clocks.set(cluster, joinClocks(seen, clocks.get(cluster) ?? NO_CLOCK));
  return clocks;
}

/** Whether an action is ordered before this point by flags in memory. */
export function knownByFlags(flags: FlagChain | null, cluster: number, agent: number, time: number): boolean {
  if (flags === null) return false;
  flags.flattened ??= flatten(flags);
  return timeOf(flags.flattened.get(cluster) ?? NO_CLOCK, agent) >= time;
}

function flattenProxyFenced(root: FlagChain): Map<number, Clock> {
  const clocks = new Map<number, Clock>();
  const add = (cluster: number, clock: Clock): unknown =>
    clocks.set(cluster, joinClocks(clock, clocks.get(cluster) ?? NO_CLOCK));
  const visited = new Set([root]);
  for (const link of visited) {
    if (link.isProxyFence) {
      link.flattened ??= flatten(link);
      for (const [cluster, clock] of link.flattened) add(cluster, clock);
      continue;
    }
    if (link.release) add(link.release.cluster, link.release.globalFenced);
    for (const parent of link.parents) if (parent) visited.add(parent);
  }
  return clocks;
}

/** Whether a proxy fence lies on a path of flags from an action to this point. */
export function proxyFencedByFlags(
  flags: FlagChain | null,
  cluster: number,
  agent: number,
  time: number,
): boolean {
  if (flags === null) return false;
  flags.proxyFenced ??= flattenProxyFenced(flags);
  return timeOf(flags.proxyFenced.get(cluster) ?? NO_CLOCK, agent) >= time;
}

/** Whether an action of the knower's own cluster has run before this point. */
export function knows(knowledge: Knowledge, cluster: number, agent: number, time: number): boolean {
  return timeOf(knowledge.seen, agent) >= time || knownByFlags(knowledge.observed, cluster, agent, time);
}
