/** The `mbarrier` instructions. */
import { type Access, KINDS, Scope, WarpAgent } from "../checks/access.ts";
import { type Knowledge, learn, NO_KNOWLEDGE } from "../checks/knowledge.ts";
import { firstLane } from "../lanes.ts";
import { type Address, addressIn, resolve, resolvedBlock, takeSpace } from "../machine/addressing.ts";
import type { Block } from "../machine/block.ts";
import { MAX_COUNT, MBarrier } from "../machine/mbarrier.ts";
import type { Warp } from "../machine/warp.ts";
import { B64, type Decoder, type InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import { lanewise } from "./lanewise.ts";
import { SYNC_STEPS } from "./load-store.ts";
import { takeScope, takeSemantics } from "./memory-order.ts";

const BARRIER_BYTES = 8;

export function barrierAt(warp: Warp, lane: number, block: Block, offset: number): MBarrier {
  const barrier = block.mbarriers.get(offset);
  if (barrier?.valid) return barrier;
  const problem = barrier ? "the mbarrier has been invalidated" : "no mbarrier has been initialised";
  const step = barrier
    ? "a barrier between this use and the mbarrier.inval"
    : "mbarrier.init, and then a barrier, before this use";
  return warp.fail("barrier", lane, `${problem} in ${block.describe(offset)}`, [
    { message: `missing: ${step}` },
  ]);
}

export function findBarrier(warp: Warp, lane: number, address: Address): MBarrier {
  const offset = resolve(warp, lane, address, BARRIER_BYTES, BARRIER_BYTES);
  return barrierAt(warp, lane, resolvedBlock(warp, lane), offset);
}

/** Checks a use of the barrier's bytes against its init and inval. */
export function touchBarrier(
  { order }: Warp,
  lane: number,
  { block, offset }: MBarrier,
  use: Access | null,
): void {
  if (order && use) block.shared.shadow?.touch(order.focus(lane), use, offset, BARRIER_BYTES);
}

function takeAddress(decoder: Decoder, index: number): Address {
  const address = addressIn(takeSpace(decoder), decoder.address(index));
  decoder.type("b64");
  return address;
}

function countIn(warp: Warp, lane: number, slot: number, what: string, minimum: number): number {
  const count = warp.ints[slot + lane];
  if (count < minimum || count > MAX_COUNT)
    warp.fail("barrier", lane, `the ${what} ${count >>> 0} is not from ${minimum} to ${MAX_COUNT}`);
  return count;
}

function initialize(decoder: Decoder): Run {
  const address = takeAddress(decoder, 0);
  const count = decoder.source(1);
  return (warp, mask) => {
    const { order, instruction } = warp;
    const access = order?.laneAccess(KINDS.barrierInit, instruction) ?? null;
    const fresh = new Set<MBarrier>();
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const offset = resolve(warp, lane, address, BARRIER_BYTES, BARRIER_BYTES);
      const block = resolvedBlock(warp, lane);
      const earlier = block.mbarriers.get(offset);
      if (earlier && fresh.has(earlier)) continue;
      if (order && earlier?.valid) {
        warp.grid.reporter.error("barrier", instruction, null, () => ({
          message: `${warp.describe(lane)} initialises ${earlier.name} again`,
          notes: [
            { message: "missing: mbarrier.inval before this; or only one thread should initialise it" },
          ],
        }));
      }
      const barrier = new MBarrier(block, offset, countIn(warp, lane, count, "arrival count", 1));
      block.mbarriers.set(offset, barrier);
      fresh.add(barrier);
      touchBarrier(warp, lane, barrier, access);
    }
  };
}

function invalidate(decoder: Decoder): Run {
  const address = takeAddress(decoder, 0);
  return (warp, mask) => {
    const access = warp.order?.laneAccess(KINDS.barrierInval, warp.instruction) ?? null;
    const barriers = new Map<MBarrier, number>();
    for (let rest = mask; rest !== 0; rest &= rest - 1)
      barriers.set(findBarrier(warp, firstLane(rest), address), firstLane(rest));
    for (const [barrier, lane] of barriers) {
      touchBarrier(warp, lane, barrier, access);
      barrier.valid = false;
    }
  };
}

interface Sending {
  readonly use: Access | null;
  readonly known: Knowledge;
  readonly published: Knowledge;
}

const UNCHECKED: Sending = { use: null, known: NO_KNOWLEDGE, published: NO_KNOWLEDGE };

function send({ order, instruction }: Warp, mask: number, relaxed: boolean, clusterScope: boolean): Sending {
  if (!order) return UNCHECKED;
  const use = order.laneAccess(KINDS.barrierUse, instruction);
  const known = learn(
    order.release(mask, clusterScope && !relaxed),
    order.actor.firstAgent + WarpAgent.wgmmaReleased,
    order.reached[WarpAgent.wgmma],
  );
  return { use, known, published: relaxed ? order.releaseRelaxed(mask) : known };
}

function arrive(decoder: Decoder, drops: boolean): Run {
  const expectsBytes = decoder.flag("expect_tx");
  const mustNotComplete = decoder.flag("noComplete");
  const relaxed = takeSemantics(decoder, "release") === "relaxed";
  const clusterScope = takeScope(decoder, Scope.block) > Scope.block;
  const address = takeAddress(decoder, 1);
  const operand = expectsBytes || decoder.operandCount > 2 ? decoder.source(2) : decoder.constant(1);
  const token = decoder.result(0, B64);
  return (warp, mask) => {
    const { ints, instruction } = warp;
    const sending = send(warp, mask, relaxed, clusterScope);
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const barrier = findBarrier(warp, lane, address);
      const bytes = expectsBytes ? countIn(warp, lane, operand, "byte count", 0) : 0;
      const arrivals = expectsBytes ? 1 : countIn(warp, lane, operand, "arrival count", 1);
      const { phase, pending } = barrier;
      touchBarrier(warp, lane, barrier, sending.use);
      if (drops) barrier.expected -= arrivals;
      barrier.apply({ warp, lane, instruction, ...sending }, bytes, arrivals);
      if (mustNotComplete && barrier.phase !== phase)
        warp.fail("barrier", lane, `a .noComplete arrival completes phase ${phase} of ${barrier.name}`);
      ints[token + lane] = phase;
      ints[token + SLOT + lane] = pending;
    }
    warp.charge(SYNC_STEPS);
  };
}

function changeBytes(decoder: Decoder, sign: number): Run {
  takeSemantics(decoder, "relaxed");
  takeScope(decoder);
  const address = takeAddress(decoder, 0);
  const bytes = decoder.source(1);
  return (warp, mask) => {
    const sending = send(warp, mask, true, false);
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const barrier = findBarrier(warp, lane, address);
      touchBarrier(warp, lane, barrier, sending.use);
      barrier.apply(
        { warp, lane, instruction: warp.instruction, ...sending },
        sign * countIn(warp, lane, bytes, "byte count", 0),
        0,
      );
    }
  };
}

function wait(decoder: Decoder, takesTimeLimit: boolean): Run {
  const byParity = decoder.flag("parity");
  const relaxed = takeSemantics(decoder, "acquire") === "relaxed";
  const isWide = takeScope(decoder, Scope.block) > Scope.block;
  const address = takeAddress(decoder, 1);
  const state = byParity ? decoder.source(2) : decoder.source(2, B64);
  if (takesTimeLimit && decoder.operandCount > 3) decoder.source(3);
  const target = decoder.predicateResult(0);
  const scope = relaxed ? "none" : isWide ? "cluster" : "block";
  return (warp, mask) => {
    const { ints, order } = warp;
    for (let rest = mask; rest !== 0; ) {
      const lane = firstLane(rest);
      const value = ints[state + lane];
      const lanes = warp.lanesWith(
        state,
        value,
        warp.lanesWith(address.base, ints[address.base + lane], rest),
      );
      rest &= ~lanes;
      const barrier = findBarrier(warp, lane, address);
      if (barrier.block !== warp.block)
        warp.fail(
          "barrier",
          lane,
          `a thread can wait only on its own block's barriers, not on ${barrier.name}`,
        );
      const over = byParity ? ((barrier.phase ^ value) & 1) === 1 : barrier.phase !== value;
      const use = order?.laneAccess(KINDS.barrierUse, warp.instruction) ?? null;
      // The first and the last lane stand for the others: at most one of them can have made the barrier.
      touchBarrier(warp, lane, barrier, use);
      touchBarrier(warp, 31 - Math.clz32(lanes), barrier, use);
      const passes = over && !(order && use && barrier.order?.failsFirstTry(order, { access: use, lane }));
      warp.setPredicate(target, lanes, passes ? lanes : 0);
      if (passes && order && use)
        barrier.order?.onWaitPassed(order, lanes, { access: use, lane }, byParity, scope);
      if (over) continue;
      if (warp.pollsInVain(`${barrier.offset} ${barrier.phase}`) || lanes !== mask)
        warp.suspend(lanes, barrier.waitFor(warp));
      else warp.yield();
    }
    warp.charge(SYNC_STEPS);
  };
}

export const MBARRIER_INSTRUCTIONS: InstructionTable = {
  "mbarrier.init": initialize,
  "mbarrier.inval": invalidate,
  "mbarrier.arrive": (decoder) => arrive(decoder, false),
  "mbarrier.arrive_drop": (decoder) => arrive(decoder, true),
  "mbarrier.expect_tx": (decoder) => changeBytes(decoder, 1),
  "mbarrier.complete_tx": (decoder) => changeBytes(decoder, -1),
  "mbarrier.test_wait": (decoder) => wait(decoder, false),
  "mbarrier.try_wait": (decoder) => wait(decoder, true),
  "mbarrier.pending_count.b64": (decoder) =>
    lanewise(decoder, "i=l", (_: number, pending: number) => pending),
};
