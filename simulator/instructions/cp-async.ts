/** Per-thread asynchronous copies. The bytes move at once; the checker holds them busy until they are waited for. */
import { KINDS } from "../checks/access.ts";
import { NO_KNOWLEDGE } from "../checks/knowledge.ts";
import type { TimelineName } from "../checks/warp-order.ts";
import { firstLane } from "../lanes.ts";
import { addressIn, resolve, takeSpace } from "../machine/addressing.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { FALSE, type Run } from "../program/program.ts";
import { MEMORY_STEPS } from "./load-store.ts";
import { findBarrier, touchBarrier } from "./mbarrier.ts";
import { takeCacheHints } from "./memory-order.ts";

function copy(decoder: Decoder): Run {
  const hasPolicy = decoder.syntax.opcode.includes("cache_hint");
  decoder.need("ca", "cg");
  takeCacheHints(decoder, decoder.operandCount - 1);
  decoder.need("shared", "shared::cta");
  decoder.need("global");
  const to = addressIn("shared", decoder.address(0));
  const from = addressIn("global", decoder.address(1));
  const size = decoder.immediate(2, 4, 16);
  if (size & (size - 1)) decoder.invalid(`the size ${size} is not 4, 8 or 16`);
  const hasExtra = decoder.operandCount > (hasPolicy ? 4 : 3);
  const isPredicate = hasExtra && decoder.registerBits(3) === 1;
  const ignoreSource = isPredicate ? decoder.predicate(3) : FALSE;
  const sourceSize = hasExtra && !isPredicate ? decoder.source(3) : decoder.constant(size);
  return (warp, mask) => {
    const { order, instruction, ints } = warp;
    const read = order?.timelineAccess(KINDS.copyRead, instruction, "copy");
    const write = order?.timelineAccess(KINDS.copyWrite, instruction, "copy");
    const ignored = warp.predicate(ignoreSource);
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const bytes = ignored & (1 << lane) ? 0 : ints[sourceSize + lane] >>> 0;
      if (bytes > size)
        warp.fail("illegal", lane, `the source size ${bytes} is larger than the copy's ${size} bytes`);
      const target = resolve(warp, lane, to, size, size);
      const shared = warp.region;
      const source = bytes > 0 ? resolve(warp, lane, from, bytes, size) : 0;
      const global = warp.region;
      let difference = 0;
      for (let at = 0; at < size; at += 4) {
        let word = at < bytes ? global.words[(source + at) >>> 2] : 0;
        if (at < bytes && bytes - at < 4) word &= ~(-1 << (8 * (bytes - at)));
        difference |= shared.words[(target + at) >> 2] ^ word;
        shared.words[(target + at) >> 2] = word;
      }
      if (!order || !read || !write) continue;
      order.focus(lane);
      if (bytes > 0) global.shadow?.touch(order, read, source, bytes);
      shared.shadow?.touch(order, write, target, size, difference === 0);
    }
    warp.charge(2 * MEMORY_STEPS);
  };
}

export function commitGroup(...names: readonly TimelineName[]): Run {
  return ({ order }, mask) => {
    if (!order) return;
    for (const name of names) order.timeline(name).commit(mask, order.now);
    order.now++;
  };
}

export function waitForGroups(pending: number, ...names: readonly TimelineName[]): Run {
  return ({ order }, mask) => {
    for (const name of names) order?.timeline(name).wait(mask, pending);
  };
}

export const MAX_PENDING_GROUPS = 2 ** 31 - 1;

function arriveWhenCopied(decoder: Decoder): Run {
  const counted = decoder.flag("noinc");
  const address = addressIn(takeSpace(decoder), decoder.address(0));
  decoder.type("b64");
  return (warp, mask) => {
    const { order, instruction } = warp;
    const use = order?.timelineAccess(KINDS.barrierBytes, instruction, "copy") ?? null;
    const known = order?.releaseWith(mask, "copy") ?? NO_KNOWLEDGE;
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const barrier = findBarrier(warp, lane, address);
      touchBarrier(warp, lane, barrier, use);
      if (!counted) barrier.pending++;
      warp.block.cluster.defer(
        () => barrier.apply({ warp, lane, instruction, use, known, published: known }, 0, 1),
        warp,
      );
    }
  };
}

export const CP_ASYNC_INSTRUCTIONS: InstructionTable = {
  "cp.async": copy,
  "cp.async.commit_group": () => commitGroup("copy"),
  "cp.async.wait_group": (decoder) => waitForGroups(decoder.immediate(0, 0, MAX_PENDING_GROUPS), "copy"),
  "cp.async.wait_all"() {
    const [commit, wait] = [commitGroup("copy"), waitForGroups(0, "copy")];
    return (warp, mask) => {
      commit(warp, mask);
      wait(warp, mask);
    };
  },
  "cp.async.mbarrier.arrive": arriveWhenCopied,
};
