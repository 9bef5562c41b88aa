import { NeedsFeatures } from "../../../interfaces/features.ts";
import { MemoryAccesses } from "../../../interfaces/memory-accesses.ts";
import type { RegionOperand } from "../../../interfaces/regions.ts";
import { resolved, resolveRegion, sizesText } from "../../../interfaces/regions.ts";
import type { VerifyContext } from "../../../ir/index.ts";
import { defineOp, exactly, i32 } from "../../../ir/index.ts";
import { BARRIER_FORMAT, barrierOperands, barrierSlot, verifyBarrier } from "../../mbarrier/index.ts";
import { Collective, checked, effectOn, GridOp, MemoryRegion } from "../../tile/index.ts";

/** Cluster launch control: a running block cancels one that has not started, and does its work. */

export const REPLY_BYTES = 16;

const Reply = MemoryRegion(["shared"]);

export function verifyReply({ reply }: { readonly reply: RegionOperand }, context: VerifyContext): void {
  const { shape, sizes, element } = checked(resolveRegion(reply), context);
  if (
    element !== i32 ||
    sizes.some((size, axis) => size !== (axis === shape.length - 1 ? 4 : 1)) ||
    shape.at(-1) !== 4
  )
    context.error(
      `needs a whole row of four i32 for the reply, but has ${sizesText(sizes)} of ${reply.buffer.type}`,
    );
  if ((context.enclosing(GridOp)?.cluster ?? 1) > 1) context.error("cannot stand in a grid with clusters");
}

export const TryCancelOp = defineOp({
  name: "nvgpu.try_cancel",
  summary:
    "Asks to cancel a block that has not started. The reply counts 16 bytes on the barrier as it lands.",
  description: "It must not be asked again after a refusal. The interpreter always refuses.",
  operands: { reply: Reply, ...barrierOperands },
  traits: [Collective],
  effects: ({ reply, group }) => [
    { kind: "write", operand: "reply", value: reply.buffer, async: true, proxy: "async" },
    { kind: "write", value: group, async: true },
  ],
  format: `$reply \`signal\` ${BARRIER_FORMAT} attr-dict`,
  verify(view, context) {
    verifyReply(view, context);
    verifyBarrier(view, context);
  },
});
MemoryAccesses.attach(TryCancelOp, (view) => [
  {
    kind: "write",
    region: resolved(resolveRegion(view.reply)),
    proxy: "async",
    issuer: "leader",
    completion: { barrier: barrierSlot(view) },
  },
]);

export const CancelledBlockOp = defineOp({
  name: "nvgpu.cancelled_block",
  summary: "The number of the block that a reply says was cancelled, or -1 if none was.",
  operands: { reply: Reply },
  results: { result: exactly(i32) },
  traits: [Collective],
  inferResults: () => ({ result: i32 }),
  effects: ({ reply }) => effectOn("read", "reply", reply),
  format: "$reply attr-dict `:` type($result)",
  verify: verifyReply,
});
MemoryAccesses.attach(CancelledBlockOp, ({ reply }) => [
  { kind: "read", region: resolved(resolveRegion(reply)) },
]);

NeedsFeatures.attach(TryCancelOp, () => ["launchControl"]);
NeedsFeatures.attach(CancelledBlockOp, () => ["launchControl"]);
