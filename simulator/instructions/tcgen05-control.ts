/** Allocation of tensor memory, and the commits, waits and fences that order tcgen05 operations. */
import { KINDS, WarpAgent, WHOLE_WARP } from "../checks/access.ts";
import { NO_KNOWLEDGE } from "../checks/knowledge.ts";
import { WORD } from "../machine/address-map.ts";
import {
  type Address,
  addressIn,
  addressValue,
  blockOfRank,
  resolve,
  resolvedBlock,
  takeSpace,
} from "../machine/addressing.ts";
import type { Block } from "../machine/block.ts";
import { type PairRequest, TMEM_COLUMNS } from "../machine/tensor-memory.ts";
import type { Wait, Warp } from "../machine/warp.ts";
import { B16, type Decoder, type InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import { forEachLane, multicastBlocks } from "./bulk-transfer.ts";
import { barrierAt, touchBarrier } from "./mbarrier.ts";
import { takeAligned } from "./mma-sync.ts";

/** The number of blocks that work together: 1, or 2 for a CTA pair. */
export function takeGroupSize(decoder: Decoder): 1 | 2 {
  const { architecture } = decoder.context;
  if (architecture < 100 || architecture >= 120)
    decoder.invalid(`sm_${architecture} has no tcgen05 instructions`);
  return decoder.choose<1 | 2>({ "cta_group::1": 1, "cta_group::2": 2 });
}

/** The warp's own block, or the leader and the other block of its pair. */
export function groupBlocks(warp: Warp, lane: number, size: number): Block[] {
  const { rank } = warp.block;
  return size === 1 ? [warp.block] : [rank & ~1, rank | 1].map((member) => blockOfRank(warp, lane, member));
}

function peerOf(warp: Warp): Block {
  const { order, instruction, grid } = warp;
  const peer = blockOfRank(warp, WHOLE_WARP, warp.block.rank ^ 1);
  if (order && !order.focusWarp().knows(peer.startAgent, 1)) {
    grid.reporter.departure("pair-not-started", "tmem", instruction, () => ({
      message: `${warp.describe(WHOLE_WARP)}: the other block of the pair, ${peer.name}, may not have started`,
      notes: [{ message: "missing: a cluster barrier before the first instruction with .cta_group::2" }],
    }));
  }
  return peer;
}

/** Holds a warp until one of the other block of its pair has come too. `place` gives the column for both, or nothing yet. */
function withPeer(request: PairRequest, place: (other: PairRequest) => number | undefined): Wait {
  const { warp, instruction, columns } = request;
  const peer = peerOf(warp);
  const other = peer.tmem.pairRequests.shift();
  if (!other) warp.block.tmem.pairRequests.push(request);
  else if (
    other.instruction.opcode.split(".")[1] !== instruction.opcode.split(".")[1] ||
    other.columns !== columns
  ) {
    const note = {
      message: `block ${peer.name} is here, with ${other.columns} columns`,
      location: locate(other.instruction),
    };
    warp.fail(
      "tmem",
      WHOLE_WARP,
      `the two blocks of a pair must allocate and free alike, but this one names ${columns} columns`,
      [note],
    );
  }
  return {
    kind: "barrier",
    ready(): boolean {
      const column = other && !request.done ? place(other) : undefined;
      for (const side of other && column !== undefined ? [request, other] : []) {
        side.finish(column ?? 0);
        side.done = true;
      }
      return request.done;
    },
    describe: () =>
      other
        ? `for ${columns} free columns of tensor memory`
        : `for a warp of block ${peer.name} to run the same instruction`,
    awaited: () => peer.warps,
  };
}

/** A free place for the columns in all the blocks, the lowest unless the seed is to expose a kernel that counts on that. */
function pickPlace(warp: Warp, blocks: readonly Block[], columns: number): number | undefined {
  const [own, ...others] = blocks.map(({ tmem }) => tmem.freePlaces(columns));
  const places = own.filter((place) => others.every((free) => free.includes(place)));
  // Either end will do; a place in the middle could split the room that later allocations need.
  return warp.grid.random(2) === 0 || warp.grid.reporter.isOff("tmem-base") ? places[0] : places.at(-1);
}

function allocate(decoder: Decoder): Run {
  const size = takeGroupSize(decoder);
  takeAligned(decoder);
  const slot = addressIn(takeSpace(decoder), decoder.address(0));
  decoder.type("b32");
  const count = decoder.source(1);
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { order, instruction, block } = warp;
    const columns = warp.uniform(count, mask, "the number of columns");
    warp.uniform(slot.base, mask, "the address of the result");
    const offset = resolve(warp, 0, slot, 4, 4);
    const { shared } = resolvedBlock(warp, WHOLE_WARP);
    block.tmem.checkAllocation(warp, columns);
    const finish = (column: number): void => {
      block.tmem.reserve(column, columns, instruction);
      shared.words[offset >> 2] = column;
      if (order)
        shared.shadow?.touch(
          order.focusWarp(),
          order.warpAccess(KINDS.tmemAddress, instruction, WarpAgent.converged),
          offset,
          4,
        );
    };
    const request: PairRequest = { warp, instruction, columns, finish, done: false };
    warp.suspend(
      mask,
      size === 2
        ? withPeer(request, (other) => pickPlace(warp, [block, other.warp.block], columns))
        : alone(request),
    );
  };
}

function alone(request: PairRequest): Wait {
  const { warp, columns } = request;
  const { tmem, warps } = warp.block;
  return {
    kind: "barrier",
    ready(): boolean {
      const column = request.done ? undefined : pickPlace(warp, [warp.block], columns);
      if (column !== undefined) {
        request.finish(column);
        request.done = true;
      }
      return request.done;
    },
    describe: () =>
      `for ${columns} free columns of tensor memory; the block holds ${tmem.reservedColumns} of ${TMEM_COLUMNS}`,
    awaited: () => warps,
  };
}

function deallocate(decoder: Decoder): Run {
  const size = takeGroupSize(decoder);
  takeAligned(decoder);
  decoder.type("b32");
  const [addressSlot, count] = [decoder.source(0), decoder.source(1)];
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { instruction, block } = warp;
    const address = warp.uniform(addressSlot, mask, "the address");
    const columns = warp.uniform(count, mask, "the number of columns");
    block.tmem.checkRelease(warp, address, columns);
    const request: PairRequest = {
      warp,
      instruction,
      columns,
      finish: () => block.tmem.release(address, columns, instruction),
      done: false,
    };
    const checkIdle = ({ warp: freer, instruction: site }: PairRequest): void => {
      const { order } = freer;
      if (!order) return;
      const access = order.warpAccess(KINDS.tmemFree, site, WarpAgent.converged);
      for (const { tmem } of groupBlocks(freer, WHOLE_WARP, size))
        tmem.checkIdle(order.focusWarp(), access, address, columns);
    };
    if (size === 1) {
      checkIdle(request);
      request.finish(address);
      return;
    }
    warp.suspend(
      mask,
      withPeer(request, (other) => {
        checkIdle(request);
        checkIdle(other);
        return address;
      }),
    );
  };
}

function commit(decoder: Decoder): Run {
  takeGroupSize(decoder);
  decoder.need("mbarrier::arrive::one");
  const address = addressIn(takeSpace(decoder), decoder.address(0));
  decoder.type("b64");
  const multicast = decoder.flag("multicast::cluster") ? decoder.source(1, B16) : null;
  // Triton passes a shared address where a generic one belongs; the hardware reads only the low word.
  const asShared: Address = { ...address, space: "cluster" };
  return forEachLane((warp, lane) => {
    const { order, instruction } = warp;
    const offset = resolve(warp, lane, addressValue(warp, lane, address) < WORD ? asShared : address, 8, 8);
    const blocks = multicast === null ? [resolvedBlock(warp, lane)] : multicastBlocks(warp, lane, multicast);
    const use = order?.timelineAccess(KINDS.barrierCommit, instruction, "tensor") ?? null;
    const released = order?.releaseWith(1 << lane, "tensor") ?? NO_KNOWLEDGE;
    const known = { ...released, tensorFenced: released.seen };
    for (const block of blocks) {
      const barrier = barrierAt(warp, lane, block, offset);
      touchBarrier(warp, lane, barrier, use);
      block.cluster.defer(
        () => barrier.apply({ warp, lane, instruction, use, known, published: known }, 0, 1),
        warp,
      );
    }
  });
}

function waitFor(decoder: Decoder, agent: number): Run {
  takeAligned(decoder);
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { order } = warp;
    if (order) order.reached[agent] = order.reached[WarpAgent.converged];
  };
}

export const TCGEN05_CONTROL_INSTRUCTIONS: InstructionTable = {
  "tcgen05.alloc": allocate,
  "tcgen05.dealloc": deallocate,
  "tcgen05.relinquish_alloc_permit"(decoder) {
    takeGroupSize(decoder);
    takeAligned(decoder);
    return (warp, mask) => {
      warp.requireWholeWarp(mask);
      warp.block.tmem.relinquishedAt = warp.instruction;
    };
  },
  "tcgen05.commit": commit,
  "tcgen05.wait::ld": (decoder) => waitFor(decoder, WarpAgent.tmemLoad),
  "tcgen05.wait::st": (decoder) => waitFor(decoder, WarpAgent.tmemStore),
  "tcgen05.fence::before_thread_sync":
    () =>
    ({ order }, mask) =>
      order?.fence(mask, "tensorFenced"),
  "tcgen05.fence::after_thread_sync":
    () =>
    ({ order }, mask) =>
      order?.tensorFenceAfter(mask),
};
