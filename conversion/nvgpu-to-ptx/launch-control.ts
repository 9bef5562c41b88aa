import { CancelledBlockOp, TryCancelOp } from "../../dialects/nvgpu/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import type { SharedNeed } from "../../interfaces/layout-needs.ts";
import { LayoutNeeds } from "../../interfaces/layout-needs.ts";
import type { RegionOperand } from "../../interfaces/regions.ts";
import { resolved, resolveRegion } from "../../interfaces/regions.ts";
import { i64, type Value } from "../../ir/index.ts";
import type { ThreadBuilder } from "../thread/index.ts";
import { barrierAddress } from "../thread/mbarrier-address.ts";
import { threadPattern } from "../thread/patterns.ts";
import { byteOffset } from "../thread/shared-operands.ts";

function addressOf(t: ThreadBuilder, reply: RegionOperand): Value {
  return t.i32(t.address(reply.buffer).plus(byteOffset(t, resolved(resolveRegion(reply)), [])));
}

function plainOrder({ reply }: { readonly reply: RegionOperand }): { shared(): SharedNeed[] } {
  return {
    shared: () => [
      {
        buffer: reply.buffer,
        objection: ({ slabBytes }) => (slabBytes === 0 ? undefined : "a reply is 16 plain bytes"),
      },
    ],
  };
}
LayoutNeeds.attach(TryCancelOp, plainOrder);
LayoutNeeds.attach(CancelledBlockOp, plainOrder);

const tryCancel = threadPattern(TryCancelOp, (view, t) => {
  const { address, offset } = barrierAddress(t, view);
  t.create(ptx.TryCancelOp, {
    reply: addressOf(t, view.reply),
    barrier: t.i32(t.int(address).plus(offset)),
    guard: t.leader(),
  });
});

const cancelledBlock = threadPattern(CancelledBlockOp, ({ reply }, t) => {
  const [low, high] = t.create(ptx.LdOp, {
    address: addressOf(t, reply),
    space: "shared",
    values: [i64, i64],
  }).values;
  return t.create(ptx.QueryCancelOp, { low, high }).result;
});

export const launchControlPatterns = [tryCancel, cancelledBlock];
