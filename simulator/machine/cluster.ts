import { Agents } from "../checks/warp-order.ts";
import { SimulatorError } from "../diagnostics.ts";
import { Block } from "./block.ts";
import { ClusterBarrier } from "./cluster-barrier.ts";
import { describeWarps } from "./deadlock.ts";
import { coordinatesOf, type Dim3, type Grid, volume } from "./grid.ts";
import type { Warp } from "./warp.ts";

/** The most instructions that a warp runs before another gets its turn. */
const MAX_TURN = 2048;
const STEPS_PER_REPORT = 2 ** 18;

/** Blocks that run together, and the schedule of their warps. A launch without clusters has clusters of one. */
export class Cluster {
  readonly grid: Grid;
  readonly index: number;
  readonly id: Dim3;
  readonly agents = new Agents();
  readonly blocks: Block[] = [];
  readonly barrier: ClusterBarrier;
  steps = 0;
  /** The warps that have not exited. */
  warps: Warp[];
  /** Signals that asynchronous operations have yet to deliver. Those in one queue arrive in order. */
  private readonly queues = new Map<object, (() => void)[]>();

  constructor(grid: Grid, index: number) {
    this.grid = grid;
    this.index = index;
    this.id = coordinatesOf(index, grid.clusterCounts);
    for (let rank = 0; rank < volume(grid.clusterShape); rank++) this.blocks.push(new Block(this, rank));
    this.warps = this.blocks.flatMap((block) => block.warps);
    this.barrier = new ClusterBarrier(this);
  }

  /** Runs `deliver` at some later point, after what was deferred earlier under the same `queue`. */
  defer(deliver: () => void, queue: object = deliver): void {
    const waiting = this.queues.get(queue);
    if (waiting) waiting.push(deliver);
    else this.queues.set(queue, [deliver]);
  }

  private deliverSome(): void {
    for (const [key, queue] of this.queues) {
      if (this.grid.random(2) === 0) continue;
      for (const deliver of queue.splice(0, 1 + this.grid.random(queue.length))) deliver();
      if (queue.length === 0) this.queues.delete(key);
    }
  }

  /** Runs until no warp can go on. */
  run(onProgress: () => void): void {
    const { random, stepLimit } = this.grid;
    let reportedAt = this.steps;
    for (let ran = true; ran || this.queues.size > 0; ) {
      ran = this.queues.size > 0;
      this.deliverSome();
      const { warps } = this;
      for (let turn = 0; turn < warps.length; turn++) {
        const pick = turn + random(warps.length - turn);
        const warp = warps[pick];
        warps[pick] = warps[turn];
        warps[turn] = warp;
        const steps = warp.run(1 + (random(MAX_TURN) >> random(8)));
        this.steps += steps;
        ran ||= steps > 0;
        if (this.steps > stepLimit) throw this.stepLimitError();
      }
      if (this.steps > reportedAt + STEPS_PER_REPORT) {
        reportedAt = this.steps;
        onProgress();
      }
      if (warps.some((warp) => warp.live === 0)) this.warps = warps.filter((warp) => warp.live !== 0);
    }
  }

  private stepLimitError(): SimulatorError {
    const notes = describeWarps(this.warps);
    const running = notes.find(({ message }) => message.includes("running")) ?? notes[0];
    const message = `the kernel has not ended after the limit of ${this.grid.stepLimit} steps for one cluster`;
    return new SimulatorError("step-limit", message, running?.location, [
      ...notes,
      { message: "if it only needs longer, raise the step limit" },
    ]);
  }

  /** Whether some lanes sleep in a loop that polls. */
  isPolling(what: "memory poll" | "mbarrier poll"): boolean {
    return this.warps.some((warp) => warp.groups.some(({ wait }) => wait?.kind === what));
  }

  /** Lets every sleeping poll try again: the loop around it may have another way out. */
  wakePolls(): void {
    for (const warp of this.warps) {
      for (const group of warp.groups) {
        if (group.wait?.kind === "memory poll" || group.wait?.kind === "mbarrier poll") group.wait = null;
      }
    }
  }

  recycleRegisters(): void {
    for (const block of this.blocks) for (const warp of block.warps) this.grid.spareRegisters.push(warp.ints);
  }
}
