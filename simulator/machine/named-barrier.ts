import { describeThread, WarpAgent, WHOLE_WARP } from "../checks/access.ts";
import { join, type Knowledge, knows, NO_KNOWLEDGE } from "../checks/knowledge.ts";
import type { SimNote } from "../diagnostics.ts";
import type { Instruction } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import type { Block } from "./block.ts";
import { nameWarps } from "./deadlock.ts";
import type { Wait, Warp } from "./warp.ts";

export interface BarrierRequest {
  readonly instruction: Instruction;
  readonly action: "arrive" | "sync" | "red";
  /** In threads; null for the whole block. */
  readonly count: number | null;
  /** For a reduction: how many lanes vote, and how many of them say yes. */
  readonly votes?: { readonly cast: number; readonly yes: number };
  readonly onRelease?: (cast: number, yes: number) => void;
}

interface Arrival extends BarrierRequest {
  readonly warp: Warp;
  readonly lanes: number;
  readonly time: number;
}

function noteOn({ warp, instruction }: Arrival, what: string): SimNote {
  return { message: `${describeThread(warp.actor, WHOLE_WARP)} ${what}`, location: locate(instruction) };
}

/** One of a block's 16 hardware barriers. */
export class NamedBarrier {
  private arrivals: Arrival[] = [];
  private lastRound: readonly Arrival[] = [];
  private gathered = NO_KNOWLEDGE;
  private rounds = 0;
  private readonly block: Block;
  private readonly id: number;

  constructor(block: Block, id: number) {
    this.block = block;
    this.id = id;
  }

  private threads({ count }: BarrierRequest): number {
    return count ?? 32 * this.block.warps.length;
  }

  /** The warp arrives as one. Returns what it must wait for. */
  arrive(warp: Warp, lanes: number, request: BarrierRequest): Wait | null {
    const { order } = warp;
    const { instruction, action, count, votes, onRelease } = request;
    const arrival = { instruction, action, count, votes, onRelease, warp, lanes, time: order?.now ?? 0 };
    if (order) {
      const released = order.release(lanes);
      this.check(arrival, released);
      this.gathered = join(this.gathered, released);
    }
    const round = this.rounds;
    this.arrivals.push(arrival);
    this.releaseIfFull();
    if (request.action === "arrive") return null;
    return {
      kind: "barrier",
      ready: () => this.rounds > round,
      describe: () => this.describe(),
      awaited: () => this.awaited(),
    };
  }

  private check(arrival: Arrival, knowledge: Knowledge): void {
    const { warp, instruction } = arrival;
    const report = (problem: string, other: Arrival, what: string, ...more: SimNote[]): void =>
      warp.grid.reporter.error("barrier", instruction, other.instruction, () => ({
        message: `${describeThread(warp.actor, WHOLE_WARP)} arrives at barrier ${this.id} ${problem}`,
        notes: [noteOn(other, what), ...more],
      }));
    const [first] = this.arrivals;
    const again = this.arrivals.find((earlier) => earlier.warp === warp);
    const fix = {
      message:
        "missing: a wait, on this barrier or another, that ends one round before a warp joins the next",
    };
    if (again) report("twice in one round", again, "first arrived here", fix);
    else if (first && this.threads(first) !== this.threads(arrival)) {
      report(
        `with a count of ${this.threads(arrival)} threads`,
        first,
        `gave ${this.threads(first)} for the same round`,
      );
    } else if (first && (first.action === "red") !== (arrival.action === "red")) {
      report("in a round that mixes a reduction with plain arrivals", first, "arrived here");
    }
    const unordered = this.lastRound.find(
      ({ warp: { actor }, time }) =>
        !knows(knowledge, actor.cluster, actor.firstAgent + WarpAgent.passed, time),
    );
    if (unordered) {
      const twice = this.lastRound.some((earlier) => earlier.warp === warp)
        ? ", and so arrive twice in one round"
        : "";
      report(
        `with nothing to order it after the round before; it can be counted in that round${twice}`,
        unordered,
        "may not yet have made this arrival of the round before",
        fix,
      );
    }
  }

  /** A barrier for the whole block does not wait for warps that have exited. */
  releaseIfFull(): void {
    const { arrivals, block } = this;
    if (arrivals.length === 0) return;
    const threads = this.threads(arrivals[0]);
    const wholeBlock = threads === 32 * block.warps.length;
    const present = wholeBlock ? arrivals.filter(({ warp }) => warp.live !== 0).length : arrivals.length;
    if (present < (wholeBlock ? block.liveWarps : threads / 32)) return;
    let cast = 0;
    let yes = 0;
    for (const { votes } of arrivals) {
      cast += votes?.cast ?? 0;
      yes += votes?.yes ?? 0;
    }
    for (const { warp, lanes, action, onRelease } of arrivals) {
      if (action !== "arrive") warp.order?.acquire(lanes, this.gathered);
      onRelease?.(cast, yes);
    }
    this.lastRound = arrivals;
    this.arrivals = [];
    this.gathered = NO_KNOWLEDGE;
    this.rounds++;
  }

  private describe(): string {
    const { arrivals } = this;
    const who = nameWarps(arrivals.map(({ warp }) => warp));
    return `at barrier ${this.id}, which has ${32 * arrivals.length} of ${this.threads(arrivals[0])} threads, from ${who}`;
  }

  private awaited(): Warp[] {
    const absent = (warp: Warp): boolean => !this.arrivals.some((arrival) => arrival.warp === warp);
    const regulars = this.lastRound.map(({ warp }) => warp).filter(absent);
    return regulars.length > 0 ? regulars : this.block.warps.filter(absent);
  }
}
