/** Asynchronous copies between global and shared memory: TMA and cp.async. */

import { NeedsFeatures } from "../../../interfaces/features.ts";
import type { Access } from "../../../interfaces/memory-accesses.ts";
import { MemoryAccesses } from "../../../interfaces/memory-accesses.ts";
import { Synchronizes } from "../../../interfaces/synchronization.ts";
import {
  attr,
  defineOp,
  type Effect,
  optional,
  type TensorType,
  type Value,
  type VerifyContext,
} from "../../../ir/index.ts";
import {
  BARRIER_FORMAT,
  barrierOperands,
  barrierSlot,
  synchronizing,
  verifyBarrier,
  verifyClusterBarrier,
} from "../../mbarrier/index.ts";
import { verifyMulticast, verifyPair } from "../../tile/cluster.ts";
import {
  Collective,
  checked,
  IndexOperand,
  keptSizes,
  MemoryRegion,
  type RegionOperand,
  type RegionPair,
  resolveCopy,
  resolved,
  sizesText,
} from "../../tile/index.ts";
import { anyRowOf, verifyRowCopy } from "../../tile/ops/memory.ts";
import { TileType } from "../../tile/types.ts";

const GlobalRegion = MemoryRegion(["global"]);
const SharedRegion = MemoryRegion(["shared"]);

export interface CopyOperands {
  readonly source: RegionOperand;
  readonly destination: RegionOperand;
  readonly rows?: Value<TensorType>;
}

export function copiedRegions({ source, destination }: CopyOperands): RegionPair {
  return resolved(resolveCopy(source, destination));
}

export function copyAccesses(view: CopyOperands, issue: Omit<Access, "kind" | "region">): Access[] {
  const { source, destination } = copiedRegions(view);
  return [
    { kind: "read", region: view.rows ? anyRowOf(source, view.rows) : source, ...issue },
    { kind: "write", region: destination, ...issue },
  ];
}

export function asyncCopyEffects({ source, destination }: CopyOperands, proxy?: "async"): Effect[] {
  return [
    { kind: "read", operand: "source", value: source.buffer, async: true, proxy },
    { kind: "write", operand: "destination", value: destination.buffer, async: true, proxy },
  ];
}

export function verifyRawCopy(view: CopyOperands, context: VerifyContext): RegionPair {
  if (view.rows) verifyRowCopy({ ...view, rows: view.rows }, context);
  const pair = checked(resolveCopy(view.source, view.destination), context);
  const [from, to] = [pair.source.element, pair.destination.element];
  if (from !== to) context.error(`cannot convert, but copies ${from} to ${to}`);
  return pair;
}

function verifyBulkCopy(view: CopyOperands, context: VerifyContext): void {
  for (const region of Object.values(verifyRawCopy(view, context))) {
    if (keptSizes(region).some((size) => typeof size !== "number" || size < 1)) {
      context.error(`needs static, positive sizes, but has a region of ${sizesText(keptSizes(region))}`);
    }
  }
}

export function verifyPending({ pending }: { readonly pending: number }, context: VerifyContext): void {
  if (pending < 0) context.error(`cannot leave ${pending} groups pending`);
}

/** Whether L2 should drop the data before or after other data. It changes no result. */
const evict = attr.enum(["first", "last"]).optional();
const EVICT_FORMAT = "(`evict` `(` $evict^ `)`)?";

export const TmaLoadOp = defineOp({
  name: "nvgpu.tma_load",
  summary: "Starts a bulk copy to shared memory, which counts the region's bytes on a barrier as they land.",
  description:
    "Elements outside the tensor arrive as zeros and count too. `multicast` sends the data and the count to " +
    "the same places in each block whose rank is a bit of the mask. With `pair`, the bytes are counted in " +
    "the even block of the receiver's pair.",
  operands: {
    source: GlobalRegion,
    destination: SharedRegion,
    ...barrierOperands,
    multicast: optional(IndexOperand),
  },
  attributes: { pair: attr.flag, evict },
  traits: [Collective],
  effects: (view) => [...asyncCopyEffects(view, "async"), { kind: "write", value: view.group, async: true }],
  format: `$source \`to\` $destination \`signal\` ${BARRIER_FORMAT} (\`multicast\` \`(\` $multicast^ \`)\`)? (\`pair\` $pair^)? ${EVICT_FORMAT} attr-dict`,
  verify(view, context) {
    verifyBulkCopy(view, context);
    verifyBarrier(view, context);
    if (view.multicast !== undefined) verifyMulticast(view.multicast, context);
    if (view.pair) verifyPair(context);
    if (view.pair || view.multicast !== undefined) verifyClusterBarrier(view, context);
  },
});
MemoryAccesses.attach(TmaLoadOp, (view) => {
  const { source, destination } = copiedRegions(view);
  const issue = { proxy: "async", issuer: "leader", completion: { barrier: barrierSlot(view) } } as const;
  return [
    { kind: "read", region: source, ...issue },
    { kind: "write", region: destination, ...issue, remote: view.pair || view.multicast !== undefined },
  ];
});

export const TmaStoreOp = defineOp({
  name: "nvgpu.tma_store",
  summary: "Starts a bulk copy to global memory. Elements outside the tensor are dropped.",
  description: "With `reduce`, each element is combined atomically with the one in memory.",
  operands: { source: SharedRegion, destination: GlobalRegion },
  attributes: { reduce: attr.enum(["add", "min", "max"]).optional(), evict },
  traits: [Collective],
  effects: (view) => asyncCopyEffects(view, "async"),
  format: `$source \`to\` $destination (\`reduce\` \`(\` $reduce^ \`)\`)? ${EVICT_FORMAT} attr-dict`,
  verify: verifyBulkCopy,
});
MemoryAccesses.attach(TmaStoreOp, (view) => {
  const { source, destination } = copiedRegions(view);
  const issue = { proxy: "async", issuer: "leader", completion: { queue: "tma-store" } } as const;
  return [
    { kind: "read", region: source, ...issue },
    { kind: view.reduce ? "atomic" : "write", region: destination, combiner: view.reduce, ...issue },
  ];
});

export const TmaStoreCommitOp = defineOp({
  name: "nvgpu.tma_store_commit",
  summary: "Makes one group of the role's TMA stores since the last commit.",
  traits: [Collective],
  effects: synchronizing,
  format: "attr-dict",
});
Synchronizes.attach(TmaStoreCommitOp, () => [{ kind: "commit", queue: "tma-store" }]);

export const TmaStoreWaitOp = defineOp({
  name: "nvgpu.tma_store_wait",
  summary: "Waits until at most `pending` of the role's groups of TMA stores are incomplete.",
  description: "With `read`, waits only until their sources may be overwritten.",
  attributes: { pending: attr.int, read: attr.flag },
  traits: [Collective],
  effects: synchronizing,
  format: "`pending` `(` $pending `)` $read attr-dict",
  verify: verifyPending,
});
Synchronizes.attach(TmaStoreWaitOp, ({ pending, read }) => [
  { kind: "drain", queue: "tma-store", pending, readsOnly: read },
]);

export const CpAsyncOp = defineOp({
  name: "nvgpu.cp_async",
  summary: "All threads start a copy to shared memory. Elements outside the tensor arrive as zeros.",
  description: "With `rows`, it gathers as `tile.copy_rows` does.",
  operands: { source: GlobalRegion, destination: SharedRegion, rows: optional(TileType) },
  traits: [Collective],
  effects: (view) => asyncCopyEffects(view),
  format: "$source (`rows` `(` $rows^ `)`)? `to` $destination attr-dict",
  verify(view, context) {
    verifyRawCopy(view, context);
  },
});
MemoryAccesses.attach(CpAsyncOp, (view) => copyAccesses(view, { completion: { queue: "cp.async" } }));

export const CpAsyncArriveOp = defineOp({
  name: "nvgpu.cp_async_arrive",
  summary: "Each thread arrives on a barrier when its `nvgpu.cp_async` copies so far have landed.",
  description: "The threads do not wait. The barrier's count must include one arrival for each.",
  operands: barrierOperands,
  traits: [Collective],
  effects: synchronizing,
  format: `${BARRIER_FORMAT} attr-dict`,
  verify: verifyBarrier,
});
Synchronizes.attach(CpAsyncArriveOp, (view) => [
  { kind: "commit", queue: "cp.async", barrier: barrierSlot(view) },
]);

export const CpAsyncCommitOp = defineOp({
  name: "nvgpu.cp_async_commit",
  summary: "Makes one group of the `nvgpu.cp_async` copies since the last commit.",
  traits: [Collective],
  effects: synchronizing,
  format: "attr-dict",
});
Synchronizes.attach(CpAsyncCommitOp, () => [{ kind: "commit", queue: "cp.async" }]);

export const CpAsyncWaitOp = defineOp({
  name: "nvgpu.cp_async_wait",
  summary: "Waits until at most `pending` groups of `nvgpu.cp_async` copies are incomplete.",
  attributes: { pending: attr.int },
  traits: [Collective],
  effects: synchronizing,
  format: "`pending` `(` $pending `)` attr-dict",
  verify: verifyPending,
});
Synchronizes.attach(CpAsyncWaitOp, ({ pending }) => [{ kind: "drain", queue: "cp.async", pending }]);

NeedsFeatures.attach(TmaLoadOp, ({ multicast, pair }) => [
  "tma",
  multicast !== undefined && "multicast",
  pair && "tcgen05",
]);
NeedsFeatures.attach(TmaStoreOp, () => ["tma"]);
NeedsFeatures.attach(TmaStoreCommitOp, () => ["tma"]);
NeedsFeatures.attach(TmaStoreWaitOp, () => ["tma"]);
