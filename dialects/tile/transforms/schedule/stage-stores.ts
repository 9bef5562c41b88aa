/**
 * Sends a tensor to global memory by TMA, through a few shared buffers taken in turn. Nothing waits for a buffer
 * until it is needed again, so the writes overlap the next point's work.
 *
 * With `tile.storer`, a warp of its own issues the stores, and the workers' warps need no barrier among them:
 *
 *   workers: wait free; fill; arrive filled        storer: wait filled; tma_store; wait until read; arrive free
 */
import { type Builder, collect, type Operation, UseIndex, type Value } from "../../../../ir/index.ts";
import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../../mbarrier/index.ts";
import { TmaStoreWaitOp } from "../../../nvgpu/index.ts";
import type { Grid, Role } from "../../analysis/scope.ts";
import { GridOp, RoleOp, StoreOp } from "../../index.ts";
import { cloneSlice, Dependences, type Item } from "./support/dependences.ts";
import { type Context, defineGridPass } from "./support/grid-pass.ts";
import { gridPins, stagingPin } from "./support/pins.ts";
import { Cursor } from "./support/rings.ts";
import { canStage, chunkBytesOf, Staging, type Store } from "./support/staging.ts";
import { Sweep } from "./support/sweep.ts";

function stageInPlace(staging: Staging, sweep: Sweep): void {
  const { builder } = sweep;
  const { batches, slots } = staging;
  for (let batch = 0; batch < batches; batch++) {
    if (batch === 0 || batch >= slots)
      builder.create(TmaStoreWaitOp, { pending: batch === 0 ? 0 : slots - 1, read: true });
    staging.fill(batch);
    staging.send(batch);
  }
  sweep.atScopeEnd(() => builder.create(TmaStoreWaitOp, { pending: 0, read: true }));
}

/** The barriers between the workers and the storer, for one store. */
class HandOver {
  readonly #filled: Value;
  readonly #free: Value;

  constructor(
    private readonly builder: Builder,
    private readonly staging: Staging,
    workerWarps: number,
  ) {
    const result = MbarrierGroupType.get({ size: staging.slots });
    this.#filled = builder.create(MbarrierAllocOp, { count: workerWarps, result }, { name: "filled" }).result;
    this.#free = builder.create(MbarrierAllocOp, { count: 1, result }, { name: "free" }).result;
  }

  /** A phase for each slot. */
  phases(first: 0 | 1): Cursor[] {
    return Array.from({ length: this.staging.slots }, () => new Cursor(this.builder, 1, first));
  }

  fill(phases: readonly Cursor[]): void {
    this.#eachBatch(this.#free, phases, (batch, slot) => {
      this.staging.fill(batch);
      this.builder.create(MbarrierArriveOp, { group: this.#filled, slot, per: "warp" });
    });
  }

  send(phases: readonly Cursor[], mapping: ReadonlyMap<Value, Value>): void {
    const { batches, slots } = this.staging;
    const release = (batch: number, pending: number): void => {
      this.builder.create(TmaStoreWaitOp, { pending, read: true });
      this.builder.create(MbarrierArriveOp, { group: this.#free, slot: batch % slots });
    };
    this.#eachBatch(this.#filled, phases, (batch) => {
      this.staging.send(batch, mapping);
      if (batch >= slots - 1) release(batch - slots + 1, slots - 1);
    });
    for (let pending = slots - 2; pending >= 0; pending--) release(batches - 1 - pending, pending);
  }

  #eachBatch(group: Value, phases: readonly Cursor[], build: (batch: number, slot: number) => void): void {
    for (let batch = 0; batch < this.staging.batches; batch++) {
      const slot = batch % phases.length;
      this.builder.create(MbarrierWaitOp, { group, slot, parity: phases[slot].phase() });
      phases[slot].advance();
      build(batch, slot);
    }
  }
}

/** What another warp needs of the workers' role to know when and where a store goes, if it can know. */
function storerSlice({ op, destination }: Store, workers: Role, grid: Grid): Item[] | undefined {
  const [uses, dependences] = [UseIndex.of(grid.op), Dependences.of(grid.op)];
  const isOutside = (item: Item): boolean => !uses.ancestors(item).includes(workers.op);
  const offsets = destination.offsets.filter((offset) => typeof offset !== "number");
  const slice = [...dependences.sliceOf([...offsets, ...uses.ancestors(op)], isOutside)];
  return !isOutside(op) && slice.every((item) => isOutside(item) || dependences.isRepeatable(item))
    ? [op, ...slice]
    : undefined;
}

function stageStores(grid: Grid, context: Context): Operation {
  const bytesFor = (store: Store): number => stagingPin.of(store.op) ?? 0;
  const stores = collect(grid.body, StoreOp).filter(
    (it) => bytesFor(it) > 0 && canStage(it, grid, context) && bytesFor(it) >= chunkBytesOf(it),
  );
  const roles = grid.body.operations.flatMap((op) => RoleOp.match(op) ?? []);
  const [workers, last] = [roles.at(0), roles.at(-1)];
  const canDelegate = gridPins.storer.of(grid.op) && workers && last?.endWarp === grid.warps;
  const slices = new Map(
    stores.map((store) => [store.op, canDelegate ? storerSlice(store, workers, grid) : undefined]),
  );
  const idle = last?.body.operations.length === 0 ? last : undefined;
  const delegated = new Map<Operation, HandOver>();

  function buildStorer(builder: Builder, { body }: Role): void {
    const phases = new Map([...delegated].map(([op, handOver]) => [op, handOver.phases(0)]));
    const mapping = new Map<Value, Value>();
    cloneSlice(
      builder,
      body.operations,
      new Set([...slices.values()].flatMap((slice) => slice ?? [])),
      mapping,
      (op) => {
        delegated.get(op)?.send(phases.get(op) ?? [], mapping);
        return delegated.has(op);
      },
    );
  }

  const swept = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    if (op === last?.op && workers && delegated.size > 0) {
      if (!idle) builder.insert(op);
      const firstWarp = idle?.firstWarp ?? grid.warps;
      const body = builder.block([], () => buildStorer(builder, workers));
      builder.create(RoleOp, { firstWarp, endWarp: firstWarp + 1, registers: idle?.registers, body });
      if (idle && idle.endWarp > firstWarp + 1)
        builder.insert(RoleOp.update(op, { firstWarp: firstWarp + 1 }));
      return true;
    }
    const store = StoreOp.match(op);
    if (!store || stagingPin.of(op) === undefined) return false;
    if (!slices.has(op)) {
      builder.insert(stagingPin.set(op, undefined));
      return true;
    }
    const staging = sweep.beforeScope(() => new Staging(builder, store, bytesFor(store)));
    if (slices.get(op)) {
      const handOver = sweep.beforeScope(() => new HandOver(builder, staging, sweep.warps.count));
      handOver.fill(sweep.atScopeStart(() => handOver.phases(1)));
      delegated.set(op, handOver);
    } else {
      stageInPlace(staging, sweep);
    }
    staging.storeRest();
    return true;
  });
  const widened = delegated.size > 0 && !idle ? GridOp.update(swept, { warps: grid.warps + 1 }) : swept;
  return gridPins.storer.set(widened, undefined);
}

export const stageStoresPass = defineGridPass(
  "tile-stage-stores",
  "Sends each tile.store with `tile.staging` through shared memory and TMA, without waiting for it.",
  stageStores,
);
