/** How an op of any dialect says what memory it touches. Placement, sync insertion and scheduling ask this. */

import { defineInterface, NOTHING, type Operation, type TensorType } from "../ir/index.ts";
import { bufferInfo } from "./buffers.ts";
import { type ResolvedRegion, resolved, resolveRegion, whole } from "./regions.ts";
import type { BarrierSlot, Queue } from "./synchronization.ts";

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
  /**
   * Of an atomic: how it combines values, by default "add". Two that combine alike may run in either order.
   * False if order always matters, as for an exchange, or for an op that gives the old value.
   */
  readonly combiner?: string | false;
}

export const MemoryAccesses = defineInterface<readonly Access[]>("MemoryAccesses");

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
