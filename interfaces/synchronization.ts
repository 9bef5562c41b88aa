/** How an op of any dialect says what it waits for, signals and fences. */
import { defineInterface, NOTHING, type Operation, type Value } from "../ir/index.ts";
import type { Index } from "./regions.ts";

/** A stream of asynchronous work that completes in order: "cp.async", "wgmma", "tma-store", "tcgen05". */
export type Queue = string;

export interface BarrierSlot {
  readonly group: Value;
  readonly index: Index;
}

export type Fence = "proxy-shared" | "proxy-global" | "tcgen05-before" | "tcgen05-after";

export type SyncEffect =
  /** Every warp, warpgroup, role or cluster that runs the op waits there for all its threads. */
  | {
      readonly kind: "barrier";
      readonly scope: "warp" | "warpgroup" | "role" | "cluster";
      /** It orders no memory but the initialisation of mbarriers. */
      readonly relaxed?: boolean;
    }
  | { readonly kind: "cluster-arrive" }
  | { readonly kind: "cluster-wait" }
  | { readonly kind: "named"; readonly id: Index; readonly threads: Index; readonly waits: boolean }
  | { readonly kind: "init"; readonly group: Value; readonly cluster: boolean }
  | { readonly kind: "invalidate"; readonly group: Value }
  /** One arrival for each unit, after the earlier accesses of all its threads. */
  | {
      readonly kind: "arrive";
      readonly barrier: BarrierSlot;
      readonly per: "role" | "warpgroup" | "warp" | "thread";
      readonly remote?: boolean;
    }
  | { readonly kind: "wait"; readonly barrier: BarrierSlot }
  /** Closes a group of the queue's work. Its completion arrives on `barrier`, if there is one. */
  | {
      readonly kind: "commit";
      readonly queue: Queue;
      readonly barrier?: BarrierSlot;
      readonly remote?: boolean;
    }
  /** Waits until at most `pending` groups are incomplete; with `readsOnly`, until the others have read their sources. */
  | { readonly kind: "drain"; readonly queue: Queue; readonly pending: number; readonly readsOnly?: boolean }
  | { readonly kind: "fence"; readonly fence: Fence };

export const Synchronizes = defineInterface<readonly SyncEffect[]>("Synchronizes");

export function syncEffectsOf(op: Operation): readonly SyncEffect[] {
  return Synchronizes.of(op) ?? NOTHING;
}
