import {
  barrierProblem,
  NamedBarrierArriveOp,
  NamedBarrierSyncOp,
  PassTurnOp,
  TakeTurnOp,
  TURN_THREADS,
} from "../../dialects/named_barrier/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { opError, type ViewOf } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { type ThreadBuilder, threadPass, threadPattern } from "../thread/index.ts";
import { asI32 } from "../thread/issue.ts";

function lowerAs(kind: "sync" | "arrive") {
  return ({ op, id, threads }: ViewOf<typeof NamedBarrierSyncOp>, t: ThreadBuilder): void => {
    // Folding may have made constants that the verifier has not seen.
    const [knownId, count] = [t.int(id), t.int(threads)].map((it) =>
      it.isConstant ? it.constant : undefined,
    );
    const problem = barrierProblem(knownId, count);
    if (problem) throw opError(op, problem);
    t.create(ptx.BarOp, { kind, id: asI32(t, id), threads: asI32(t, threads), divergent: t.perThread });
  };
}

/** Each warpgroup waits on its own barrier, and arrives on that of the warpgroup `ahead` of it. */
function lowerTurn(kind: "sync" | "arrive", ahead: 0 | 1) {
  return ({ firstId, endId, once }: ViewOf<typeof TakeTurnOp>, t: ThreadBuilder): void => {
    const barrier = t.rem(t.div(t.warp, limits.warpsPerWarpgroup).plus(ahead), endId - firstId);
    const guard = once ? t.equal(barrier, 0) : undefined;
    t.create(ptx.BarOp, { kind, id: t.i32(barrier.plus(firstId)), threads: asI32(t, TURN_THREADS), guard });
  };
}

export const namedBarrierToPtxPass = threadPass({
  name: "named-barrier-to-ptx",
  summary: "Lowers named barriers to `bar.arrive` and `bar.sync`.",
  patterns: [
    threadPattern(NamedBarrierArriveOp, lowerAs("arrive")),
    threadPattern(NamedBarrierSyncOp, lowerAs("sync")),
    threadPattern(TakeTurnOp, lowerTurn("sync", 0)),
    threadPattern(PassTurnOp, lowerTurn("arrive", 1)),
  ],
});
