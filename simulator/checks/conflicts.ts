/** Judges two accesses to the same bytes, of which at least one writes, and words what is missing between them. */
import type { SimNote, SwitchName } from "../diagnostics.ts";
import { locate } from "../ptx/source.ts";
import type { Finding } from "../reporter.ts";
import {
  type Access,
  AGENTS_PER_WARP,
  describeAccess,
  EACH_LANE,
  isBarrierKind,
  KINDS,
  shortName,
  strongMismatch,
  WarpAgent,
} from "./access.ts";
import { knownByFlags, proxyFencedByFlags, timeOf } from "./knowledge.ts";
import type { WarpOrder } from "./warp-order.ts";

/** The memory that a shadow covers. */
export interface Place {
  readonly space: "global" | "shared" | "tmem";
  describe(offset: number): string;
  /** Whether the bytes held values before the launch. */
  wasInitialized(offset: number, size: number): boolean;
  /** Hears of every access. */
  readonly visit: ((order: WarpOrder, access: Access, lane: number) => void) | null;
}

interface Pair {
  readonly order: WarpOrder;
  readonly prior: Access;
  readonly priorLane: number;
  readonly access: Access;
  readonly place: Place;
  readonly offset: number;
}

export function isOrdered(order: WarpOrder, prior: Access, lane: number): boolean {
  return prior.actor.cluster === order.actor.cluster && order.knows(prior.agent + lane, prior.time);
}

/** `prior` came first in this run; `access` is being made by the lane that `order` has in focus. */
export function checkPair(
  order: WarpOrder,
  prior: Access,
  priorLane: number,
  access: Access,
  place: Place,
  offset: number,
): void {
  if (prior.kind === KINDS.barrierInit && !isBarrierKind(access.kind)) {
    reportLiveBarrier({ order, prior, priorLane, access, place, offset });
  } else if (!isOrdered(order, prior, priorLane)) {
    if (
      prior.accumulator !== null &&
      prior.accumulator === access.accumulator &&
      prior.actor === order.actor &&
      priorLane === order.lane
    )
      return;
    judgeUnordered({ order, prior, priorLane, access, place, offset });
  } else if (!hasFences(order, prior, priorLane, access, place)) {
    reportMissingFence({ order, prior, priorLane, access, place, offset });
  }
}

function isWarpTmemAccess({ kind }: Access): boolean {
  return kind === KINDS.tmemLoad || kind === KINDS.tmemStore;
}

/** An ordinary write, and then an access by TMA or an MMA. */
function crossesProxies({ kind: first }: Access, { kind: second }: Access): boolean {
  if (!second.asyncProxy || !first.writes || first.asyncProxy) return false;
  return second.reads || !(isBarrierKind(first) || first === KINDS.tmemAddress);
}

function hasFences(
  order: WarpOrder,
  prior: Access,
  priorLane: number,
  access: Access,
  place: Place,
): boolean {
  const agent = prior.agent + priorLane;
  if (place.space === "tmem") {
    if (prior.actor === order.actor && (isWarpTmemAccess(prior) || !isWarpTmemAccess(access))) return true;
    return order.hasTensorFenceAfter(agent, prior.time);
  }
  if (!prior.kind.writes) return true;
  if (access.kind === KINDS.nonCoherentLoad) return false;
  const { view } = order;
  if (crossesProxies(prior, access))
    return timeOf(place.space === "shared" ? view.sharedFenced : view.globalFenced, agent) >= prior.time;
  if (!access.kind.reads || prior.kind.asyncProxy) return true;
  if (prior.actor.block === order.actor.block || prior.kind === KINDS.barrierInit) return true;
  return timeOf(view.clusterScoped, agent) >= prior.time;
}

function verb({ kind }: Access): string {
  if (kind === KINDS.tmemFree) return "frees";
  if (kind === KINDS.barrierInit) return "initialises an mbarrier in";
  if (kind === KINDS.barrierInval) return "invalidates the mbarrier in";
  if (isBarrierKind(kind)) return "uses the mbarrier in";
  return kind.writes ? (kind.reads ? "updates" : "writes") : "reads";
}

function describe(
  { order, prior, priorLane, access, place, offset }: Pair,
  title: string,
  ...steps: string[]
): Finding {
  const priorNote: SimNote = {
    message: `${describeAccess(prior, priorLane)} ${verb(prior)} the same bytes`,
    location: locate(prior.instruction),
  };
  return {
    message: `${title}: ${describeAccess(access, order.lane)} ${verb(access)} ${place.describe(offset)}`,
    notes: [priorNote, ...steps.map((message) => ({ message }))],
  };
}

function reportMissingFence(pair: Pair): void {
  const { order, prior, access, place } = pair;
  const site = access.instruction;
  if (place.space === "tmem") {
    const step =
      "missing: tcgen05.fence::before_thread_sync before the barrier (tcgen05.commit implies it), and tcgen05.fence::after_thread_sync after it";
    order.reporter.departure("tcgen05-fence", "fence", site, () => describe(pair, "no tcgen05 fence", step));
  } else if (access.kind === KINDS.nonCoherentLoad) {
    const step = "ld.global.nc may give a stale value for bytes that its own launch writes: drop the .nc";
    order.reporter.error("race", site, prior.instruction, () => describe(pair, "non-coherent load", step));
  } else if (access.kind.asyncProxy) {
    const fence = place.space === "shared" ? "fence.proxy.async.shared::cta" : "fence.proxy.async.global";
    const finding = (): Finding =>
      describe(
        pair,
        "no proxy fence",
        `missing: ${fence} in the writing thread, after its write and before the barrier`,
      );
    if (prior.kind === KINDS.copyWrite)
      order.reporter.departure("cp-async-proxy-fence", "fence", site, finding);
    else if (!access.kind.reads) order.reporter.departure("overwrite-proxy-fence", "fence", site, finding);
    else order.reporter.error("fence", site, prior.instruction, finding);
  } else {
    const step =
      "missing: .release.cluster on the arrival and .acquire.cluster on the wait; the default .cta scope does not publish a store to another block";
    order.reporter.departure("narrow-scope", "fence", site, () => describe(pair, "scope too narrow", step));
  }
}

function reportLiveBarrier(pair: Pair): void {
  const { order, prior, access } = pair;
  order.reporter.error("barrier", access.instruction, prior.instruction, () =>
    describe(
      pair,
      "plain access to a live mbarrier",
      "missing: mbarrier.inval before its bytes are used for anything else",
    ),
  );
}

const MMA_KINDS = [KINDS.mmaOperand, KINDS.mmaScales, KINDS.mmaOverwrite, KINDS.mmaAccumulate];

/** The relation of two tcgen05 operations of which the first was issued first, but is not known to be complete. */
function pipelineRule({ order, prior, access }: Pair): "ordered" | SwitchName | null {
  const isMma = MMA_KINDS.includes(access.kind);
  if (prior.accumulator !== null && prior.accumulator === access.accumulator) return "ordered";
  const precedesMma = prior.kind === KINDS.tensorCopy || prior.kind === KINDS.tensorShift;
  if (precedesMma && isMma) return "ordered";
  if (prior.kind === KINDS.tensorShift && access.instruction.opcode.includes(".4x256b")) return "ordered";
  // A shift follows every MMA, and so whatever an MMA has followed.
  if (
    access.kind === KINDS.tensorShift &&
    (MMA_KINDS.includes(prior.kind) ||
      (precedesMma && order.lastMmaTime > prior.time && prior.actor === order.actor))
  )
    return "ordered";
  if (prior.kind === KINDS.mmaOperand && isMma) return "mma-overwrites-operand";
  const overwritesScales = prior.kind === KINDS.mmaScales || prior.kind === KINDS.tensorCopy;
  return overwritesScales && access.kind === KINDS.tensorCopy ? "cp-overwrites-scales" : null;
}

/** Whether some warp of the reading warpgroup waited for the wgmma and then arrived on an mbarrier. */
function releasedByWarpgroup(order: WarpOrder, { actor, time }: Access): boolean {
  const firstOfGroup = actor.firstAgent - (actor.warp % 4) * AGENTS_PER_WARP;
  return [0, 1, 2, 3].some(
    (warp) =>
      timeOf(order.view.seen, firstOfGroup + warp * AGENTS_PER_WARP + WarpAgent.wgmmaReleased) >= time,
  );
}

/** The switch that covers an unordered pair, if working code is known to contain such pairs. */
function excuse(pair: Pair): "ordered" | SwitchName | null {
  const { order, prior, priorLane, access, place } = pair;
  if (prior.actor.cluster !== order.actor.cluster) return null;
  const { firstAgent } = prior.actor;
  if (prior.kind === KINDS.barrierInit && order.knows(firstAgent + WarpAgent.initFenced, prior.time))
    return "ordered";
  const passedRelaxedBarrier = timeOf(order.beforeRelaxedBarrier, prior.agent + priorLane) >= prior.time;
  if (prior.kind === KINDS.barrierInit && passedRelaxedBarrier) return "mbarrier-init-fence";
  if (place.space === "tmem") {
    if (access.kind === KINDS.tmemFree && passedRelaxedBarrier) return "relaxed-cluster-barrier";
    if (prior.kind === KINDS.tmemLoad && order.knows(firstAgent + WarpAgent.tmemLoadUsed, prior.time))
      return "tmem-load-in-flight";
    const rule =
      prior.lane === EACH_LANE && order.knows(firstAgent + priorLane, prior.time) ? pipelineRule(pair) : null;
    return rule;
  }
  if (prior.kind === KINDS.wgmmaRead && releasedByWarpgroup(order, prior)) return "warpgroup-release";
  if (prior.kind === KINDS.barrierCommit && order.knows(firstAgent + WarpAgent.passed, prior.time))
    return "commit-in-flight";
  const isSameIssue =
    prior.instruction === access.instruction && prior.actor === order.actor && prior.time === access.time;
  if (isSameIssue && prior.kind === KINDS.bulkStoreWrite) return "tma-store-every-lane";
  if (prior.agent === firstAgent && order.knows(firstAgent + WarpAgent.converged, prior.time))
    return "warp-sync";
  const isLocalData =
    prior.actor.block === order.actor.block && !isBarrierKind(prior.kind) && !access.kind.asyncProxy;
  return isLocalData && passedRelaxedBarrier ? "relaxed-cluster-barrier" : null;
}

function missingSteps({ order, prior, access }: Pair): string[] {
  const first = shortName(prior.instruction);
  const mismatch = strongMismatch(prior, access);
  if (mismatch === "size")
    return ["accesses of different sizes are not atomic with each other: give them one size, or order them"];
  if (mismatch === "scope")
    return ["the two are atomic with each other only if the scope of each includes the other's thread"];
  if (prior.actor.cluster !== order.actor.cluster) {
    return [
      "missing: blocks run in any order or at once, so they may share bytes only through atomics, or with a release and an acquire between them",
    ];
  }
  let barrier = "a barrier that both threads take part in, or an mbarrier arrival and wait";
  if (prior.actor === order.actor) barrier = "bar.warp.sync, or a wider barrier";
  else if (prior.actor.block !== order.actor.block) {
    barrier =
      prior.kind === KINDS.barrierInit
        ? "barrier.cluster, with fence.mbarrier_init before it if the arrival is .relaxed"
        : "barrier.cluster, or a remote mbarrier arrival and a wait";
  }
  const steps = [`missing after the ${first}: ${prior.kind.completion ?? barrier}`];
  if (access.kind.completion !== null && access.kind !== prior.kind) {
    steps.push(
      `or, if the ${shortName(access.instruction)} is meant to come first: ${access.kind.completion}`,
    );
  }
  return steps;
}

function judgeUnordered(pair: Pair): void {
  const { order, prior, priorLane, access, place } = pair;
  const action = [prior.actor.cluster, prior.agent + priorLane, prior.time] as const;
  const { flags, observed } = order.view;
  if (knownByFlags(flags, ...action)) {
    const lacksProxyFence =
      place.space === "global" && crossesProxies(prior, access) && !proxyFencedByFlags(flags, ...action);
    if (lacksProxyFence || access.kind === KINDS.nonCoherentLoad) reportMissingFence(pair);
    return;
  }
  const isOrdinary = access.kind.completion === null && prior.kind.completion === null;
  const rule = excuse(pair) ?? (isOrdinary && order.warpKnew(...action) ? "warp-sync" : null);
  if (rule === "ordered") return;
  if (rule === null && knownByFlags(observed, ...action)) {
    const step =
      "missing: a flag lies between the two, but its read must acquire, or be followed by an acquire fence, and every scope on the way must include both threads";
    order.reporter.departure("unacquired-flag", "race", access.instruction, () =>
      describe(pair, "race", step),
    );
    return;
  }
  const finding = (): Finding => describe(pair, "race", ...missingSteps(pair));
  if (rule === null) order.reporter.error("race", access.instruction, prior.instruction, finding);
  else {
    order.reporter.departure(rule, "race", access.instruction, finding);
    if (
      rule === "warp-sync" &&
      !hasFences(order, prior, priorLane, access, place) &&
      access.kind.asyncProxy &&
      order.lane < 0
    )
      reportMissingFence(pair);
  }
}

export function reportSameValue(
  order: WarpOrder,
  prior: Access,
  priorLane: number,
  access: Access,
  place: Place,
  offset: number,
): void {
  const pair = { order, prior, priorLane, access, place, offset };
  order.reporter.departure("same-value-write", "race", access.instruction, () =>
    describe(pair, "race between stores of the same value", ...missingSteps(pair)),
  );
}

export function reportUninitialized(order: WarpOrder, access: Access, place: Place, offset: number): void {
  const hint =
    access.kind === KINDS.mmaAccumulate
      ? "the first MMA on a fresh accumulator must not accumulate"
      : "if another thread or a copy is meant to write it first, a barrier or a wait is missing before this read";
  order.reporter.departure("uninitialized", "uninitialized", access.instruction, () => ({
    message: `uninitialised read: ${describeAccess(access, order.lane)} reads ${place.describe(offset)}, which nothing has written`,
    notes: [{ message: hint }],
  }));
}
