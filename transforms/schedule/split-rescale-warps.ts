/**
 * Gives the scaling of accumulators in TMEM to a warpgroup of its own. The consumers send it their factors as soon as
 * they have them, and go on with their tile. It joins the accumulator's pipe as a second producer, so the next MMA waits
 * for both.
 */

import { registersAtEntry, roundDownRegisters } from "../../analysis/register-pressure.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import { AllocOp, GridOp, LoadOp, RoleOp, StoreOp, sharedType } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import { TmemScaleOp } from "../../dialects/tmem/index.ts";
import type { ViewOf } from "../../ir/index.ts";
import { Block, type Builder, collect, f32, findOp, type Operation, type Value } from "../../ir/index.ts";
import { UseIndex } from "../../ir/use-index.ts";
import { limits } from "../../targets/index.ts";
import type { Item } from "./loops/dependences.ts";
import { cloneSlice, Dependences } from "./loops/dependences.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";

/** Room for a strip of the accumulator, and for the loops around it. */
const RESCALE_REGISTERS = 72;

interface Scaling {
  readonly scale: ViewOf<typeof TmemScaleOp>;
  /** The pipe by which the accumulator goes to the tensor cores. */
  readonly ring: Value;
  /** The factors can leave before this op. */
  readonly sentAt: Operation;
}

function scalingOf(scale: ViewOf<typeof TmemScaleOp>, role: Role, uses: UseIndex): Scaling | undefined {
  const operations = uses.placeOf(scale.op)?.block.operations ?? [];
  const position = operations.indexOf(scale.op);
  const [before, after] = [operations.slice(0, position), operations.slice(position + 1)];
  const commit = pipe.CommitOp.match(after[0]);
  const acquire = before.findLast((op) => commit !== undefined && op.operands.includes(commit.pipe));
  if (!commit || !pipe.AcquireOp.is(acquire) || commit.pipe.type.slots > 1) return undefined;
  const commits = collect(role.op, pipe.CommitOp).filter((other) => other.pipe === commit.pipe);
  const isAlone = !findOp(new Block([], before), (op) => op.operands.includes(scale.destination.buffer));
  const sentAt = operations[before.findIndex((op) => op.results.includes(scale.factors)) + 1];
  return commits.length === 1 && isAlone && scale.destination.offsets.length === 0
    ? { scale, ring: commit.pipe, sentAt }
    : undefined;
}

function splitRescaleWarps(pinned: Grid): Operation {
  const grid = GridOp.view(gridPins.rescaleWarps.set(pinned.op, undefined));
  const uses = UseIndex.of(grid.op);
  const roles = grid.body.operations.flatMap((op) => RoleOp.match(op) ?? []);
  // Several are the tiles of `tile-split-rows`, which have the same control flow.
  const consumers = roles.filter(({ op }) => collect(op, TmemScaleOp).length === 1);
  const scalings = consumers.flatMap((role) => scalingOf(collect(role.op, TmemScaleOp)[0], role, uses) ?? []);
  const helperRegisters = roles.at(-1)?.registers;
  if (
    !gridPins.rescaleWarps.of(pinned.op) ||
    scalings.length === 0 ||
    scalings.length < consumers.length ||
    !helperRegisters
  )
    return grid.op;
  const [[first], [{ scale: model }]] = [consumers, scalings];
  const dependences = Dependences.of(grid.op);
  const isOutside = (item: Item): boolean => !uses.ancestors(item).includes(first.op);
  const slice = dependences.sliceOf(uses.ancestors(model.op), isOutside);
  const warps = grid.warps + limits.warpsPerWarpgroup;
  const groups = grid.warps / limits.warpsPerWarpgroup - 1;
  const registers = roundDownRegisters(
    (registersAtEntry(warps) * (groups + 2) - helperRegisters - RESCALE_REGISTERS) / groups,
  );
  if (groups !== 2 || ![...slice].every((item) => isOutside(item) || dependences.isRepeatable(item)))
    return grid.op;

  const links = new Map<Scaling, { readonly pipe: Value; readonly buffer: Value }>();
  const rescale = (builder: Builder): void => {
    for (const [{ scale, ring }, link] of links) {
      const { slot } = builder.create(pipe.WaitOp, link);
      const factors = builder.create(LoadOp, {
        source: { buffer: link.buffer, offsets: [slot] },
        result: scale.factors.type,
      }).result;
      builder.create(pipe.AcquireOp, { pipe: ring });
      builder.create(TmemScaleOp, { destination: scale.destination, factors });
      builder.create(pipe.CommitOp, { pipe: ring });
      builder.create(pipe.ReleaseOp, { pipe: link.pipe, slot });
    }
  };
  const swept = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    for (const scaling of op === first.op ? scalings : []) {
      const buffer = builder.create(
        AllocOp,
        { result: sharedType([2, ...scaling.scale.factors.type.shape], f32) },
        { name: "factors" },
      ).result;
      links.set(scaling, {
        buffer,
        pipe: builder.create(pipe.CreateOp, { result: pipe.PipeType.get({ slots: 2 }) }, { name: "factors" })
          .result,
      });
    }
    for (const [{ scale, sentAt }, link] of links) {
      if (op !== sentAt) continue;
      const { slot } = builder.create(pipe.AcquireOp, link);
      builder.create(StoreOp, {
        value: scale.factors,
        destination: { buffer: link.buffer, offsets: [slot] },
      });
      builder.create(pipe.CommitOp, link);
    }
    const role = RoleOp.match(op);
    if (!role) return scalings.some(({ scale }) => scale.op === op);
    builder.insert(
      RoleOp.update(sweep.swept(op), {
        registers: role.firstWarp < groups * limits.warpsPerWarpgroup ? registers : role.registers,
      }),
    );
    if (op !== roles.at(-1)?.op) return true;
    const body = builder.block([], () =>
      cloneSlice(builder, first.body.operations, new Set([...slice, model.op]), new Map(), (nested) => {
        if (nested === model.op) rescale(builder);
        return nested === model.op;
      }),
    );
    builder.create(RoleOp, { firstWarp: grid.warps, endWarp: warps, registers: RESCALE_REGISTERS, body });
    return true;
  });
  return GridOp.update(swept, { warps });
}

export const splitRescaleWarpsPass = defineGridPass(
  "tile-split-rescale-warps",
  "In a grid with `tile.rescale_warps`, gives the scaling of accumulators in TMEM to a warpgroup of its own.",
  splitRescaleWarps,
);
