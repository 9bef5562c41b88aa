/**
 * Gives each remaining copy between global and shared memory to TMA, or else to `cp.async`. A load starts where
 * the copy stood, and is waited for only before the first op that could tell.
 */

import { tmaLayoutObjection } from "../../analysis/instructions/tma-plan.ts";
import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
import {
  CpAsyncCommitOp,
  CpAsyncOp,
  CpAsyncWaitOp,
  TmaLoadOp,
  TmaStoreCommitOp,
  TmaStoreOp,
  TmaStoreWaitOp,
} from "../../dialects/nvgpu/index.ts";
import { accessesOf, type ResolvedRegion, RoleOp, syncEffectsOf } from "../../dialects/tile/index.ts";
import { type Grid, warpsOf } from "../../dialects/tile/scope.ts";
import { sharedLayoutChoices } from "../../dialects/tile/shared-layout.ts";
import { LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { findOp, LoopLike, type Operation, Terminator, UseIndex } from "../../ir/index.ts";
import { buffersWrittenBy, Dependences } from "./loops/dependences.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { Cursor } from "./loops/rings.ts";
import type { Copy } from "./loops/streams.ts";
import { asCopy } from "./loops/streams.ts";
import { Sweep } from "./loops/sweep.ts";
import {
  bytesOf,
  canCopyAsync,
  isLoad,
  objectionToLateWrite,
  objectionToTma,
  pairOf,
  remarkWithoutTma,
} from "./loops/transports.ts";

/** The op of the copy's block before which it has to be complete; undefined for the block's end. */
function deadlineOf({ op, source, destination }: Copy, grid: Grid): Operation | undefined {
  const operations = UseIndex.of(grid.op).placeOf(op)?.block.operations ?? [];
  const couldTell = (other: Operation): boolean =>
    other.operands.includes(destination.buffer) ||
    buffersWrittenBy(other).includes(source.buffer) ||
    RoleOp.is(other) ||
    (syncEffectsOf(other).length > 0 && accessesOf(other).length === 0);
  return operations
    .slice(operations.indexOf(op) + 1)
    .find((later) => later.hasTrait(Terminator) || findOp(later, couldTell));
}

/** Explicit MMAs may need a layout that TMA cannot write. */
function objectionOfReaders(shared: ResolvedRegion, grid: Grid, { facts }: Context): string | undefined {
  const uses = UseIndex.of(grid.op);
  const needs = uses.users(shared.buffer).flatMap((op) => {
    const warps = warpsOf(uses.ancestors(op))?.count ?? grid.warps;
    return LayoutNeeds.of(op)?.shared?.({ warps, facts, keepRowsWhole: false }) ?? [];
  });
  const accepted = sharedLayoutChoices(shared.buffer.type).filter((layout) =>
    needs.every(({ buffer, objection }) => buffer !== shared.buffer || !objection(layout)),
  );
  const objections = accepted.map((layout) => tmaLayoutObjection(shared, layout, facts));
  return objections.includes(undefined) ? undefined : objections[0];
}

/** The load's barrier is allocated just before its role, and in a loop that takes the whole block. */
function objectionToFreshBarrier(copy: Operation, grid: Grid): string | undefined {
  const uses = UseIndex.of(grid.op);
  const role = uses.enclosing(copy, RoleOp);
  const repeats = role && uses.ancestors(role.op).some((outer) => outer.hasTrait(LoopLike));
  return repeats ? "its role stands in a loop, where a new barrier would stop the whole block" : undefined;
}

function selectCopies(grid: Grid, context: Context): Operation {
  const hasTma = context.target.features.has("tma");
  const waits = new Map<Operation, (() => void)[]>();
  /** For each block, the `cp.async` groups that it has committed itself. */
  const commits = new Map<unknown, number>();

  function startTmaLoad({ source, destination }: Copy, sweep: Sweep): () => void {
    const { builder } = sweep;
    const fields = { count: 1, result: MbarrierGroupType.get({ size: 1 }) };
    const barrier = {
      group: sweep.beforeScope(() => builder.create(MbarrierAllocOp, fields, { name: "loaded" }).result),
      slot: 0,
    };
    const cursor = sweep.atScopeStart(() => new Cursor(builder, 1));
    builder.create(MbarrierArriveOp, { ...barrier, expect: bytesOf(pairOf({ source, destination })) });
    builder.create(TmaLoadOp, { source, destination, ...barrier });
    return () => {
      builder.create(MbarrierWaitOp, { ...barrier, parity: cursor.phase() });
      cursor.advance();
    };
  }

  function startAsyncLoad({ op, source, destination, rows }: Copy, { builder }: Sweep): () => void {
    const block = UseIndex.of(grid.op).placeOf(op)?.block;
    const group = (commits.get(block) ?? 0) + 1;
    commits.set(block, group);
    builder.create(CpAsyncOp, { source, destination, rows });
    builder.create(CpAsyncCommitOp, {});
    return () => builder.create(CpAsyncWaitOp, { pending: (commits.get(block) ?? group) - group });
  }

  function selectLoad(copy: Copy, sweep: Sweep): boolean {
    const pair = pairOf(copy);
    const isWritten = Dependences.of(grid.op).writersOf(copy.source.buffer).length > 0;
    const objection =
      hasTma &&
      !copy.rows &&
      (objectionToTma(pair, context) ??
        objectionOfReaders(pair.destination, grid, context) ??
        objectionToFreshBarrier(copy.op, grid) ??
        (isWritten && "the grid also writes its source"));
    const start =
      hasTma && !copy.rows && !objection
        ? startTmaLoad
        : canCopyAsync(pair, context)
          ? startAsyncLoad
          : undefined;
    if (objection) remarkWithoutTma(copy.op.location, start ? "cp.async" : "threads", objection);
    if (!start) return false;
    const wait = start(copy, sweep);
    const deadline = deadlineOf(copy, grid);
    if (deadline) waits.set(deadline, [...(waits.get(deadline) ?? []), wait]);
    else wait();
    return true;
  }

  function selectStore({ op, source, destination }: Copy, { builder }: Sweep): boolean {
    const pair = pairOf({ source, destination });
    const objection =
      objectionToTma(pair, context) ??
      objectionOfReaders(pair.source, grid, context) ??
      objectionToLateWrite(op, destination.buffer, grid);
    if (objection) {
      remarkWithoutTma(op.location, "threads", objection);
      return false;
    }
    builder.create(TmaStoreOp, { source, destination });
    builder.create(TmaStoreCommitOp, {});
    builder.create(TmaStoreWaitOp, { pending: 0, read: true });
    return true;
  }

  return Sweep.over(grid, (op, sweep) => {
    for (const wait of waits.get(op) ?? []) wait();
    const copy = asCopy(op);
    if (!copy) return false;
    const pair = pairOf(copy);
    if (isLoad(pair)) return selectLoad(copy, sweep);
    return (
      hasTma &&
      pair.source.space === "shared" &&
      pair.destination.space === "global" &&
      selectStore(copy, sweep)
    );
  });
}

export const selectCopiesPass = defineGridPass(
  "tile-select-copies",
  "Turns copies between global and shared memory into TMA, or else `cp.async`, with a remark that says why not TMA.",
  selectCopies,
);
