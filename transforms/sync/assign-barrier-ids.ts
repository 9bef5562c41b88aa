/** Gives each `tile.sync` a hardware barrier that the user's code cannot name, or else an mbarrier. */

import { type IndexFacts, indexFacts } from "../../analysis/index-facts.ts";
import { type Step, StepEdits, stepsOf } from "../../analysis/steps.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import {
  MBARRIER_BYTES,
  MbarrierAllocOp,
  MbarrierGroupType,
  MbarrierSyncOp,
} from "../../dialects/mbarrier/index.ts";
import { RoleOp, SyncOp } from "../../dialects/tile/index.ts";
import { type Grid, mapGrids } from "../../dialects/tile/scope.ts";
import { edit } from "../../ir/edit.ts";
import { IntegerAttr, integerAttr, type Operation } from "../../ir/index.ts";
import { alignUp } from "../../numerics/integers.ts";
import { definePass } from "../../pass-manager/index.ts";
import { limits, type Target, targets } from "../../targets/index.ts";
import { doesNotFitError, SHARED_BYTES } from "../memory/place-shared.ts";
import { targetOption } from "../target-option.ts";

/** Syncs among the same warps never overlap in time, so they share a barrier. */
interface Party {
  readonly warps: number;
  /** How many consecutive ids it takes. */
  readonly ids: number;
  readonly syncs: Step[];
}

function partiesOf(grid: Grid, steps: readonly Step[], taken: Set<number>): Party[] {
  const parties = new Map<string, Party>();
  for (const step of steps) {
    const sync = SyncOp.match(step.op);
    const role = sync && RoleOp.match(step.role?.op);
    const [first, warps] = role ? [role.firstWarp, role.endWarp - role.firstWarp] : [0, grid.warps];
    if (!sync || sync.per === "warp" || warps === 1) continue;
    const ids = sync.per === "warpgroup" ? Math.ceil(warps / limits.warpsPerWarpgroup) : 1;
    if (sync.id !== undefined) {
      for (let id = sync.id; id < sync.id + ids; id++) taken.add(id);
      continue;
    }
    const key = [first, warps, ids].join();
    const party = parties.get(key) ?? { warps, ids, syncs: [] };
    parties.set(key, party);
    party.syncs.push(step);
  }
  return [...parties.values()].sort((a, b) => b.warps - a.warps);
}

function idsOfUser(steps: readonly Step[], facts: IndexFacts): Set<number> {
  const taken = new Set<number>();
  for (const effect of steps.flatMap((step) => step.effects)) {
    if (effect.kind !== "named") continue;
    const [{ min, max }, divisor] = [facts.range(effect.id), facts.divisor(effect.id)];
    for (let id = 0; id < limits.namedBarriers; id++)
      if (id >= min && id <= max && id % divisor === 0) taken.add(id);
  }
  return taken;
}

function claim(count: number, taken: Set<number>): number | undefined {
  for (let first = 0; first + count <= limits.namedBarriers; first++) {
    const ids = Array.from({ length: count }, (_, i) => first + i);
    if (ids.some((id) => taken.has(id))) continue;
    for (const id of ids) taken.add(id);
    return first;
  }
  return undefined;
}

function assignBarrierIds(grid: Grid, facts: IndexFacts, target: Target): Operation {
  const steps = stepsOf(grid.op);
  const taken = idsOfUser(steps, facts);
  const edits = new StepEdits();
  const placed = grid.op.attributes[SHARED_BYTES];
  let bytes = IntegerAttr.is(placed) ? Number(placed.value) : undefined;
  const fallbacks: Operation[] = [];
  for (const { warps, ids, syncs } of partiesOf(grid, steps, taken)) {
    const id = claim(ids, taken);
    if (id !== undefined) {
      for (const step of syncs) edits.replace(step, SyncOp.update(step.op, { id }));
      continue;
    }
    const offset = bytes === undefined ? undefined : alignUp(bytes, MBARRIER_BYTES);
    if (offset !== undefined) bytes = offset + MBARRIER_BYTES;
    const fields = { count: warps * limits.warpSize, offset, result: MbarrierGroupType.get({ size: 1 }) };
    const alloc = MbarrierAllocOp.build(fields, grid.op.location);
    fallbacks.push(alloc);
    for (const step of syncs) {
      edits.replace(step, MbarrierSyncOp.build({ group: alloc.results[0], slot: 0 }, step.op.location));
    }
  }
  if (fallbacks.length === 0) return edits.apply(steps[0]);
  // Any id is free here: the whole block has left this barrier before the user's code begins.
  edits.insertBefore(steps[1], ...fallbacks, SyncOp.build({ id: 0 }, grid.op.location));
  if (bytes !== undefined && bytes > target.sharedBytesPerBlock)
    throw doesNotFitError(grid.op, bytes, target);
  return edit(edits.apply(steps[0]), ({ attributes }) => {
    if (bytes !== undefined) attributes[SHARED_BYTES] = integerAttr(bytes);
  });
}

export const assignBarrierIdsPass = definePass({
  name: "tile-assign-barrier-ids",
  summary: "Gives each tile.sync a named barrier that the user's code cannot name, or else an mbarrier.",
  anchor: FuncOp,
  options: { target: targetOption },
  run: (func, { target }) =>
    mapGrids(func, (grid) => assignBarrierIds(grid, indexFacts(func), targets[target])),
});
