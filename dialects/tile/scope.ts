/** Which warps run an op, and which roles run side by side. */

import {
  type Block,
  collect,
  findOp,
  flatMapBlock,
  isEffectFree,
  mapBlocks,
  type Operation,
  type ViewOf,
} from "../../ir/index.ts";
import { GridOp, RoleOp } from "./index.ts";
import { GridSyncOp } from "./ops/structure.ts";

export type Grid = ViewOf<typeof GridOp>;
export type Role = ViewOf<typeof RoleOp>;

export interface Warps {
  readonly first: number;
  readonly count: number;
  readonly blockWarps: number;
}

/** The warps that run an op with these ancestors; undefined in a function's host part. */
export function warpsOf(ancestors: readonly Operation[]): Warps | undefined {
  const grid = GridOp.match(ancestors.find((op) => GridOp.is(op)));
  if (!grid) return undefined;
  const role = RoleOp.match(ancestors.find((op) => RoleOp.is(op)));
  const first = role?.firstWarp ?? 0;
  return { first, count: (role?.endWarp ?? grid.warps) - first, blockWarps: grid.warps };
}

export function gridsOf(root: Operation): Grid[] {
  return collect(root, GridOp);
}

/** Changes each grid below `root`, without looking inside. */
export function mapGrids(root: Operation, change: (grid: Grid) => Operation): Operation {
  return mapBlocks(root, (block) =>
    flatMapBlock(block, (op) => (GridOp.is(op) ? change(GridOp.view(op)) : mapGrids(op, change))),
  );
}

/** The groups of roles directly in a block: runs of roles on disjoint warps, with only pure ops between. */
export function roleGroups(block: Block): Role[][] {
  const groups: Role[][] = [];
  let open: Role[] | undefined;
  for (const op of block.operations) {
    const role = RoleOp.match(op);
    if (!role) {
      if (open && (!isEffectFree(op) || findOp(op, (nested) => RoleOp.is(nested)))) open = undefined;
    } else if (open?.every((other) => other.endWarp <= role.firstWarp || role.endWarp <= other.firstWarp)) {
      open.push(role);
    } else {
      open = [role];
      groups.push(open);
    }
  }
  return groups;
}

/** On a grid whose CTAs must all run at once. */
export const cooperativeAttribute = "cooperative";

/** Whether the grid's points wait for each other, so that each needs a CTA of its own. */
export function isCooperative(grid: Operation): boolean {
  return cooperativeAttribute in grid.attributes || findOp(grid, (op) => GridSyncOp.is(op)) !== undefined;
}
