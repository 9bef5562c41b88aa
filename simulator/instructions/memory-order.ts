/** Fences, and the ordering that loads, stores and atomics on flags give. */
import { type FlagChain, joinFlags, NO_KNOWLEDGE } from "../checks/knowledge.ts";
import type { WarpOrder } from "../checks/warp-order.ts";
import type { Warp } from "../machine/warp.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";

export type Semantics = "weak" | "volatile" | "relaxed" | "acquire" | "release" | "acq_rel";

export function takeSemantics(decoder: Decoder, fallback: Semantics): Semantics {
  return decoder.take("weak", "volatile", "relaxed", "acquire", "release", "acq_rel") ?? fallback;
}

/** Whether the scope reaches beyond the block. */
export function takeWideScope(decoder: Decoder, fallback: boolean): boolean {
  return decoder.choose({ cta: false, cluster: true, gpu: true, sys: true }, fallback);
}

/** Takes the modifiers that only advise the caches, and the policy operand at `policyIndex` if one is named. */
export function takeCacheHints(decoder: Decoder, policyIndex: number): void {
  if (decoder.flag("L2::cache_hint")) decoder.operand(policyIndex);
  while (decoder.match(/^(L[12]::(evict_\w+|no_allocate|\d+B)|ca|cg|cs|lu|cv|wb|wt|nc|mmio)$/));
}

/** What a strong write publishes: all that its lanes know if it releases, or else what their last fence covered. */
export function publication(order: WarpOrder, mask: number, semantics: Semantics): FlagChain | null {
  const known =
    semantics === "release" || semantics === "acq_rel" ? order.release(mask) : order.fencedKnowledge(mask);
  return known === NO_KNOWLEDGE
    ? null
    : { release: { cluster: order.actor.cluster, seen: known.seen }, parents: [known.flags] };
}

/** Gathers what the lanes of one strong read find released at their addresses. */
export class Acquisition {
  private flags: FlagChain | null = null;

  add(released: FlagChain | undefined): void {
    if (released) this.flags = joinFlags(this.flags, released);
  }

  apply(order: WarpOrder, mask: number): void {
    if (this.flags) order.acquireFlags(mask, this.flags);
  }
}

/** A strong read that finds nothing new twice running is a spin: it sleeps until some flag changes. */
export function pollMemory(warp: Warp, mask: number, address: number): void {
  const { grid } = warp;
  const { signals } = grid;
  if (!warp.pollsInVain(`${address} ${signals}`)) return;
  warp.suspend(mask, {
    kind: "memory poll",
    ready: () => grid.signals !== signals,
    describe: () => "in a loop, for a value in memory that nothing changes",
    awaited: () => [],
  });
}

const NOTHING: Run = () => {};

function proxyFence(decoder: Decoder): Run {
  if (decoder.flag("tensormap::generic")) {
    takeWideScope(decoder, true);
    if (decoder.need("acquire", "release") === "acquire") decoder.operand(1);
    return NOTHING;
  }
  if (decoder.flag("alias")) return NOTHING;
  decoder.need("async", "async::generic");
  const views = decoder.choose<readonly ("sharedFenced" | "globalFenced")[]>(
    { global: ["globalFenced"], "shared::cta": ["sharedFenced"], "shared::cluster": ["sharedFenced"] },
    ["sharedFenced", "globalFenced"],
  );
  if (decoder.match(/^sync_restrict::shared::/)) {
    decoder.need("acquire", "release");
    takeWideScope(decoder, true);
  }
  return ({ order }, mask) => order?.fence(mask, ...views);
}

export const FENCE_INSTRUCTIONS: InstructionTable = {
  "fence.proxy": proxyFence,
  "membar.proxy": proxyFence,
  "fence.mbarrier_init.release.cluster":
    () =>
    ({ order }, mask) =>
      order?.memoryFence(mask, false),
  fence(decoder) {
    decoder.take("sc", "acq_rel", "acquire", "release");
    decoder.match(/^sync_restrict::shared::/);
    const isWide = takeWideScope(decoder, true);
    return ({ order }, mask) => order?.memoryFence(mask, isWide);
  },
  membar(decoder) {
    const isWide = decoder.choose({ cta: false, gl: true, sys: true });
    return ({ order }, mask) => order?.memoryFence(mask, isWide);
  },
};
