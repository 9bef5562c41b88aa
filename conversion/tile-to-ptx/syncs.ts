/** Lowers the ops whose meaning depends on the warps of their role: `tile.sync` and `tile.per_thread`. */

import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { PerThreadOp, SyncOp } from "../../dialects/tile/index.ts";
import { index, opError } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { threadPass, threadPattern } from "../thread/index.ts";

const sync = threadPattern(SyncOp, ({ op, per, id }, t) => {
  if (per === "warp" || t.warps === 1) {
    t.create(ptx.BarWarpOp, {});
    return;
  }
  if (id === undefined) throw opError(op, "has no barrier id yet; run tile-assign-barrier-ids first");
  const warps = per ? limits.warpsPerWarpgroup : t.warps;
  t.create(ptx.BarOp, {
    id: t.i32(t.div(t.warp, warps).plus(id)),
    threads: warps === t.scope.blockWarps ? undefined : t.constant(warps * limits.warpSize),
  });
});

/** The lanes may come apart in the body, and what follows needs them together again. */
const perThread = threadPattern(PerThreadOp, ({ body }, t) => {
  const inBlock = t.create(ptx.SpecialOp, { register: "tid.x" }).result;
  const last = t.warps * limits.warpSize - 1;
  // The minimum changes nothing, but keeps the number's bounds provable.
  const inRole = t.binary(
    arith.MinUIOp,
    t.binary(arith.SubIOp, inBlock, t.firstWarp * limits.warpSize),
    last,
  );
  t.builder.inline(body, [t.cast(inRole, index)]);
  t.create(ptx.BarWarpOp, {});
});

export const syncsToPtxPass = threadPass({
  name: "tile-syncs-to-ptx",
  summary: "Lowers tile.sync to hardware barriers, and tile.per_thread to its body.",
  patterns: [sync, perThread],
});
