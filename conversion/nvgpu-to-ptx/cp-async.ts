/** Asynchronous copies that every thread takes part in. */

import { CpAsyncCommitOp, CpAsyncOp, CpAsyncWaitOp, copiedRegions } from "../../dialects/nvgpu/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { copyAsynchronously } from "../thread/access/transfers.ts";
import { windowOf } from "../thread/access/window.ts";
import { threadPattern } from "../thread/index.ts";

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
