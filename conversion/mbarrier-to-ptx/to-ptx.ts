/** Barriers between the threads of a role are already in the IR, so each op here is only its own instruction. */

import * as arith from "../../dialects/arith/index.ts";
import {
  MBARRIER_BYTES,
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierExpectOp,
  MbarrierInvalidateOp,
  MbarrierSyncOp,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { i32, opError, UnrealizedConversionCastOp, type Value } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { type ThreadBuilder, threadPass, threadPattern } from "../thread/index.ts";
import { asI32, asLeader } from "../thread/issue.ts";
import { barrierAddress } from "../thread/mbarrier-address.ts";

const alloc = threadPattern(MbarrierAllocOp, ({ op, result, count, offset }, t) => {
  if (offset === undefined)
    throw opError(op, "has no place in shared memory yet; run tile-place-shared first");
  const shared = t.create(ptx.DynamicSharedOp, {}).result;
  asLeader(t, (guard) => {
    for (let slot = 0; slot < result.type.size; slot++) {
      t.create(ptx.MbarrierInitOp, {
        address: shared,
        offset: offset + slot * MBARRIER_BYTES,
        count: t.constant(count),
        guard,
      });
    }
    if (t.target.features.has("clusters"))
      t.create(ptx.FenceOp, { kind: "mbarrier_init.release.cluster", guard });
  });
  const address = t.binary(arith.AddIOp, shared, offset);
  return t.create(UnrealizedConversionCastOp, { inputs: [address], outputs: [result.type] }).outputs;
});

const invalidate = threadPattern(MbarrierInvalidateOp, ({ group }, t) =>
  asLeader(t, (guard) => {
    for (let slot = 0; slot < group.type.size; slot++) {
      t.create(ptx.MbarrierInvalOp, { ...barrierAddress(t, { group, slot }), guard });
    }
  }),
);

/** True in one thread of each unit that arrives. */
function arrivingThread(
  t: ThreadBuilder,
  per: "thread" | "warp" | "warpgroup" | undefined,
): Value | undefined {
  if (t.perThread || per === "thread") return undefined;
  if (per === "warp") return t.elected();
  return per ? t.and(t.equal(t.rem(t.warp, limits.warpsPerWarpgroup), 0), t.elected()) : t.leader();
}

const arrive = threadPattern(MbarrierArriveOp, (view, t) => {
  const { expect, remote, per, scope } = view;
  t.create(ptx.MbarrierArriveOp, {
    ...barrierAddress(t, view, remote === undefined ? undefined : asI32(t, remote)),
    bytes: expect === undefined ? undefined : asI32(t, expect),
    remote: remote !== undefined,
    scope,
    guard: arrivingThread(t, per),
  });
});

const expect = threadPattern(MbarrierExpectOp, (view, t) => {
  t.create(ptx.MbarrierExpectOp, {
    ...barrierAddress(t, view),
    bytes: asI32(t, view.bytes),
    guard: t.leader(),
  });
});

const wait = threadPattern(MbarrierWaitOp, (view, t) => {
  const whole = view.parity;
  const parity =
    typeof whole === "number"
      ? t.constant(Math.abs(whole % 2))
      : t.binary(arith.AndIOp, t.cast(whole, i32), 1);
  t.create(ptx.MbarrierWaitOp, { ...barrierAddress(t, view), parity, scope: view.scope });
});

/** The phase cannot end before this thread arrives, so its parity can be read off the barrier first. */
const sync = threadPattern(MbarrierSyncOp, (view, t) => {
  const barrier = barrierAddress(t, view);
  const odd = t.create(ptx.MbarrierTestOp, { ...barrier, parity: t.constant(0) }).done;
  t.create(ptx.MbarrierArriveOp, barrier);
  t.create(ptx.MbarrierWaitOp, { ...barrier, parity: t.select(odd, t.constant(1), t.constant(0)) });
});

export const mbarrierToPtxPass = threadPass({
  name: "mbarrier-to-ptx",
  summary: "Lowers mbarrier ops to the instructions of one thread.",
  patterns: [alloc, invalidate, arrive, expect, wait, sync],
});
