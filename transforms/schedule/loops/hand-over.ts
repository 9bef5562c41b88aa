/**
 * A staged store's way from the consumers to the epilogue warp, through a pipe for each staging buffer.
 *
 *   consumers: acquire; fill; commit        epilogue: wait; tma_store; wait until read; release
 */

import { constant } from "../../../dialects/arith/index.ts";
import { TmaStoreWaitOp } from "../../../dialects/nvgpu/index.ts";
import * as pipe from "../../../dialects/pipe/index.ts";
import { buildWhen } from "../../../dialects/scf/index.ts";
import { type Builder, i32, type Value } from "../../../ir/index.ts";
import { Integers } from "./integers.ts";
import type { Staging } from "./staging.ts";
import { Variable } from "./variables.ts";

/** By this many iterations into the next point, TMA has read the buffers. */
const HOLD_ITERATIONS = 3;

export class HandOver {
  readonly #pipes: readonly Value[];

  constructor(
    readonly builder: Builder,
    readonly staging: Staging,
  ) {
    const result = pipe.PipeType.get({ slots: 1 });
    this.#pipes = Array.from(
      { length: staging.slots },
      () => builder.create(pipe.CreateOp, { result }, { name: "staging" }).result,
    );
  }

  fill(batch: number, columns: Value): void {
    this.builder.create(pipe.AcquireOp, this.#pipeOf(batch));
    this.staging.fill(batch, columns);
    this.builder.create(pipe.CommitOp, this.#pipeOf(batch));
  }

  send(mapping: ReadonlyMap<Value, Value>): void {
    const { batches, slots } = this.staging;
    const release = (batch: number, pending: number): void => {
      this.builder.create(TmaStoreWaitOp, { pending, read: true });
      this.builder.create(pipe.ReleaseOp, { ...this.#pipeOf(batch), slot: 0 });
    };
    for (let batch = 0; batch < batches; batch++) {
      this.builder.create(pipe.WaitOp, this.#pipeOf(batch));
      this.staging.send(batch, mapping);
      if (batch >= slots - 1) release(batch - slots + 1, slots - 1);
    }
    for (let pending = slots - 2; pending >= 0; pending--) release(batches - 1 - pending, pending);
  }

  #pipeOf(batch: number): { readonly pipe: Value } {
    return { pipe: this.#pipes[batch % this.#pipes.length] };
  }
}

/**
 * The consumers' side. It may hold the last batches in registers, where it would otherwise wait for a free buffer, and
 * hand them over while the next point's MMAs run.
 */
export class Filler {
  readonly #held = new Map<number, Variable>();
  /** Iterations until the held batches go; 0 if none are held. */
  readonly #countdown: Variable;

  constructor(
    private readonly handOver: HandOver,
    heldBatches: number,
  ) {
    const { builder, staging } = handOver;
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
      else this.handOver.fill(batch, columns);
    }
    if (this.#held.size > 0) this.#countdown.set(builder, constant(builder, HOLD_ITERATIONS, i32));
  }

  /** In each iteration of the loop of MMAs. */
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
      for (const [batch, held] of this.#held) this.handOver.fill(batch, held.get(builder));
    });
  }
}
