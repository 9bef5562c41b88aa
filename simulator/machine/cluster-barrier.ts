import type { Clock } from "../checks/knowledge.ts";
import { join, joinClocks, type Knowledge, NO_CLOCK, NO_KNOWLEDGE } from "../checks/knowledge.ts";
import { countBits, firstLane } from "../lanes.ts";
import type { Cluster } from "./cluster.ts";
import type { Wait, Warp } from "./warp.ts";

interface Round {
  knowledge: Knowledge;
  /** What the relaxed arrivals follow, and do not release. */
  unreleased: Clock;
  /** The lanes of each warp that have yet to arrive. */
  readonly absent: Map<Warp, number>;
  readonly waiting: [Warp, number][];
}

function pass({ order }: Warp, lanes: number, { knowledge, unreleased }: Round): void {
  if (!order) return;
  order.acquire(lanes, knowledge);
  order.beforeRelaxedBarrier = joinClocks(order.beforeRelaxedBarrier, unreleased);
}

/** `barrier.cluster`: every live thread of the cluster arrives once a round, and later waits for that round. */
export class ClusterBarrier {
  private open: Round | null = null;
  /** For each warp, the round in which each lane has arrived but not yet waited. */
  private readonly joined = new Map<Warp, (Round | undefined)[]>();
  private readonly cluster: Cluster;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  arrive(warp: Warp, mask: number, relaxed: boolean): void {
    const live = (): Warp[] => this.cluster.warps.filter((member) => member.live !== 0);
    this.open ??= {
      knowledge: NO_KNOWLEDGE,
      unreleased: NO_CLOCK,
      absent: new Map(live().map((member) => [member, member.live])),
      waiting: [],
    };
    const round = this.open;
    const joined = this.joined.get(warp) ?? [];
    this.joined.set(warp, joined);
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      if (joined[lane])
        warp.fail(
          "barrier",
          lane,
          "the thread arrives again without a barrier.cluster.wait for its last arrival",
        );
      joined[lane] = round;
    }
    const { order } = warp;
    if (order) {
      const released = order.release(mask, true);
      if (relaxed) round.unreleased = joinClocks(round.unreleased, released.seen);
      round.knowledge = join(round.knowledge, relaxed ? order.releaseRelaxed(mask) : released);
    }
    this.onExit(warp, mask);
  }

  /** The open round no longer needs these lanes. */
  onExit(warp: Warp, mask: number): void {
    const round = this.open;
    if (round === null) return;
    const absent = (round.absent.get(warp) ?? 0) & ~mask;
    if (absent !== 0) round.absent.set(warp, absent);
    else round.absent.delete(warp);
    if (round.absent.size > 0) return;
    this.open = null;
    for (const [waiter, lanes] of round.waiting) pass(waiter, lanes, round);
  }

  wait(warp: Warp, mask: number): Wait | null {
    const joined = this.joined.get(warp) ?? [];
    let round: Round | undefined;
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      round =
        joined[lane] ??
        warp.fail("barrier", lane, "the thread waits without having run barrier.cluster.arrive");
      joined[lane] = undefined;
    }
    if (!round) return null;
    const { absent, waiting } = round;
    if (absent.size === 0) pass(warp, mask, round);
    else waiting.push([warp, mask]);
    return {
      kind: "barrier",
      ready: () => absent.size === 0,
      describe: () =>
        `at the cluster barrier, which lacks ${[...absent.values()].reduce((sum, lanes) => sum + countBits(lanes), 0)} threads`,
      awaited: () => [...absent.keys()],
    };
  }
}
