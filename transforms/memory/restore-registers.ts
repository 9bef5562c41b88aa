/**
 * Code after a group of roles is written for the registers that the block started with, so where real work
 * follows, the roles hand theirs back:
 *
 *     roles;  tile.sync;  an empty role with the entry count for each changed warpgroup;  tile.sync
 *
 * Without either barrier, a quick warpgroup could take from the pool what a slow one is still to ask for.
 */

import { entryRegisters, registerSpans } from "../../analysis/role-registers.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { RoleOp, SyncOp } from "../../dialects/tile/index.ts";
import { type Grid, mapGrids, type Role, roleGroups } from "../../dialects/tile/scope.ts";
import { TmemReleaseOp } from "../../dialects/tmem/index.ts";
import { accessesOf } from "../../interfaces/memory-accesses.ts";
import {
  type Block,
  Builder,
  findOp,
  flatMapBlock,
  LoopLike,
  mapBlocks,
  type Operation,
  TensorType,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { SYNCHRONIZED } from "../sync/insert-syncs.ts";

function needsRegisters(op: Operation): boolean {
  // A release only counts as an access so that it is ordered after the real ones.
  const works = (it: Operation): boolean =>
    RoleOp.is(it) ||
    (accessesOf(it).length > 0 && !TmemReleaseOp.is(it)) ||
    it.results.some(({ type }) => TensorType.is(type));
  return works(op) || findOp(op, works) !== undefined;
}

function handBack(group: readonly Role[], grid: Grid, rest: readonly Operation[]): Operation[] {
  const registers = entryRegisters(grid);
  const changed = registerSpans(group, grid).filter((span) => span.registers !== registers);
  const alreadyDone =
    SyncOp.is(rest[0]) && RoleOp.match(rest.find((op) => RoleOp.is(op)))?.registers === registers;
  if (changed.length === 0 || alreadyDone) return [];
  const builder = new Builder(group[0].op.location);
  builder.create(SyncOp, {});
  for (const { firstWarp, endWarp } of changed) {
    builder.create(RoleOp, { firstWarp, endWarp, registers, body: builder.block([], () => {}) });
  }
  builder.create(SyncOp, {});
  return builder.take();
}

function restoreIn(block: Block, grid: Grid, workFollows: boolean): Block {
  const groups = new Map(roleGroups(block).map((group) => [group[group.length - 1].op, group]));
  const lastWork = workFollows ? Infinity : block.operations.findLastIndex(needsRegisters);
  let position = -1;
  return flatMapBlock(block, (op) => {
    const followed = ++position < lastWork;
    const group = groups.get(op);
    if (group) return followed ? [op, ...handBack(group, grid, block.operations.slice(position + 1))] : op;
    return RoleOp.is(op)
      ? op
      : mapBlocks(op, (inner) => restoreIn(inner, grid, followed || op.hasTrait(LoopLike)));
  });
}

export const restoreRegistersPass = definePass({
  name: "tile-restore-registers",
  summary: "Has roles that changed their registers hand them back when other work follows.",
  anchor: FuncOp,
  run: (func) =>
    mapGrids(func, (grid) =>
      grid.op.attributes[SYNCHRONIZED] ? grid.op : mapBlocks(grid.op, (body) => restoreIn(body, grid, false)),
    ),
});
