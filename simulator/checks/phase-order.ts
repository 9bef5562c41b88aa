/**
 * What an mbarrier's phases order, and the rules that make each signal and wait meet the same phase in every
 * schedule: a signal follows the end of the phase before its own, a wait follows the end of the phase before
 * the one it waits for, and a phase ends only after the waits for the one before it.
 */

import type { SimNote } from "../diagnostics.ts";
import type { MBarrier, Signal } from "../machine/mbarrier.ts";
import type { Instruction } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import { type Access, describeAccess, EACH_LANE, KINDS, Scope, WarpAgent } from "./access.ts";
import { join, type Knowledge, knows, learn, NO_CLOCK, NO_KNOWLEDGE } from "./knowledge.ts";
import type { WarpOrder } from "./warp-order.ts";

interface Use {
  readonly access: Access;
  readonly lane: number;
}

/** How a phase came to end. */
interface PhaseRecord {
  readonly signals: Use[];
  /** Bytes landed in it, so only a wait can tell that it is over. */
  hasBytes: boolean;
}

function noteOn({ access, lane }: Use, what: string): SimNote {
  return { message: `${describeAccess(access, lane)} ${what}`, location: locate(access.instruction) };
}

function withOwnPast(order: WarpOrder, known: Knowledge): Knowledge {
  return learn(known, order.actor.firstAgent + WarpAgent.passed, order.now);
}

export class PhaseOrder {
  /** Is at `timeOfEnd(n)` for whoever knows that phase n has ended. */
  readonly agent: number;
  private readonly epoch: number;
  private readonly barrier: MBarrier;
  private gathered = NO_KNOWLEDGE;
  private gatheredKnown = NO_KNOWLEDGE;
  private gatheredRemote = false;
  /** What a wait learns at cluster scope, and at block scope. */
  private completed = NO_KNOWLEDGE;
  private completedInBlock = NO_KNOWLEDGE;
  /** The current phase, then the two before it. */
  private records: PhaseRecord[] = [{ signals: [], hasBytes: false }];
  /** The last wait of each warp that passed during the current phase. */
  private readonly waits = new Map<WarpOrder, Use>();
  /** The waits of each warp that have been made to fail during the current phase. */
  private readonly failedTries = new Map<WarpOrder, Instruction[]>();

  /** A barrier takes over the agent of an earlier one in the same place, so that clocks do not grow. */
  constructor(barrier: MBarrier, earlier: PhaseOrder | null) {
    this.barrier = barrier;
    this.agent = earlier?.agent ?? barrier.block.cluster.agents.allocate(1);
    this.epoch = earlier?.currentPhaseEnd ?? 0;
  }

  private timeOfEnd(phase: number): number {
    return this.epoch + phase + 1;
  }

  get currentPhaseEnd(): number {
    return this.timeOfEnd(this.barrier.phase);
  }

  private knowsEnd(knowledge: Knowledge, phase: number): boolean {
    return phase < 0 || knows(knowledge, this.barrier.block.cluster.index, this.agent, this.timeOfEnd(phase));
  }

  /** A signal of that phase which may still be to come, as far as `knowledge` tells. */
  private unorderedSignal(knowledge: Knowledge, { signals, hasBytes }: PhaseRecord): Use | undefined {
    const isKnown = ({ access, lane }: Use): boolean => {
      const { actor, kind, time } = access;
      if (kind === KINDS.barrierUse)
        return knows(knowledge, actor.cluster, actor.firstAgent + WarpAgent.passed, time);
      return knows(knowledge, actor.cluster, access.agent + (access.lane === EACH_LANE ? lane : 0), time);
    };
    return signals.find((use) => !isKnown(use)) ?? (hasBytes ? signals.at(-1) : undefined);
  }

  onSignal(signal: Signal, bringsBytes: boolean): void {
    const { use, lane, known, published, warp } = signal;
    if (use === null) return;
    const { phase } = this.barrier;
    if (!this.knowsEnd(known, phase - 1)) this.reportEarlySignal(signal, use);
    const [record] = this.records;
    record.hasBytes ||= bringsBytes;
    if (record.signals.at(-1)?.access === use) return;
    record.signals.push({ access: use, lane });
    this.gathered = join(this.gathered, published);
    if (known !== published) this.gatheredKnown = join(this.gatheredKnown, known);
    this.gatheredRemote ||= warp.block !== this.barrier.block && use.kind === KINDS.barrierUse;
  }

  private reportEarlySignal({ known, lane, warp }: Signal, use: Access): void {
    const { phase, name } = this.barrier;
    const { reporter } = warp.grid;
    const subject = `${describeAccess(use, lane)} signals phase ${phase} of ${name}`;
    const fix = {
      message: `missing: a wait that sees phase ${phase - 1} end, ordered before this; or the barrier's count of arrivals or bytes is too small`,
    };
    const unordered = this.unorderedSignal(known, this.records[1]);
    if (unordered) {
      reporter.error("barrier", use.instruction, unordered.access.instruction, () => ({
        message: `${subject}, with nothing to keep it from landing in phase ${phase - 1}`,
        notes: [noteOn(unordered, `belongs to phase ${phase - 1}, and may come later`), fix],
      }));
    } else {
      reporter.departure("unobserved-phase", "barrier", use.instruction, () => ({
        message: `${subject} before any wait is known to have seen phase ${phase - 1} end`,
        notes: [
          ...this.records[1].signals.slice(-1).map((last) => noteOn(last, `ended phase ${phase - 1}`)),
          fix,
        ],
      }));
    }
  }

  onPhaseEnd({ use, lane }: Signal): void {
    const ended = this.barrier.phase - 1;
    this.completed = learn(this.gathered, this.agent, this.timeOfEnd(ended));
    this.completedInBlock = this.gatheredRemote
      ? { ...this.completed, clusterScoped: NO_CLOCK }
      : this.completed;
    for (const [{ actor, reporter }, wait] of this.waits) {
      const follows = (knowledge: Knowledge): boolean =>
        knows(knowledge, actor.cluster, actor.firstAgent + WarpAgent.passed, wait.access.time);
      if (use === null || follows(this.gathered) || follows(this.gatheredKnown)) continue;
      reporter.error("barrier", wait.access.instruction, use.instruction, () => ({
        message: `${describeAccess(wait.access, wait.lane)} can fall two phases behind ${this.barrier.name}, and then hang: nothing keeps phase ${ended} from ending before this wait has passed`,
        notes: [
          noteOn({ access: use, lane }, `ends phase ${ended}`),
          {
            message:
              "missing: a barrier or an arrival after the wait, in every waiting warp, that the next phase depends on",
          },
        ],
      }));
    }
    this.waits.clear();
    this.failedTries.clear();
    this.records = [{ signals: [], hasBytes: false }, ...this.records.slice(0, 2)];
    this.gathered = NO_KNOWLEDGE;
    this.gatheredKnown = NO_KNOWLEDGE;
    this.gatheredRemote = false;
  }

  /**
   * Whether to fail a wait although its phase is over. The first try fails whenever some schedule would let it
   * come too early, so that code which goes on regardless is caught in every run.
   */
  failsFirstTry(order: WarpOrder, { access, lane }: Use): boolean {
    if (this.failedTries.get(order)?.includes(access.instruction)) return false;
    const known = order.focus(lane).view;
    if (
      this.knowsEnd(known, this.barrier.phase - 1) ||
      !this.unorderedSignal(withOwnPast(order, known), this.records[1])
    )
      return false;
    this.failedTries.set(order, [...(this.failedTries.get(order) ?? []), access.instruction]);
    return true;
  }

  /** The lanes of `mask` have found the phase before the current one to be over. */
  onWaitPassed(
    order: WarpOrder,
    mask: number,
    wait: Use,
    byParity: boolean,
    scope: "none" | "block" | "cluster",
  ): void {
    const { phase, name } = this.barrier;
    const known = order.focus(wait.lane).view;
    if (byParity && !this.knowsEnd(known, phase - 2)) {
      const unordered = this.unorderedSignal(withOwnPast(order, known), this.records[2]);
      if (unordered) {
        order.reporter.error("barrier", wait.access.instruction, unordered.access.instruction, () => ({
          message: `${describeAccess(wait.access, wait.lane)} passed on phase ${phase - 1} of ${name}, but it can also pass before phase ${phase - 2} has ended, as the parity is then the same`,
          notes: [
            noteOn(unordered, `belongs to phase ${phase - 2}, and may come later`),
            {
              message: `missing: a wait for phase ${phase - 2}, ordered before this one; or the parity is wrong`,
            },
          ],
        }));
      }
    }
    if (byParity) this.waits.set(order, wait);
    if (phase === 0) return;
    if (scope === "none")
      order.acquireAtNextFence(
        mask,
        [this.completedInBlock, this.completed, NO_KNOWLEDGE],
        Scope.cluster,
        learn(NO_KNOWLEDGE, this.agent, this.timeOfEnd(phase - 1)),
      );
    else order.acquire(mask, scope === "cluster" ? this.completed : this.completedInBlock);
  }
}
