/** Checks shared by the ops that reach other blocks of a cluster. */
import type { VerifyContext } from "../../ir/index.ts";
import { GridOp, type Index } from "./index.ts";

/** The blocks in the cluster. Unknown in a function that has yet to be inlined into its grid. */
function clusterSize(context: VerifyContext): number | undefined {
  const grid = context.enclosing(GridOp);
  return grid && (grid.cluster ?? 1);
}

export function verifyRank(rank: Index, context: VerifyContext): void {
  const size = clusterSize(context);
  if (typeof rank === "number" && size !== undefined && (rank < 0 || rank >= size)) {
    context.error(`names rank ${rank}, but the grid has cluster(${size})`);
  }
}

export function verifyMulticast(mask: Index, context: VerifyContext): void {
  const size = clusterSize(context);
  if (size === 1) context.error("multicasts, so its grid needs a cluster(N) of 2 or more blocks");
  if (typeof mask === "number" && size !== undefined && (mask < 1 || mask >= 2 ** size)) {
    context.error(`has multicast mask ${mask}, which must name some of the ${size} blocks of its cluster`);
  }
}

export function verifyPair(context: VerifyContext): void {
  const size = clusterSize(context) ?? 2;
  if (size % 2 !== 0)
    context.error(`works on a pair of blocks, so it needs an even cluster(N), but N is ${size}`);
}
