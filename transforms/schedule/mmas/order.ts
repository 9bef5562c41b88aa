/**
 * List scheduling of a block around its MMAs. Each is issued as soon as its operands allow, and each wait stands just
 * before the first op that needs it, with as much other work as possible ahead of it.
 *
 *   s = mma; wait; dp = mma; wait; p = f(s); ds = g(p, dp)      s = mma; dp = mma; wait pending(1); p = f(s); wait; ds = ...
 */

import { WgmmaOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import * as pipe from "../../../dialects/pipe/index.ts";
import { AllocOp, accessesOf, StoreOp } from "../../../dialects/tile/index.ts";
import { isEffectFree, mapOperands, type Operation, type Value } from "../../../ir/index.ts";
import type { Node } from "./graph.ts";

export type Event =
  | { readonly kind: "issue"; readonly node: Node }
  | { readonly kind: "wait"; readonly retired: readonly Node[]; readonly pending: number };

/**
 * From the most registers to the fewest. "eager" issues an MMA the moment that it can. "batched" finishes with the
 * results in flight before it issues an MMA that needs one. "in-order" only moves waits.
 */
export const POLICIES = ["eager", "batched", "in-order"] as const;
export type Policy = (typeof POLICIES)[number];

function coneOf(roots: readonly Node[], done: ReadonlySet<Node>): Set<Node> {
  const cone = new Set(roots.filter((node) => !done.has(node)));
  for (const node of cone) for (const earlier of node.after) if (!done.has(earlier)) cone.add(earlier);
  return cone;
}

/** How long a chain of ops waits for each node's completion. */
function heightsOf(nodes: readonly Node[]): Map<Node, number> {
  const heights = new Map<Node, number>();
  for (const node of nodes.toReversed()) {
    const above = (heights.get(node) ?? 0) + (pipe.ReleaseOp.is(node.op) ? 0 : 1);
    for (const earlier of node.after) heights.set(earlier, Math.max(heights.get(earlier) ?? 0, above));
  }
  return heights;
}

function isSharedLoad({ op }: Node): boolean {
  const accesses = accessesOf(op);
  return (
    accesses.length > 0 && accesses.every(({ kind, region }) => kind === "read" && region.space === "shared")
  );
}

class ListScheduler {
  readonly events: Event[] = [];
  readonly #done = new Set<Node>();
  #inFlight: Node[] = [];
  /** Work that is worth starting before a wait. The rest takes no time, and would only hold registers. */
  readonly #urgent = new Set<Node>();

  constructor(
    private readonly nodes: readonly Node[],
    policy: Policy,
  ) {
    for (const node of nodes) {
      const isIdle =
        isEffectFree(node.op) || isSharedLoad(node) || pipe.WaitOp.is(node.op) || AllocOp.is(node.op);
      const followsMma = [...node.after].some(
        (earlier) => earlier.wait || (this.#urgent.has(earlier) && isEffectFree(earlier.op)),
      );
      if (!isIdle || (followsMma && !pipe.WaitOp.is(node.op))) this.#urgent.add(node);
    }
    const heights = heightsOf(nodes);
    let left = nodes.filter(({ wait }) => wait);
    while (left.length > 0) {
      if (policy === "batched" && !left.some((mma) => this.#depths().get(mma) === 0))
        this.#finishBefore(left[0]);
      const next = policy === "in-order" ? left[0] : this.#mostPressing(left, heights);
      this.#reach([next]);
      left = left.filter((mma) => mma !== next);
    }
    // With no other work under the only MMA, the loads that follow it would hold up the next iteration's.
    if (policy === "eager" && nodes.filter(({ wait }) => wait).length === 1)
      for (const node of nodes) if (isSharedLoad(node)) this.#urgent.add(node);
    this.#reach(nodes);
    if (this.#inFlight.length > 0) this.#retire(this.#inFlight.length);
  }

  #mostPressing(mmas: readonly Node[], heights: ReadonlyMap<Node, number>): Node {
    const depths = this.#depths();
    const least = Math.min(...mmas.map((mma) => depths.get(mma) ?? Infinity));
    // An operand that the warps have just stored needs a barrier, which another MMA should cover.
    const stalls = ({ after }: Node): boolean =>
      this.#inFlight.length === 0 && [...after].some(({ op }) => StoreOp.is(op));
    const worth = (mma: Node): number => (stalls(mma) ? -1 : (heights.get(mma) ?? 0));
    return mmas
      .filter((mma) => depths.get(mma) === least)
      .reduce((best, mma) => (worth(mma) > worth(best) ? mma : best));
  }

  #finishBefore({ position }: Node): void {
    const depths = this.#depths();
    this.#reach(
      this.nodes.filter(
        (node) =>
          !node.wait && this.#urgent.has(node) && depths.get(node) !== Infinity && node.position < position,
      ),
    );
  }

  /** For each op still to come, how many of the MMAs in flight must be complete first. Infinite behind one not yet issued. */
  #depths(): Map<Node, number> {
    const depths = new Map<Node, number>();
    for (const node of this.nodes) {
      if (this.#done.has(node)) continue;
      let depth = 0;
      for (const earlier of node.after) {
        if (!this.#done.has(earlier))
          depth = Math.max(depth, earlier.wait ? Infinity : (depths.get(earlier) ?? 0));
        else if (node.awaits.has(earlier)) depth = Math.max(depth, this.#inFlight.indexOf(earlier) + 1);
      }
      depths.set(node, depth);
    }
    return depths;
  }

  /** Issues the targets, after all that they need. */
  #reach(targets: readonly Node[]): void {
    for (;;) {
      const depths = this.#depths();
      const isReady = (node: Node): boolean => depths.get(node) === 0;
      const cone = [...coneOf(targets, this.#done)];
      const blocked = cone.filter((node) => !isReady(node));
      // A release costs nothing, and the producer may be waiting for it.
      this.#issue(
        this.nodes.filter(
          (node) => pipe.ReleaseOp.is(node.op) && isReady(node) && coneOf([node], this.#done).size === 1,
        ),
      );
      if (blocked.length === 0) {
        this.#issue(cone);
        return;
      }
      // Work from further on would hold its registers for too long.
      const horizon = Math.max(...targets.map(({ position }) => position));
      this.#issue(
        this.nodes.filter(
          (node) => !node.wait && this.#urgent.has(node) && isReady(node) && node.position <= horizon,
        ),
      );
      this.#retire(Math.min(...blocked.map((node) => depths.get(node) ?? 0)));
    }
  }

  #issue(roots: readonly Node[]): void {
    for (const node of [...coneOf(roots, this.#done)].sort((a, b) => a.position - b.position)) {
      this.events.push({ kind: "issue", node });
      this.#done.add(node);
      if (node.wait) this.#inFlight.push(node);
    }
  }

  #retire(count: number): void {
    const retired = this.#inFlight.slice(0, count);
    this.#inFlight = this.#inFlight.slice(count);
    this.events.push({ kind: "wait", retired, pending: this.#inFlight.length });
  }
}

export function orderAroundMmas(nodes: readonly Node[], policy: Policy): readonly Event[] {
  return new ListScheduler(nodes, policy).events;
}

/** The block's ops in the order of the events. */
export function applyOrder(events: readonly Event[]): Operation[] {
  const inFlight = new Map<Value, Value>();
  return events.map((event) => {
    if (event.kind === "wait") {
      const waits = event.retired.flatMap(({ wait }) =>
        wait && inFlight.delete(wait.results[0]) ? [wait] : [],
      );
      const [model] = event.retired.flatMap(({ wait }) => wait ?? []);
      return WgmmaWaitOp.update(model, { pending: event.pending }).with({
        operands: waits.flatMap(({ operands }) => operands),
        results: waits.flatMap(({ results }) => results),
      });
    }
    const { op, wait } = event.node;
    if (!wait) return op;
    const { c } = WgmmaOp.view(op);
    const chained = inFlight.get(c);
    inFlight.delete(c);
    inFlight.set(wait.results[0], op.results[0]);
    return chained ? mapOperands(op, (value) => (value === c ? chained : value)) : op;
  });
}
