/**
 * The pipe by which a channel changes hands. In general the consumers produce for the MMA warp, and take the buffer back
 * by acquiring it, which passes at once if they already have. One way, the MMA warp produces for the consumers.
 *
 *   consumers, in general     MMA warp                       consumers, one way     MMA warp
 *     acquire; commit         wait                         wait                 acquire
 *     ...                     ... the stretch ...          ... accesses ...     ... the stretch ...
 *     acquire; an access      release after(mma)           release              commit after(mma)
 */

import * as pipe from "../../../dialects/pipe/index.ts";
import type { Index } from "../../../dialects/tile/index.ts";
import { TmemAllocOp, TmemBufferType } from "../../../dialects/tmem/index.ts";
import type { Builder, Operation, Type, Value } from "../../../ir/index.ts";
import { mapRegions } from "../loops/rings.ts";
import type { Channel } from "./channels.ts";

/** What one role emits around the ops of the serial program. */
export class Hooks {
  readonly #before = new Map<Operation, (() => void)[]>();
  readonly #after = new Map<Operation, (() => void)[]>();

  before(op: Operation, emit: () => void): void {
    this.#before.set(op, [...(this.#before.get(op) ?? []), emit]);
  }

  after(op: Operation, emit: () => void): void {
    this.#after.set(op, [...(this.#after.get(op) ?? []), emit]);
  }

  around(op: Operation, emit: () => void): void {
    for (const hook of [...(this.#before.get(op) ?? []), emit, ...(this.#after.get(op) ?? [])]) hook();
  }
}

/** Gives an op the channel's storage in place of the buffers that it stands for. */
export type Redirect = (op: Operation) => Operation;

export class HandOver {
  /** For each type among the lives. All lie on the same columns. */
  readonly #storage = new Map<Type, Value>();
  readonly #pipe: Value;
  readonly #oneWay: boolean;

  constructor(
    private readonly builder: Builder,
    private readonly channel: Channel,
    private readonly slots: number,
    pair: boolean,
  ) {
    const [{ alloc, buffer, oneWay }] = channel;
    this.#oneWay = oneWay;
    for (const life of channel) {
      const { type } = life.buffer;
      const [over] = this.#storage.values();
      if (this.#storage.has(type)) continue;
      const ring =
        TmemBufferType.is(type) &&
        TmemBufferType.get({ ...type, shape: slots > 1 ? [slots, ...type.shape] : type.shape });
      this.#storage.set(
        type,
        builder.clone(ring ? TmemAllocOp.update(life.alloc, { over, result: ring }) : life.alloc).results[0],
      );
    }
    const fields = { pair, result: pipe.PipeType.get({ slots }) };
    this.#pipe = builder.create(pipe.CreateOp, fields, {
      name: buffer.name,
      location: alloc.location,
    }).result;
  }

  /** `finish` is what the consumers must do before they leave their role. */
  forConsumers(hooks: Hooks): { redirect: Redirect; finish(): void } {
    const end = this.#end(this.#oneWay ? "consumer" : "producer");
    for (const { accesses, takes, stretches } of this.channel) {
      if (this.#oneWay) {
        hooks.before(accesses[0], end.take);
        hooks.after(accesses[accesses.length - 1], end.give);
        continue;
      }
      for (const op of takes) hooks.before(op, end.take);
      for (const { handOver } of stretches) hooks.before(handOver, end.give);
    }
    return { redirect: end.redirect, finish: this.#oneWay ? () => {} : end.take };
  }

  forMmaWarp(hooks: Hooks): Redirect {
    const end = this.#end(this.#oneWay ? "producer" : "consumer", "mma");
    for (const { first, last } of this.channel.flatMap(({ stretches }) => stretches)) {
      hooks.before(first, end.take);
      hooks.after(last, end.give);
    }
    return end.redirect;
  }

  #end(side: "producer" | "consumer", after?: "mma"): { take(): void; give(): void; redirect: Redirect } {
    const { builder } = this;
    const own = { pipe: this.#pipe };
    let slot: Index = 0;
    return {
      take: () => {
        const taken =
          side === "producer" ? builder.create(pipe.AcquireOp, own) : builder.create(pipe.WaitOp, own);
        if (this.slots > 1) slot = taken.slot;
      },
      give: () => {
        if (side === "producer") builder.create(pipe.CommitOp, { ...own, after });
        else builder.create(pipe.ReleaseOp, { ...own, slot, after });
      },
      redirect: this.#redirect(() => slot),
    };
  }

  #redirect(slot: () => Index): Redirect {
    return (op) =>
      this.channel.reduce((user, life) => {
        const buffer = this.#storage.get(life.buffer.type) ?? life.buffer;
        return mapRegions(user, life.buffer, ({ offsets, sizes }) =>
          this.slots === 1
            ? { buffer, offsets, sizes }
            : { buffer, offsets: [slot(), ...offsets], sizes: sizes && [1, ...sizes] },
        );
      }, op);
  }
}
