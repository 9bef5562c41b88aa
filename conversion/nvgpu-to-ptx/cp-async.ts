/** Asynchronous copies that every thread takes part in. */

import {
  CpAsyncArriveOp,
  CpAsyncCommitOp,
  CpAsyncOp,
  CpAsyncWaitOp,
  copiedRegions,
} from "../../dialects/nvgpu/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { limits } from "../../targets/index.ts";
import { copyRowsAsynchronously, rowCopyNeeds } from "../thread/access/gathers.ts";
import { copyAsynchronously } from "../thread/access/transfers.ts";
import { windowOf } from "../thread/access/window.ts";
import { threadPattern } from "../thread/index.ts";
import { barrierAddress } from "../thread/mbarrier-address.ts";

LayoutNeeds.attach(CpAsyncOp, ({ rows, ...regions }) =>
  rows ? { tensors: (context) => rowCopyNeeds({ ...regions, rows }, context) } : {},
);

export const cpAsyncPatterns = [
  threadPattern(CpAsyncOp, (view, t) => {
    const { source, destination } = copiedRegions(view);
    if (view.rows) copyRowsAsynchronously(t, { ...view, rows: view.rows });
    else copyAsynchronously(t, windowOf(t, source), windowOf(t, destination));
  }),
  threadPattern(CpAsyncArriveOp, (view, t) => {
    t.create(ptx.CpAsyncArriveOp, { ...barrierAddress(t, view), noinc: true });
  }),
  threadPattern(CpAsyncCommitOp, (_, t) => {
    t.create(ptx.CpAsyncCommitOp, {});
  }),
  threadPattern(CpAsyncWaitOp, ({ pending }, t) => {
    t.create(ptx.CpAsyncWaitOp, { pending: Math.min(pending, limits.pendingCopyGroups) });
  }),
];
