/** Asynchronous copies that every thread takes part in. */
import * as ptx from "../../ptx/index.ts";
import { copyAsynchronously } from "../../tile/support/access/transfers.ts";
import { windowOf } from "../../tile/support/access/window.ts";
import { threadPattern } from "../../tile/support/thread/index.ts";
import { CpAsyncCommitOp, CpAsyncOp, CpAsyncWaitOp, copiedRegions } from "../index.ts";

export const cpAsyncPatterns = [
  threadPattern(CpAsyncOp, (view, t) => {
    const { source, destination } = copiedRegions(view);
    copyAsynchronously(t, windowOf(t, source), windowOf(t, destination));
  }),
  threadPattern(CpAsyncCommitOp, (_, t) => {
    t.create(ptx.CpAsyncCommitOp, {});
  }),
  threadPattern(CpAsyncWaitOp, ({ pending }, t) => {
    t.create(ptx.CpAsyncWaitOp, { pending });
  }),
];
