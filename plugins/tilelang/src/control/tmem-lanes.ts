/**
 * Branches that only some warps take, as when each skips rescaling its rows of an accumulator. Which thread runs an
 * iteration is TileLang's choice, except where tensor memory fixes it: warp w of a warpgroup reaches rows 32w to
 * 32w + 31, and holds those rows of a fragment that is copied to or from it.
 */
import { type Block, type Operation, type Value, walk } from "tile-opt";
import type { Context } from "../context.ts";
import { bufferOf } from "../memory/buffers.ts";
import { callOf } from "../tree.ts";
import { all } from "../values/arithmetic.ts";
import type { Datum } from "../values/emitter.ts";
import { anywhere } from "../values/reductions.ts";
import { when } from "./branches.ts";
import { WARPGROUP } from "./threads.ts";

function fragmentCopiedBy(c: Context, op: Operation): Value | undefined {
  const call = callOf(op);
  const ends =
    call?.name === "copy" ? call.args.slice(0, 2).flatMap((end) => c.tree.bufferOf(end) ?? []) : [];
  const [memory, fragment] = ["shared.tmem", "local.fragment"].map((scope) =>
    ends.find((buffer) => c.tree.scopeOf(buffer) === scope),
  );
  if (!memory || !fragment) return undefined;
  const [lanes, held] = [memory, fragment].map((buffer) => bufferOf(c, buffer).shape);
  return held.length === 2 && [lanes, held].every((shape) => shape.at(-2)?.equals(WARPGROUP))
    ? fragment
    : undefined;
}

/** The fragments that a branch copies to or from tensor memory. Whole warps must do that, so they take it together. */
export function fragmentsOnLanes(c: Context, branch: Block): Set<Value> {
  const { team, threads, parallel } = c.position;
  const fragments = new Set<Value>();
  if (!parallel && threads.length === WARPGROUP && team.count === WARPGROUP && team.first % WARPGROUP === 0)
    walk(branch, (op) => {
      const fragment = fragmentCopiedBy(c, op);
      if (fragment) fragments.add(fragment);
    });
  return fragments;
}

export function inSomeWarps(
  c: Context,
  condition: Datum,
  fragments: ReadonlySet<Value>,
  branch: Block,
): void {
  // If no warp takes the branch, an MMA may be using the rows that a masked store would write back.
  when(c, anywhere(c, all(c, [...c.mask, condition])), () =>
    when(c, condition, () =>
      c.moved({ warpBranch: { mask: c.position.mask, fragments } }, () => c.execute(branch)),
    ),
  );
}

/** Whether only branches of whole warps mask the statement at hand, and the warps hold the rows of this buffer. */
export function warpsHoldRows(c: Context, buffer: Value): boolean {
  const { mask, warpBranch } = c.position;
  return warpBranch?.mask === mask && warpBranch.fragments.has(buffer);
}
