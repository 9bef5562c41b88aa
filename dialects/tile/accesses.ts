/**
 * How an op of any dialect says what memory it touches and how it synchronises. Placement, sync insertion
 * and scheduling ask these interfaces, never an op's name.
 */
import { defineInterface, NOTHING, type Operation, type TensorType, type Value } from "../../ir/index.ts";
import { type Index, whole } from "./operands.ts";
import { type ResolvedRegion, resolved, resolveRegion } from "./region.ts";
import { bufferInfo } from "./types.ts";

/** A stream of asynchronous work that completes in order: "cp.async", "wgmma", "tma-store", "tcgen05". */
export type Queue = string;

export interface BarrierSlot {
  readonly group: Value;
  readonly index: Index;
}

export interface Access {
  readonly region: ResolvedRegion;
  /** A read followed by a write, as of an accumulator, is a write. */
  readonly kind: "read" | "write" | "atomic";
  /** The path of TMA, and of tensor cores into shared memory. Absent: ordinary loads and stores, or TMEM. */
  readonly proxy?: "async";
  /** One fixed thread of the role issues the access. Absent: all its threads take part. */
  readonly issuer?: "leader";
  /** What tells that the access is over. Absent: it is over when the op ends. */
  readonly completion?: { readonly queue: Queue } | { readonly barrier: BarrierSlot };
  /** The tensor that is loaded or stored. Its layout says which thread touches each element. */
  readonly tensor?: TensorType;
  /** The access also reaches other blocks of the cluster. */
  readonly remote?: boolean;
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
      readonly per: "role" | "warpgroup" | "warp";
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
  /** Waits until at most `pending` groups are incomplete. */
  | { readonly kind: "drain"; readonly queue: Queue; readonly pending: number }
  | { readonly kind: "fence"; readonly fence: Fence };

export const MemoryAccesses = defineInterface<readonly Access[]>("MemoryAccesses");
export const Synchronizes = defineInterface<readonly SyncEffect[]>("Synchronizes");

/** An op that declares only plain effects is taken to touch all of each buffer that they name. */
function accessesFromEffects(op: Operation): readonly Access[] {
  const { definition } = op;
  return (definition.spec.effects?.(definition.view(op)) ?? NOTHING).flatMap(({ kind, value }) =>
    (kind === "read" || kind === "write") && value && bufferInfo(value.type)
      ? [{ kind, region: resolved(resolveRegion(whole(value))) }]
      : [],
  );
}

const knownAccesses = new WeakMap<Operation, readonly Access[]>();

/** The op's own accesses, without those of nested ops. */
export function accessesOf(op: Operation): readonly Access[] {
  if (!MemoryAccesses.has(op.definition) && !op.definition.spec.effects) return NOTHING;
  let accesses = knownAccesses.get(op);
  if (!accesses) {
    accesses = MemoryAccesses.of(op) ?? accessesFromEffects(op);
    knownAccesses.set(op, accesses);
  }
  return accesses;
}

export function syncEffectsOf(op: Operation): readonly SyncEffect[] {
  return Synchronizes.of(op) ?? NOTHING;
}
