/** Barriers of a warp, a block and a cluster. */
import { WHOLE_WARP } from "../checks/access.ts";
import { ALL_LANES, countBits, firstLane } from "../lanes.ts";
import type { BarrierRequest } from "../machine/named-barrier.ts";
import type { Warp } from "../machine/warp.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { ALIGNED, type Run } from "../program/program.ts";
import { SYNC_STEPS } from "./load-store.ts";

const BARRIERS = 16;

type Reduction = (warp: Warp, lanes: number) => Pick<BarrierRequest, "votes" | "onRelease">;

function decodeReduction(decoder: Decoder): Reduction {
  const mode = decoder.need("popc", "and", "or");
  decoder.type(mode === "popc" ? "u32" : "pred");
  const choice = decoder.predicate(Math.max(decoder.operandCount - 1, 2));
  const target = mode === "popc" ? decoder.result(0) : decoder.predicateResult(0);
  return (warp, lanes) => ({
    votes: { cast: countBits(lanes), yes: countBits(warp.predicate(choice) & lanes) },
    onRelease(cast, yes) {
      if (mode !== "popc")
        warp.setPredicate(target, lanes, (mode === "and" ? yes === cast : yes > 0) ? ALL_LANES : 0);
      else for (let rest = lanes; rest !== 0; rest &= rest - 1) warp.ints[target + firstLane(rest)] = yes;
    },
  });
}

function namedBarrier(decoder: Decoder, alwaysAligned: boolean): Run {
  decoder.flag("cta");
  const action = decoder.need("sync", "arrive", "red");
  if (decoder.flag("aligned") || alwaysAligned) decoder.members = ALIGNED;
  const reduction = action === "red" ? decodeReduction(decoder) : null;
  const first = reduction ? 1 : 0;
  const idSlot = decoder.source(first);
  const countSlot =
    action === "arrive" || decoder.operandCount > 2 * first + 1 ? decoder.source(first + 1) : null;
  return (warp, mask) => {
    const { block, instruction } = warp;
    warp.charge(SYNC_STEPS);
    const id = warp.uniform(idSlot, mask, "the barrier's id");
    const count = countSlot === null ? null : warp.uniform(countSlot, mask, "the barrier's count");
    if (id < 0 || id >= BARRIERS)
      warp.fail("barrier", WHOLE_WARP, `the id ${id} is not from 0 to ${BARRIERS - 1}`);
    if (count !== null && (count <= 0 || count % 32 !== 0))
      warp.fail("barrier", WHOLE_WARP, `the count ${count} is not a positive multiple of 32`);
    warp.meet(`barrier ${id}`, mask, ALL_LANES, (lanes) =>
      block.namedBarrier(id).arrive(warp, lanes, { instruction, action, count, ...reduction?.(warp, lanes) }),
    );
  };
}

function warpBarrier(decoder: Decoder): Run {
  const memberSlot = decoder.source(0);
  return (warp, mask) => {
    warp.memberMask(memberSlot, mask);
    warp.charge(SYNC_STEPS);
    const { order } = warp;
    for (let rest = mask; rest !== 0; ) {
      const members = warp.ints[memberSlot + firstLane(rest)];
      const lanes = warp.lanesWith(memberSlot, members, rest);
      rest &= ~lanes;
      warp.meet(`lanes ${members}`, lanes, members, (arrived) => {
        if (arrived === warp.live) order?.converge();
        order?.acquire(arrived, order.release(arrived));
        return null;
      });
    }
  };
}

export const BARRIER_INSTRUCTIONS: InstructionTable = {
  bar: (decoder) => namedBarrier(decoder, true),
  barrier: (decoder) => namedBarrier(decoder, false),
  "bar.warp.sync": warpBarrier,
  "barrier.cluster.arrive"(decoder) {
    const relaxed = decoder.take("release", "relaxed") === "relaxed";
    if (decoder.flag("aligned")) decoder.members = ALIGNED;
    return (warp, mask) => {
      warp.charge(SYNC_STEPS);
      warp.block.cluster.barrier.arrive(warp, mask, relaxed);
    };
  },
  "barrier.cluster.wait"(decoder) {
    decoder.flag("acquire");
    if (decoder.flag("aligned")) decoder.members = ALIGNED;
    return (warp, mask) => warp.suspend(mask, warp.block.cluster.barrier.wait(warp, mask));
  },
};
