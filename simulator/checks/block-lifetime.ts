import type { Block } from "../machine/block.ts";
import type { Warp } from "../machine/warp.ts";
import { locate } from "../ptx/source.ts";
import type { Finding } from "../reporter.ts";
import { type Access, describeAccess, KINDS, WarpAgent } from "./access.ts";
import { join, knows, NO_KNOWLEDGE } from "./knowledge.ts";
import type { WarpOrder } from "./warp-order.ts";

const CLUSTER_BARRIER_AT_END =
  "missing: a cluster barrier before the block exits, or a wait that sees this access end";

/** Checks that a block's shared memory is used only between its start and its exit. */
export class BlockLifetime {
  private readonly block: Block;
  /** By agent, the last access that is asynchronous or comes from another block. */
  private readonly visitors = new Map<number, { readonly access: Access; readonly lane: number }>();
  private lastAccess: Access | null = null;
  private lastLane = 0;
  /** Lanes that have exited. What they knew is worked out only if there are visitors. */
  private readonly exits: [WarpOrder, number][] = [];

  constructor(block: Block) {
    this.block = block;
  }

  visit(order: WarpOrder, access: Access, lane: number): void {
    const { block } = this;
    const isRemote = access.actor.block !== block.index;
    if (
      (!isRemote && access.kind.completion === null) ||
      (access === this.lastAccess && lane === this.lastLane)
    )
      return;
    this.lastAccess = access;
    this.lastLane = lane;
    this.visitors.set(access.agent + lane, { access, lane });
    if (!isRemote) return;
    if (block.liveWarps === 0)
      this.report(
        order,
        access,
        lane,
        `uses the shared memory of block ${block.name}, which has exited`,
        CLUSTER_BARRIER_AT_END,
      );
    else if (!order.knows(block.startAgent, 1)) {
      this.report(
        order,
        access,
        lane,
        `uses the shared memory of block ${block.name}, which may not have started`,
        "missing: a cluster barrier before the first access to another block",
      );
    }
  }

  private report(
    { reporter }: WarpOrder,
    access: Access,
    lane: number,
    problem: string,
    step: string,
    exit?: Warp,
  ): void {
    const finding = (): Finding => ({
      message: `${describeAccess(access, lane)} ${problem}`,
      notes: [
        ...(exit ? [{ message: "the block exits here", location: locate(exit.instruction) }] : []),
        { message: step },
      ],
    });
    if (access.kind === KINDS.barrierCommit)
      reporter.departure("commit-in-flight", "exit", access.instruction, finding);
    else if (access.kind === KINDS.copyWrite)
      reporter.departure("cp-async-at-exit", "exit", access.instruction, finding);
    else if (access.kind === KINDS.bulkStoreRead)
      reporter.departure("tma-store-at-exit", "exit", access.instruction, finding);
    else reporter.error("exit", access.instruction, null, finding);
  }

  noteExit({ order }: Warp, mask: number): void {
    if (order) this.exits.push([order, mask]);
  }

  checkEnd(last: Warp): void {
    if (this.visitors.size === 0 || !last.order) return;
    const atExit = this.exits.reduce(
      (known, [order, mask]) => join(known, order.release(mask)),
      NO_KNOWLEDGE,
    );
    for (const [agent, { access, lane }] of this.visitors) {
      const { actor, kind, time } = access;
      // A block's own commit may outlive it: what matters is that the MMAs before it are complete.
      if (kind === KINDS.barrierCommit && actor.block === this.block.index) continue;
      const witness = kind.completion === null ? actor.firstAgent + WarpAgent.passed : agent;
      if (knows(atExit, actor.cluster, witness, time)) continue;
      const step =
        actor.block === this.block.index
          ? `missing before the exit: ${kind.completion}`
          : CLUSTER_BARRIER_AT_END;
      this.report(
        last.order,
        access,
        lane,
        `may still use the shared memory of block ${this.block.name} when that block exits`,
        step,
        last,
      );
    }
  }
}
