/**
 * Sends a tensor to global memory by TMA, through a few shared buffers taken in turn. Nothing waits for a buffer
 * until it is needed again, so the writes overlap the next point's work.
 * With `tile.store_warp`, a warp of its own issues the stores.
 */

import { registersAtEntry, registersFor, SCALAR_REGISTERS } from "../../analysis/register-pressure.ts";
import { TmaStoreWaitOp, WgmmaOp } from "../../dialects/nvgpu/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { GridOp, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import {
  type Builder,
  blocksOf,
  collect,
  LoopLike,
  type Operation,
  TensorType,
  terminatorOf,
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { cloneSlice, Dependences, type Item } from "./loops/dependences.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { Filler, HandOver } from "./loops/hand-over.ts";
import { gridPins, pointsPin, stagingPin } from "./loops/pins.ts";
import { asStore, canStage, chunkBytesOf, Staging, type Store, storesOf } from "./loops/staging.ts";
import { Sweep } from "./loops/sweep.ts";

function stageInPlace(staging: Staging, sweep: Sweep): void {
  const { builder } = sweep;
  const { batches, slots } = staging;
  for (let batch = 0; batch < batches; batch++) {
    if (batch === 0 || batch >= slots)
      builder.create(TmaStoreWaitOp, { pending: batch === 0 ? 0 : slots - 1, read: true });
    staging.fill(batch, staging.columnsOf(batch));
    staging.send(batch);
  }
  sweep.atScopeEnd(() => builder.create(TmaStoreWaitOp, { pending: 0, read: true }));
}

/** What another warp needs of the consumers' role to know when and where a store goes, if it can know. */
function storeWarpSlice({ op, destination }: Store, consumers: Role, grid: Grid): Item[] | undefined {
  const [uses, dependences] = [UseIndex.of(grid.op), Dependences.of(grid.op)];
  const isOutside = (item: Item): boolean => !uses.ancestors(item).includes(consumers.op);
  const offsets = destination.offsets.filter((offset) => typeof offset !== "number");
  const slice = [...dependences.sliceOf([...offsets, ...uses.ancestors(op)], isOutside)];
  return !isOutside(op) && slice.every((item) => isOutside(item) || dependences.isRepeatable(item))
    ? [op, ...slice]
    : undefined;
}

/** The loop of MMAs that the next point runs before it comes to the store, and how many batches to hold until then. */
function holding(
  staging: Staging,
  consumers: Role,
  grid: Grid,
): { readonly loop: Operation; readonly batches: number } | undefined {
  const ancestors = UseIndex.of(grid.op).ancestors(staging.store.op);
  const operations = ForOp.match(ancestors.find((op) => pointsPin.of(op)))?.body.operations ?? [];
  const position = operations.findIndex((op) => op === staging.store.op || ancestors.includes(op));
  const loop = operations
    .slice(0, position)
    .findLast((op) => ForOp.match(op)?.body.operations.some((it) => WgmmaOp.is(it)));
  const batches = Math.min(staging.batches - staging.slots, staging.slots);
  const repeats = ancestors.some((op) => op.hasTrait(LoopLike) && !pointsPin.of(op));
  if (!loop || repeats || batches === 0 || !gridPins.holdStores.of(grid.op)) return undefined;
  const warps = consumers.endWarp - consumers.firstWarp;
  const products = collect(loop, WgmmaOp).map(({ result }) => result.type);
  const carried = loop.results.map(({ type }) => type).filter((type) => TensorType.is(type));
  const live = registersFor([...products, ...carried, ...Array(batches).fill(staging.batchType)], warps);
  return products.length > 0 &&
    live + SCALAR_REGISTERS <= (consumers.registers ?? registersAtEntry(grid.warps))
    ? { loop, batches }
    : undefined;
}

function stageStores(grid: Grid, context: Context): Operation {
  const bytesFor = (store: Store): number => stagingPin.of(store.op) ?? 0;
  const stores = storesOf(grid).filter(
    (it) => bytesFor(it) > 0 && canStage(it, grid, context) && bytesFor(it) >= chunkBytesOf(it),
  );
  const roles = grid.body.operations.flatMap((op) => RoleOp.match(op) ?? []);
  const [consumers, last] = [roles.at(0), roles.at(-1)];
  const idle = last?.body.operations.length === 0 ? last : undefined;
  // A warp of a new warpgroup would take a warpgroup's share of the registers.
  const hasSpareWarp =
    idle !== undefined || (grid.warps < limits.warpsPerBlock && grid.warps % limits.warpsPerWarpgroup !== 0);
  const canDelegate =
    gridPins.storeWarp.of(grid.op) && consumers && last?.endWarp === grid.warps && hasSpareWarp;
  const slices = new Map(
    stores.map((store) => [store.op, canDelegate ? storeWarpSlice(store, consumers, grid) : undefined]),
  );
  const delegated = new Map<Operation, HandOver>();

  function buildStoreWarp(builder: Builder, { body }: Role): void {
    const mapping = new Map<Value, Value>();
    cloneSlice(
      builder,
      body.operations,
      new Set([...slices.values()].flatMap((slice) => slice ?? [])),
      mapping,
      (op) => {
        delegated.get(op)?.send(mapping);
        return delegated.has(op);
      },
    );
  }

  const stagings = new Map<Operation, Staging>();
  const fillers = new Map<Operation, Filler>();
  const holders: { readonly loop: Operation; readonly filler: Filler }[] = [];

  function prepare(store: Store, sweep: Sweep): void {
    const { builder } = sweep;
    const staging = sweep.beforeScope(() => new Staging(builder, store, bytesFor(store), grid, context));
    stagings.set(store.op, staging);
    if (!consumers || !slices.get(store.op)) return;
    const handOver = sweep.beforeScope(() => new HandOver(builder, staging));
    // The store warp takes stores in order, so a held one would block any other.
    const held = stores.length === 1 ? holding(staging, consumers, grid) : undefined;
    const filler = sweep.atScopeStart(() => new Filler(handOver, held?.batches ?? 0));
    delegated.set(store.op, handOver);
    fillers.set(store.op, filler);
    if (!held) return;
    holders.push({ loop: held.loop, filler });
    sweep.atScopeEnd(() => filler.flush());
  }

  function addStoreWarp(builder: Builder, from: Role): void {
    const firstWarp = idle?.firstWarp ?? grid.warps;
    const body = builder.block([], () => buildStoreWarp(builder, from));
    builder.create(RoleOp, { firstWarp, endWarp: firstWarp + 1, registers: idle?.registers, body });
    if (idle && idle.endWarp > firstWarp + 1)
      builder.insert(RoleOp.update(idle.op, { firstWarp: firstWarp + 1 }));
  }

  const swept = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    if (op === consumers?.body.operations[0])
      for (const store of stores.filter((it) => slices.get(it.op))) prepare(store, sweep);
    for (const { loop, filler } of holders) {
      if (op === terminatorOf(blocksOf(loop)[0])) filler.tick();
      if (op !== loop) continue;
      builder.insert(sweep.swept(op));
      filler.flush();
      return true;
    }
    if (op === last?.op && consumers && delegated.size > 0) {
      if (!idle) builder.insert(op);
      addStoreWarp(builder, consumers);
      return true;
    }
    const store = asStore(op);
    if (!store || stagingPin.of(op) === undefined) return false;
    if (slices.has(op) && !stagings.has(op)) prepare(store, sweep);
    const [staging, filler] = [stagings.get(op), fillers.get(op)];
    if (filler) filler.store();
    else if (staging) stageInPlace(staging, sweep);
    else builder.insert(stagingPin.set(op, undefined));
    staging?.storeRest();
    return true;
  });
  const widened = delegated.size > 0 && !idle ? GridOp.update(swept, { warps: grid.warps + 1 }) : swept;
  return gridPins.holdStores.set(gridPins.storeWarp.set(widened, undefined), undefined);
}

export const stageEpiloguesPass = defineGridPass(
  "tile-stage-epilogues",
  "Sends each tile.store or tile.atomic_add with `tile.staging` through shared memory and TMA, without waiting for it.",
  stageStores,
);
