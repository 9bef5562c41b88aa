import * as ptx from "../../ptx/index.ts";
import type { Index } from "../../tile/index.ts";
import { type ThreadBuilder, threadPass, threadPattern } from "../../tile/support/thread/index.ts";
import { asI32 } from "../../tile/support/thread/issue.ts";
import { NamedBarrierArriveOp, NamedBarrierSyncOp } from "../index.ts";

function lowerAs(kind: "sync" | "arrive") {
  return ({ id, threads }: { readonly id: Index; readonly threads: Index }, t: ThreadBuilder): void => {
    t.create(ptx.BarOp, { kind, id: asI32(t, id), threads: asI32(t, threads), divergent: t.perThread });
  };
}

export const namedBarrierToPtxPass = threadPass({
  name: "named-barrier-to-ptx",
  summary: "Lowers named barriers to `bar.arrive` and `bar.sync`.",
  patterns: [
    threadPattern(NamedBarrierArriveOp, lowerAs("arrive")),
    threadPattern(NamedBarrierSyncOp, lowerAs("sync")),
  ],
});
