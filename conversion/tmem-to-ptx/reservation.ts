/** One whole warp, always the same, makes and ends the kernel's reservation. */
import * as ptx from "../../dialects/ptx/index.ts";
import { TmemReleaseOp, TmemRelinquishOp, TmemReserveOp } from "../../dialects/tmem/index.ts";
import { type ThreadBuilder, type ThreadPattern, threadPattern } from "../thread/index.ts";
import { bufferAddress } from "../thread/tmem-address.ts";

function inFirstWarp(t: ThreadBuilder, emit: () => void): void {
  t.when(t.warps === 1 || t.equal(t.warp, 0), emit);
}

export const reservationPatterns: readonly ThreadPattern[] = [
  threadPattern(TmemReserveOp, ({ slot, columns, pair }, t) =>
    inFirstWarp(t, () => t.create(ptx.Tcgen05AllocOp, { address: t.i32(t.address(slot)), columns, pair })),
  ),
  threadPattern(TmemRelinquishOp, ({ pair }, t) =>
    inFirstWarp(t, () => t.create(ptx.Tcgen05RelinquishOp, { pair })),
  ),
  threadPattern(TmemReleaseOp, ({ reservation, pair }, t) =>
    inFirstWarp(t, () => {
      const address = t.i32(bufferAddress(t, reservation));
      t.create(ptx.Tcgen05DeallocOp, { address, columns: reservation.type.shape[1], pair });
    }),
  ),
];
