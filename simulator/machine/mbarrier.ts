import { type Access, describeAccess, shortName } from "../checks/access.ts";
import type { Knowledge } from "../checks/knowledge.ts";
import { PhaseOrder } from "../checks/phase-order.ts";
import { SimulatorError } from "../diagnostics.ts";
import type { Instruction } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import type { Block } from "./block.ts";
import { canReach } from "./deadlock.ts";
import type { Wait, Warp } from "./warp.ts";

/** The largest count of arrivals or bytes. */
export const MAX_COUNT = 2 ** 20 - 1;

/** An arrival, an expectation of bytes or a completion of bytes, on its way to an mbarrier. */
export interface Signal {
  readonly warp: Warp;
  readonly lane: number;
  readonly instruction: Instruction;
  /** The use of the barrier's bytes that sent it. Null without checks. */
  readonly use: Access | null;
  /** What its sender knew. */
  readonly known: Knowledge;
  /** What a waiter learns from it. */
  readonly published: Knowledge;
}

const SIGNALLING = /^(mbarrier\.(arrive|complete_tx)|tcgen05\.commit|cp\.async\.mbarrier)|complete_tx/;

export class MBarrier {
  phase = 0;
  expected: number;
  pending: number;
  /** Bytes expected and not yet complete. Negative when bytes come first. */
  tx = 0;
  valid = true;
  readonly block: Block;
  readonly offset: number;
  /** Null without checks. */
  readonly order: PhaseOrder | null;
  private readonly signallers = new Set<Warp>();

  constructor(block: Block, offset: number, count: number) {
    this.block = block;
    this.offset = offset;
    this.expected = count;
    this.pending = count;
    this.order = block.cluster.grid.checks
      ? new PhaseOrder(this, block.mbarriers.get(offset)?.order ?? null)
      : null;
  }

  get name(): string {
    return `the mbarrier in ${this.block.describe(this.offset)}`;
  }

  /** Adds `bytes` to the byte count, then makes `arrivals` arrivals. */
  apply(signal: Signal, bytes: number, arrivals: number): void {
    if (!this.valid) return;
    this.signallers.add(signal.warp);
    this.order?.onSignal(signal, bytes < 0);
    this.tx += bytes;
    if (Math.abs(this.tx) > MAX_COUNT)
      this.fail(signal, `takes the byte count of ${this.name} to ${this.tx}, beyond ${MAX_COUNT}`);
    if (arrivals > this.pending) {
      this.fail(
        signal,
        `makes ${arrivals} arrivals on ${this.name}, whose phase ${this.phase} has ${this.describeCounts()}`,
      );
    }
    this.pending -= arrivals;
    if (this.pending !== 0 || this.tx !== 0) return;
    this.phase++;
    this.pending = this.expected;
    this.block.cluster.grid.progress++;
    this.order?.onPhaseEnd(signal);
  }

  private fail({ use, lane, instruction }: Signal, problem: string): never {
    throw new SimulatorError(
      "barrier",
      `${use ? describeAccess(use, lane) : shortName(instruction)} ${problem}`,
      locate(instruction),
    );
  }

  private describeCounts(): string {
    const bytes =
      this.tx < 0 ? `${-this.tx} more bytes received than expected` : `${this.tx} bytes outstanding`;
    return `${this.pending} of ${this.expected} arrivals pending and ${bytes}`;
  }

  /** Sleeps until the current phase ends. */
  waitFor(waiter: Warp): Wait {
    const { phase } = this;
    return {
      kind: "mbarrier poll",
      ready: () => this.phase !== phase,
      describe: () =>
        `for phase ${phase} (parity ${phase & 1}) of ${this.name}, which has ${this.describeCounts()}`,
      awaited: () => {
        if (this.pending === 0 && this.tx < 0) return [];
        const candidates =
          this.signallers.size > 0
            ? [...this.signallers]
            : this.block.cluster.warps.filter((warp) => warp !== waiter);
        return candidates.filter((warp) => canReach(warp, ({ opcode }) => SIGNALLING.test(opcode)));
      },
    };
  }
}
