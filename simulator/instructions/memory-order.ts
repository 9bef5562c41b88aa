/** Fences, and the ordering that loads, stores and atomics on flags give. */

import { Scope } from "../checks/access.ts";
import type { ByScope, Released } from "../checks/flags.ts";
import { acquirable, continued, joinByScope, NOTHING_BY_SCOPE, released } from "../checks/flags.ts";
import { NO_KNOWLEDGE } from "../checks/knowledge.ts";
import type { Shadow } from "../checks/shadow.ts";
import type { WarpOrder } from "../checks/warp-order.ts";
import type { Warp } from "../machine/warp.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";

export type Semantics = "weak" | "volatile" | "relaxed" | "acquire" | "release" | "acq_rel";

export function takeSemantics(decoder: Decoder, fallback: Semantics): Semantics {
  return decoder.take("weak", "volatile", "relaxed", "acquire", "release", "acq_rel") ?? fallback;
}

export function takeScope(decoder: Decoder, fallback: Scope = Scope.grid): Scope {
  return decoder.choose<Scope>(
    { cta: Scope.block, cluster: Scope.cluster, gpu: Scope.grid, sys: Scope.grid },
    fallback,
  );
}

/** Takes the modifiers that only advise the caches, and the policy operand at `policyIndex` if one is named. */
export function takeCacheHints(decoder: Decoder, policyIndex: number): void {
  if (decoder.flag("L2::cache_hint")) decoder.operand(policyIndex);
  while (decoder.match(/^(L[12]::(evict_\w+|no_allocate|\d+B)|ca|cg|cs|lu|cv|wb|wt|mmio)$/));
}

/** One execution of a strong access: what its lanes publish on their flags, and what they find there. */
export class FlagAccess {
  private readonly order: WarpOrder;
  private readonly semantics: Semantics;
  private readonly scope: Scope;
  private readonly published: ByScope;
  private readonly own: Released | null;
  /** The lanes that read each release. */
  private readonly found = new Map<Released, number>();

  /** `writers` are the lanes that write: none, for a load. */
  constructor(order: WarpOrder, writers: number, semantics: Semantics, scope: Scope) {
    this.order = order;
    this.semantics = semantics;
    this.scope = scope;
    this.published = writers === 0 ? NOTHING_BY_SCOPE : order.publication(writers, this.releases, scope);
    this.own = released(order.actor, this.published);
  }

  private get releases(): boolean {
    return this.semantics === "release" || this.semantics === "acq_rel";
  }

  read({ releases }: Shadow, offset: number, lane: number): void {
    const flag = releases.get(offset);
    if (flag) this.found.set(flag, (this.found.get(flag) ?? 0) | (1 << lane));
  }

  write(shadow: Shadow, offset: number, lane: number, isAtomic: boolean): void {
    const { order, published } = this;
    let { own } = this;
    if (this.releases) order.noteRelease(shadow, offset, lane, published);
    else {
      const earlier = order.earlierRelease(shadow, offset, lane);
      if (earlier) own = released(order.actor, joinByScope(published, earlier, this.scope));
    }
    if (own) shadow.releases.set(offset, isAtomic ? continued(shadow.releases.get(offset), own) : own);
    else if (!isAtomic) shadow.releases.delete(offset);
  }

  /** Call it after all lanes have made their access. */
  finish(): void {
    const { order, semantics, scope } = this;
    for (const [flag, lanes] of this.found) {
      const found = acquirable(flag, order.actor);
      order.acquireAtNextFence(lanes, found, scope, { ...NO_KNOWLEDGE, observed: flag.observed });
      if (semantics === "acquire" || semantics === "acq_rel") order.acquireUpTo(lanes, found, scope);
    }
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
  if (decoder.flag("alias")) return NOTHING;
  decoder.need("async", "async::generic");
  const views = decoder.choose<readonly ("sharedFenced" | "globalFenced")[]>(
    { global: ["globalFenced"], "shared::cta": ["sharedFenced"], "shared::cluster": ["sharedFenced"] },
    ["sharedFenced", "globalFenced"],
  );
  if (decoder.match(/^sync_restrict::shared::/)) {
    decoder.need("acquire", "release");
    takeScope(decoder);
  }
  return ({ order }, mask) => order?.fence(mask, ...views);
}

function memoryFence(direction: "acquire" | "release" | "both", scope: Scope): Run {
  return ({ order }, mask) => {
    if (direction !== "release") order?.acquireFence(mask, scope);
    if (direction !== "acquire") order?.releaseFence(mask, scope);
  };
}

export const FENCE_INSTRUCTIONS: InstructionTable = {
  "fence.proxy": proxyFence,
  "membar.proxy": proxyFence,
  "fence.mbarrier_init.release.cluster":
    () =>
    ({ order }, mask) =>
      order?.barrierInitFence(mask),
  fence(decoder) {
    decoder.take("sc", "acq_rel");
    const direction = decoder.take("acquire", "release") ?? "both";
    decoder.match(/^sync_restrict::shared::/);
    return memoryFence(direction, takeScope(decoder));
  },
  membar: (decoder) =>
    memoryFence("both", decoder.choose<Scope>({ cta: Scope.block, gl: Scope.grid, sys: Scope.grid })),
};
