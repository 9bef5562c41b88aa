/**
 * A staged store's way from the workers to the storer. The workers' warps need no barrier among them.
 *
 *   workers: wait free; fill; arrive filled        storer: wait filled; tma_store; wait until read; arrive free
 */

import { constant } from "../../../dialects/arith/index.ts";
import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../../dialects/mbarrier/index.ts";
import { TmaStoreWaitOp } from "../../../dialects/nvgpu/index.ts";
import { buildWhen } from "../../../dialects/scf/index.ts";
import { type Builder, i32, type Value } from "../../../ir/index.ts";
import { Integers } from "./integers.ts";
import { Cursor } from "./rings.ts";
import type { Staging } from "./staging.ts";
import { Variable } from "./variables.ts";

/** By this many iterations into the next point, TMA has read the buffers. */
const HOLD_ITERATIONS = 3;

export class HandOver {
  readonly #filled: Value;
  readonly #free: Value;

  constructor(
    readonly builder: Builder,
    readonly staging: Staging,
    workerWarps: number,
  ) {
    const result = MbarrierGroupType.get({ size: staging.slots });
    this.#filled = builder.create(MbarrierAllocOp, { count: workerWarps, result }, { name: "filled" }).result;
    this.#free = builder.create(MbarrierAllocOp, { count: 1, result }, { name: "free" }).result;
  }

  /** A phase for each slot, for one side. */
  phases(first: 0 | 1): Cursor[] {
    return Array.from({ length: this.staging.slots }, () => new Cursor(this.builder, 1, first));
  }

  fill(phases: readonly Cursor[], batch: number, columns: Value): void {
    const slot = this.#wait(this.#free, phases, batch);
    this.staging.fill(batch, columns);
    this.builder.create(MbarrierArriveOp, { group: this.#filled, slot, per: "warp" });
  }

  send(phases: readonly Cursor[], mapping: ReadonlyMap<Value, Value>): void {
    const { batches, slots } = this.staging;
    const release = (batch: number, pending: number): void => {
      this.builder.create(TmaStoreWaitOp, { pending, read: true });
      this.builder.create(MbarrierArriveOp, { group: this.#free, slot: batch % slots });
    };
    for (let batch = 0; batch < batches; batch++) {
      this.#wait(this.#filled, phases, batch);
      this.staging.send(batch, mapping);
      if (batch >= slots - 1) release(batch - slots + 1, slots - 1);
    }
    for (let pending = slots - 2; pending >= 0; pending--) release(batches - 1 - pending, pending);
  }

  #wait(group: Value, phases: readonly Cursor[], batch: number): number {
    const slot = batch % phases.length;
    this.builder.create(MbarrierWaitOp, { group, slot, parity: phases[slot].phase() });
    phases[slot].advance();
    return slot;
  }
}

/**
 * The workers' side. It may hold the last batches in registers, where it would otherwise wait for a free buffer, and
 * hand them over while the next point's products run.
 */
export class Filler {
  readonly #phases: readonly Cursor[];
  readonly #held = new Map<number, Variable>();
  /** Iterations until the held batches go; 0 if none are held. */
  readonly #countdown: Variable;

  constructor(
    private readonly handOver: HandOver,
    heldBatches: number,
  ) {
    const { builder, staging } = handOver;
    this.#phases = handOver.phases(1);
    this.#countdown = new Variable(builder, constant(builder, 0, i32), "countdown");
    for (let batch = staging.batches - heldBatches; batch < staging.batches; batch++) {
      this.#held.set(batch, new Variable(builder, constant(builder, 0, staging.batchType), "held"));
    }
  }

  store(): void {
    const { builder, staging } = this.handOver;
    for (let batch = 0; batch < staging.batches; batch++) {
      const [held, columns] = [this.#held.get(batch), staging.columnsOf(batch)];
      if (held) held.set(builder, columns);
      else this.handOver.fill(this.#phases, batch, columns);
    }
    if (this.#held.size > 0) this.#countdown.set(builder, constant(builder, HOLD_ITERATIONS, i32));
  }

  /** In each iteration of the loop of products. */
  tick(): void {
    const { builder } = this.handOver;
    const integers = new Integers(builder, i32);
    const countdown = this.#countdown.get(builder);
    this.#fillHeld(integers.compare("eq", countdown, 1));
    this.#countdown.set(builder, integers.max(integers.subtract(countdown, 1), 0));
  }

  /** After that loop, which may have been short, and after the last point. */
  flush(): void {
    const { builder } = this.handOver;
    const integers = new Integers(builder, i32);
    this.#fillHeld(integers.compare("ne", this.#countdown.get(builder), 0));
    this.#countdown.set(builder, integers.value(0));
  }

  #fillHeld(condition: Value): void {
    const { builder } = this.handOver;
    buildWhen(builder, condition, () => {
      for (const [batch, held] of this.#held) this.handOver.fill(this.#phases, batch, held.get(builder));
    });
  }
}
