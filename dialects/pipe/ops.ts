import { NeedsFeatures } from "../../interfaces/features.ts";
import { MemoryAccesses } from "../../interfaces/memory-accesses.ts";
import { resolved, resolveRegion } from "../../interfaces/regions.ts";
import type { BarrierSlot } from "../../interfaces/synchronization.ts";
import { Synchronizes } from "../../interfaces/synchronization.ts";
import type { TypeOf } from "../../ir/index.ts";
import { attr, defineOp, defineType, exactly, index, optional, type Value } from "../../ir/index.ts";
import { synchronizing } from "../mbarrier/index.ts";
import { asyncCopyEffects } from "../nvgpu/index.ts";
import { copyAccesses, verifyRawCopy } from "../nvgpu/ops/copies.ts";
import { verifyReply } from "../nvgpu/ops/launch-control.ts";
import { verifyPair } from "../tile/cluster.ts";
import { Collective, IndexOperand, MemoryRegion } from "../tile/index.ts";
import { TileType } from "../tile/types.ts";

const MAX_SLOTS = 1024;

export const PipeType = defineType<{ slots: number }>({
  name: "pipe.ring",
  summary: "A queue of so many slots, which producers fill and consumers read in the same order.",
  parse(parser) {
    parser.expect("<");
    const slots = parser.integer();
    parser.expect(">");
    return { slots };
  },
  print: ({ slots }) => `<${slots}>`,
  verify: ({ slots }) =>
    slots >= 1 && slots <= MAX_SLOTS ? undefined : `a pipe has 1 to ${MAX_SLOTS} slots, but got ${slots}`,
});
export type PipeType = TypeOf<typeof PipeType>;

/** Which slot an op means is known only at run time. */
const someSlot = (pipe: Value): BarrierSlot => ({ group: pipe, index: pipe });

const after = attr.enum(["mma"]).optional();
const AFTER_FORMAT = "(`after` `(` $after^ `)`)?";

export const CreateOp = defineOp({
  name: "pipe.create",
  summary: "A pipe whose slots are all free.",
  description:
    "A pipe orders accesses and holds no data: its slots index any buffers that you allocate beside it. Every " +
    "role that commits is a producer of every slot, and every role that releases is a consumer of every slot. " +
    "With `pair`, the two CTAs of a pair share it, and only the even one signals `after(mma)`.",
  attributes: { pair: attr.flag },
  results: { result: PipeType },
  traits: [Collective],
  effects: ({ result }) => [{ kind: "allocate", value: result }],
  format: "$pair attr-dict `:` type($result)",
  verify({ pair }, context) {
    if (pair) verifyPair(context);
  },
});
Synchronizes.attach(CreateOp, ({ result, pair }) => [{ kind: "init", group: result, cluster: pair }]);

export const AcquireOp = defineOp({
  name: "pipe.acquire",
  summary: "Waits until the producer's next slot is free, and gives its index.",
  description: "Until the role commits, acquiring again gives the same slot.",
  operands: { pipe: PipeType },
  results: { slot: exactly(index) },
  inferResults: () => ({ slot: index }),
  traits: [Collective],
  effects: synchronizing,
  format: "$pipe attr-dict",
});
Synchronizes.attach(AcquireOp, ({ pipe }) => [{ kind: "wait", barrier: someSlot(pipe) }]);

export const CopyOp = defineOp({
  name: "pipe.copy",
  summary: "Starts a copy from global memory, which the consumers of the acquired slot wait for.",
  description:
    "It uses TMA where the chip has it, and `cp.async` otherwise or with `threads`. `rows` gathers as " +
    "`tile.copy_rows` does, by `cp.async`. `multicast` promises that every CTA of the cluster makes the same " +
    "copy, so that each can fetch a share of the rows for all.",
  operands: {
    source: MemoryRegion(["global"]),
    destination: MemoryRegion(["shared"]),
    pipe: PipeType,
    rows: optional(TileType),
  },
  attributes: { threads: attr.flag, multicast: attr.flag },
  traits: [Collective],
  effects: (view) => [...asyncCopyEffects(view), { kind: "write", value: view.pipe, async: true }],
  format: "$source (`rows` `(` $rows^ `)`)? `to` $destination `via` $pipe $threads $multicast attr-dict",
  verify(view, context) {
    verifyRawCopy(view, context);
    if (view.multicast && (view.threads || view.rows)) context.error("can multicast only by TMA");
  },
});
MemoryAccesses.attach(CopyOp, (view) => copyAccesses(view, { completion: { barrier: someSlot(view.pipe) } }));

export const TryCancelOp = defineOp({
  name: "pipe.try_cancel",
  summary: "Starts an `nvgpu.try_cancel`, whose reply the consumers of the acquired slot wait for.",
  operands: { reply: MemoryRegion(["shared"]), pipe: PipeType },
  traits: [Collective],
  effects: ({ reply, pipe }) => [
    { kind: "write", operand: "reply", value: reply.buffer, async: true, proxy: "async" },
    { kind: "write", value: pipe, async: true },
  ],
  format: "$reply `via` $pipe attr-dict",
  verify: verifyReply,
});
MemoryAccesses.attach(TryCancelOp, ({ reply, pipe }) => [
  {
    kind: "write",
    region: resolved(resolveRegion(reply)),
    proxy: "async",
    completion: { barrier: someSlot(pipe) },
  },
]);

export const CommitOp = defineOp({
  name: "pipe.commit",
  summary: "Hands the acquired slot to the consumers, once the role's copies and writes so far are complete.",
  description: "With `after(mma)`, once its tcgen05 MMAs are complete instead. The role does not wait.",
  operands: { pipe: PipeType },
  attributes: { after },
  traits: [Collective],
  effects: synchronizing,
  format: `$pipe ${AFTER_FORMAT} attr-dict`,
});
Synchronizes.attach(CommitOp, ({ pipe }) => [{ kind: "arrive", barrier: someSlot(pipe), per: "warp" }]);

export const WaitOp = defineOp({
  name: "pipe.wait",
  summary: "Waits until the consumer's next slot is committed, and gives its index.",
  description: "A role may hold several slots, and releases them in the order in which it got them.",
  operands: { pipe: PipeType },
  results: { slot: exactly(index) },
  inferResults: () => ({ slot: index }),
  traits: [Collective],
  effects: synchronizing,
  format: "$pipe attr-dict",
});
Synchronizes.attach(WaitOp, ({ pipe }) => [{ kind: "wait", barrier: someSlot(pipe) }]);

export const ReleaseOp = defineOp({
  name: "pipe.release",
  summary: "Gives a slot back to the producers.",
  description: "With `after(mma)`, once the role's tcgen05 MMAs so far are complete. The role does not wait.",
  operands: { pipe: PipeType, slot: IndexOperand },
  attributes: { after },
  traits: [Collective],
  effects: synchronizing,
  format: `$pipe \`\` \`[\` $slot \`]\` ${AFTER_FORMAT} attr-dict`,
  verify({ pipe, slot }, context) {
    if (typeof slot === "number" && (slot < 0 || slot >= pipe.type.slots))
      context.error(`names slot ${slot}, but ${pipe.type} has slots 0 to ${pipe.type.slots - 1}`);
  },
});
Synchronizes.attach(ReleaseOp, ({ pipe }) => [{ kind: "arrive", barrier: someSlot(pipe), per: "warp" }]);

export const SkipOp = defineOp({
  name: "pipe.skip",
  summary: "Passes over the consumer's next slot, which another role takes.",
  description:
    "The roles that skip count as one consumer, as in a ping-pong schedule. They must take turns, by a barrier " +
    "of their own, so that none waits for a slot a whole lap early.",
  operands: { pipe: PipeType },
  traits: [Collective],
  effects: synchronizing,
  format: "$pipe attr-dict",
});

NeedsFeatures.attach(CreateOp, ({ pair }) => [pair && "tcgen05"]);
NeedsFeatures.attach(CopyOp, ({ multicast }) => [multicast && "multicast"]);
NeedsFeatures.attach(TryCancelOp, () => ["launchControl"]);
NeedsFeatures.attach(CommitOp, ({ after }) => [after !== undefined && "tcgen05"]);
NeedsFeatures.attach(ReleaseOp, ({ after }) => [after !== undefined && "tcgen05"]);
