/**
 * Gives the scaling of accumulators in TMEM to a warpgroup of its own. The consumers send it their factors as soon as
 * they have them, and go on with their tile. It takes their place as the producer of the accumulator's pipe, and tells
 * them when they can have the accumulator back:
 *
 *   consumers                   rescale warps                                           MMA warp
 *     in the loop: factors  ->    acquire;  scale;  commit                          ->    wait;  MMA;  release
 *     elsewhere:   wait     <-    acquire;  commit to `returned`
 */

import { registersAtEntry, roundDownRegisters } from "../../analysis/register-pressure.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import { AllocOp, GridOp, LoadOp, RoleOp, StoreOp, sharedType, whole } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import { TmemScaleOp } from "../../dialects/tmem/index.ts";
import type { TensorType, ViewOf } from "../../ir/index.ts";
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
  /** The consumers' acquire and commit around the scaling. */
  readonly handOver: readonly Operation[];
  /** Where else they take the accumulator back. */
  readonly takes: readonly Operation[];
}

interface Link {
  readonly buffer: Value;
  readonly factors: Value;
  readonly returned: Value;
}

function scalingOf(scale: ViewOf<typeof TmemScaleOp>, role: Role, uses: UseIndex): Scaling | undefined {
  const operations = uses.placeOf(scale.op)?.block.operations ?? [];
  const position = operations.indexOf(scale.op);
  const [before, after] = [operations.slice(0, position), operations.slice(position + 1)];
  const commit = pipe.CommitOp.match(after[0]);
  const acquire = before.findLast((op) => commit !== undefined && op.operands.includes(commit.pipe));
  if (!commit || !acquire || !pipe.AcquireOp.is(acquire) || commit.pipe.type.slots > 1) return undefined;
  const commits = collect(role.op, pipe.CommitOp).filter((other) => other.pipe === commit.pipe);
  const isAlone = !findOp(new Block([], before), (op) => op.operands.includes(scale.destination.buffer));
  const sentAt = operations[before.findIndex((op) => op.results.includes(scale.factors)) + 1];
  const takes = collect(role.op, pipe.AcquireOp).flatMap((other) =>
    other.pipe === commit.pipe && other.op !== acquire ? [other.op] : [],
  );
  return commits.length === 1 && isAlone && scale.destination.offsets.length === 0
    ? { scale, ring: commit.pipe, sentAt, handOver: [acquire, commit.op], takes }
    : undefined;
}

/** One slot is enough for the factors, since it is free again as soon as they are in registers. */
function createLink(builder: Builder, { scale }: Scaling): Link {
  const [factors, returned] = ["factors", "returned"].map(
    (name) => builder.create(pipe.CreateOp, { result: pipe.PipeType.get({ slots: 1 }) }, { name }).result,
  );
  const result = sharedType(scale.factors.type.shape, f32);
  return { factors, returned, buffer: builder.create(AllocOp, { result }, { name: "factors" }).result };
}

function sendFactors(builder: Builder, value: Value<TensorType>, { buffer, factors }: Link): void {
  builder.create(pipe.AcquireOp, { pipe: factors });
  builder.create(StoreOp, { value, destination: whole(buffer) });
  builder.create(pipe.CommitOp, { pipe: factors });
}

function rescale(builder: Builder, { scale, ring }: Scaling, link: Link): void {
  builder.create(pipe.WaitOp, { pipe: link.factors });
  const factors = builder.create(LoadOp, { source: whole(link.buffer), result: scale.factors.type }).result;
  builder.create(pipe.ReleaseOp, { pipe: link.factors, slot: 0 });
  builder.create(pipe.AcquireOp, { pipe: ring });
  builder.create(TmemScaleOp, { destination: scale.destination, factors });
  builder.create(pipe.CommitOp, { pipe: ring });
}

function giveBack(builder: Builder, { ring }: Scaling, { returned }: Link): void {
  builder.create(pipe.AcquireOp, { pipe: returned });
  builder.create(pipe.AcquireOp, { pipe: ring });
  builder.create(pipe.CommitOp, { pipe: returned });
}

function awaitReturn(builder: Builder, { returned }: Link): void {
  builder.create(pipe.WaitOp, { pipe: returned });
  builder.create(pipe.ReleaseOp, { pipe: returned, slot: 0 });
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
  const [[first], [model]] = [consumers, scalings];
  const dependences = Dependences.of(grid.op);
  const isOutside = (item: Item): boolean => !uses.ancestors(item).includes(first.op);
  const moved = [model.scale.op, ...model.takes];
  const slice = dependences.sliceOf(
    moved.flatMap((op) => uses.ancestors(op)),
    isOutside,
  );
  const warps = grid.warps + limits.warpsPerWarpgroup;
  const groups = grid.warps / limits.warpsPerWarpgroup - 1;
  const registers = roundDownRegisters(
    (registersAtEntry(warps) * (groups + 2) - helperRegisters - RESCALE_REGISTERS) / groups,
  );
  if (groups !== 2 || ![...slice].every((item) => isOutside(item) || dependences.isRepeatable(item)))
    return grid.op;

  const links = new Map<Scaling, Link>();
  const swept = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    for (const scaling of op === first.op ? scalings : []) links.set(scaling, createLink(builder, scaling));
    for (const [{ scale, sentAt, takes }, link] of links) {
      if (op === sentAt) sendFactors(builder, scale.factors, link);
      if (takes.includes(op)) awaitReturn(builder, link);
    }
    const role = RoleOp.match(op);
    if (!role)
      return scalings.some(({ scale, handOver, takes }) => [scale.op, ...handOver, ...takes].includes(op));
    builder.insert(
      RoleOp.update(sweep.swept(op), {
        registers: role.firstWarp < groups * limits.warpsPerWarpgroup ? registers : role.registers,
      }),
    );
    if (op !== roles.at(-1)?.op) return true;
    const body = builder.block([], () =>
      cloneSlice(builder, first.body.operations, new Set([...slice, ...moved]), new Map(), (nested) => {
        if (!moved.includes(nested)) return false;
        for (const [scaling, link] of links)
          (nested === model.scale.op ? rescale : giveBack)(builder, scaling, link);
        return true;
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
