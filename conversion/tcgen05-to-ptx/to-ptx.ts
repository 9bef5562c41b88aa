import * as ptx from "../../dialects/ptx/index.ts";
import { Tcgen05CommitOp, Tcgen05FenceOp } from "../../dialects/tcgen05/index.ts";
import { threadPass, threadPattern } from "../thread/index.ts";
import { multicastMask } from "../thread/issue.ts";
import { barrierAddress } from "../thread/mbarrier-address.ts";
import { copyPattern } from "./copy.ts";
import { mmaPattern } from "./mma.ts";

const commit = threadPattern(Tcgen05CommitOp, (view, t) => {
  const mask = multicastMask(t, view.multicast);
  t.create(ptx.Tcgen05CommitOp, { ...barrierAddress(t, view), mask, pair: view.pair, guard: t.leader() });
});

const fence = threadPattern(Tcgen05FenceOp, ({ side }, t) => {
  t.create(ptx.Tcgen05FenceOp, { when: side });
});

export const tcgen05ToPtxPass = threadPass({
  name: "tcgen05-to-ptx",
  summary: "Lowers tcgen05 MMAs, copies, commits and fences to the instructions of one thread.",
  patterns: [mmaPattern, copyPattern, commit, fence],
});
