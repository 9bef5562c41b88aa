/** What all bulk copies share: moving bytes, and telling when they have arrived. */
import { type Access, type AccessKind, KINDS } from "../checks/access.ts";
import { NO_KNOWLEDGE } from "../checks/knowledge.ts";
import { hex } from "../diagnostics.ts";
import { firstLane, lanesOf } from "../lanes.ts";
import { type Address, blockOfRank, resolve, resolvedBlock } from "../machine/addressing.ts";
import type { Block } from "../machine/block.ts";
import type { MBarrier } from "../machine/mbarrier.ts";
import type { Region } from "../machine/region.ts";
import type { Warp } from "../machine/warp.ts";
import type { Run } from "../program/program.ts";
import { barrierAt, touchBarrier } from "./mbarrier.ts";
import { type Reducer, reduceRange } from "./reduction.ts";

/** The bytes that count as one step. */
export const BYTES_PER_STEP = 16;

export function forEachLane(issue: (warp: Warp, lane: number) => void): Run {
  return (warp, mask) => {
    for (let rest = mask; rest !== 0; rest &= rest - 1) issue(warp, firstLane(rest));
  };
}

export interface Reduction {
  readonly reducer: Reducer;
  readonly elementBytes: number;
}

/** One bulk operation by one thread. Its accesses are null without checks. */
export class BulkTransfer {
  private readonly warp: Warp;
  private readonly lane: number;
  private readonly read: Access | null;
  private readonly write: Access | null;
  private readonly reduction: Reduction | null;

  private constructor(
    warp: Warp,
    lane: number,
    read: Access | null,
    write: Access | null,
    reduction: Reduction | null,
  ) {
    this.warp = warp;
    this.lane = lane;
    this.read = read;
    this.write = write;
    this.reduction = reduction;
  }

  /** A transfer that the thread's next `cp.async.bulk.commit_group` covers. */
  static inGroup(warp: Warp, lane: number, reduction: Reduction | null): BulkTransfer {
    const { order, instruction } = warp;
    const read = order?.timelineAccess(KINDS.bulkStoreRead, instruction, "bulkRead") ?? null;
    const write =
      order?.timelineAccess(
        reduction ? KINDS.bulkStoreReduce : KINDS.bulkStoreWrite,
        instruction,
        "bulkWrite",
      ) ?? null;
    return new BulkTransfer(warp, lane, read, write, reduction);
  }

  /** A transfer that completes `bytes` on an mbarrier, at a moment that the seed picks. */
  static onBarrier(
    warp: Warp,
    lane: number,
    barrier: MBarrier,
    bytes: number,
    reduction: Reduction | null = null,
  ): BulkTransfer {
    const { order, instruction } = warp;
    const phases = barrier.order;
    const access = (kind: AccessKind): Access | null =>
      order && phases && order.access(kind, instruction, phases.agent, lane, Infinity);
    const accesses = [
      KINDS.barrierBytes,
      KINDS.bulkLoadRead,
      reduction ? KINDS.bulkLoadReduce : KINDS.bulkLoadWrite,
    ].map(access);
    const [use, read, write] = accesses;
    touchBarrier(warp, lane, barrier, use);
    const known = order?.release(1 << lane) ?? NO_KNOWLEDGE;
    warp.block.cluster.defer(() => {
      for (const landed of accesses) if (landed && phases) landed.time = phases.currentPhaseEnd;
      barrier.apply({ warp, lane, instruction, use, known, published: known }, -bytes, 0);
    });
    return new BulkTransfer(warp, lane, read, write, reduction);
  }

  noteRead(region: Region, offset: number, bytes: number): void {
    const { order } = this.warp;
    if (order && this.read) region.shadow?.touch(order.focus(this.lane), this.read, offset, bytes);
  }

  noteWrite(region: Region, offset: number, bytes: number): void {
    const { order } = this.warp;
    if (order && this.write) region.shadow?.touch(order.focus(this.lane), this.write, offset, bytes);
    this.warp.charge(Math.ceil(bytes / BYTES_PER_STEP));
  }

  /** Copies or reduces, without telling the checker. */
  move(target: Region, to: number, source: Region, from: number, bytes: number): void {
    if (this.reduction) {
      reduceRange(this.reduction.reducer, this.reduction.elementBytes, target, to, source, from, bytes);
      return;
    }
    const words = (to | from) & 3 ? 0 : bytes >> 2;
    for (let word = 0; word < words; word++)
      target.words[(to >>> 2) + word] = source.words[(from >>> 2) + word];
    for (let byte = 4 * words; byte < bytes; byte++) target.bytes[to + byte] = source.bytes[from + byte];
  }
}

/** Where a load into shared memory goes. */
export interface Delivery {
  readonly address: Address;
  readonly barrier: Address;
  /** The slot of the multicast mask. */
  readonly multicast: number | null;
  /** `.cta_group::2`: the barrier may be in the other block of the receiver's pair. */
  readonly paired: boolean;
}

/** The offset that the bytes go to, and each block that receives them with the barrier that counts them. */
export function receiversOf(
  warp: Warp,
  lane: number,
  delivery: Delivery,
  bytes: number,
  alignment: number,
): [number, [Block, MBarrier][]] {
  const offset = resolve(warp, lane, delivery.address, bytes, alignment);
  const named = resolvedBlock(warp, lane);
  const barrierOffset = resolve(warp, lane, delivery.barrier, 8, 8);
  const counter = resolvedBlock(warp, lane);
  if (delivery.multicast === null) {
    if (counter !== named && !(delivery.paired && counter.rank === (named.rank ^ 1))) {
      warp.fail(
        "barrier",
        lane,
        `the bytes go to block ${named.name}, but the mbarrier is in block ${counter.name}`,
      );
    }
    return [offset, [[named, barrierAt(warp, lane, counter, barrierOffset)]]];
  }
  return [
    offset,
    multicastBlocks(warp, lane, delivery.multicast).map((block) => {
      const owner = delivery.paired ? blockOfRank(warp, lane, (block.rank & ~1) | (counter.rank & 1)) : block;
      return [block, barrierAt(warp, lane, owner, barrierOffset)];
    }),
  ];
}

export function multicastBlocks(warp: Warp, lane: number, slot: number): Block[] {
  const mask = warp.ints[slot + lane] & 0xffff;
  const { blocks } = warp.block.cluster;
  if (mask === 0 || mask >> blocks.length !== 0) {
    warp.fail(
      "out-of-range",
      lane,
      `the multicast mask ${hex(mask)} does not name blocks of a cluster of ${blocks.length}`,
    );
  }
  return lanesOf(mask).map((rank) => blocks[rank]);
}
