/**
 * The pipe by which a channel changes hands. In general the consumers produce for the MMA warp, and take the buffer back
 * by acquiring it, which passes at once if they already have. One way, the MMA warp produces for the consumers.
 *
 *   consumers, in general     MMA warp                       consumers, one way     MMA warp
 *     acquire; commit         wait                         wait                 acquire
 *     ...                     ... the stretch ...          ... accesses ...     ... the stretch ...
 *     acquire; an access      release after(mma)           release              commit after(mma)
 *
 * Where a loop's body starts and ends with a stretch, the buffer is handed over before the loop, and the MMA warp keeps
 * it from each iteration into the next. It waits for the last stretch itself, on a barrier of its own.
 */

import { MbarrierAllocOp, MbarrierGroupType, MbarrierWaitOp } from "../../../dialects/mbarrier/index.ts";
import * as pipe from "../../../dialects/pipe/index.ts";
import { Tcgen05CommitOp } from "../../../dialects/tcgen05/index.ts";
import type { Index } from "../../../dialects/tile/index.ts";
import { TmemAllocOp, TmemBufferType } from "../../../dialects/tmem/index.ts";
import type { Block, Builder, Operation, Type, UseIndex, Value } from "../../../ir/index.ts";
import { Cursor, mapRegions } from "../loops/rings.ts";
import { type Channel, type Wrap, wrapsOf } from "./channels.ts";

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
  readonly #wraps: readonly Wrap[];
  readonly #done: Value | undefined;

  constructor(
    private readonly builder: Builder,
    private readonly channel: Channel,
    private readonly slots: number,
    private readonly pair: boolean,
    private readonly uses: UseIndex,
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
    this.#wraps = oneWay || slots > 1 ? [] : wrapsOf(channel, uses);
    const done = { count: 1, result: MbarrierGroupType.get({ size: 1 }) };
    if (this.#wraps.length > 0) this.#done = builder.create(MbarrierAllocOp, done, { name: "done" }).result;
  }

  /** `finish` is what the consumers must do before they leave their role. */
  forConsumers(hooks: Hooks): { redirect: Redirect; finish(): void } {
    const end = this.#end(this.#oneWay ? "consumer" : "producer");
    if (this.#oneWay) {
      for (const { accesses } of this.channel) {
        hooks.before(accesses[0], end.take);
        hooks.after(accesses[accesses.length - 1], end.give);
      }
      return { redirect: end.redirect, finish: () => {} };
    }
    // One life may begin where another has just taken the buffer back.
    let heldIn: Block | undefined;
    const take = (op: Operation): void =>
      hooks.before(op, () => {
        const block = this.uses.placeOf(op)?.block;
        if (heldIn !== block) end.take();
        heldIn = block;
      });
    const give = (op: Operation): void =>
      hooks.before(op, () => {
        end.give();
        heldIn = undefined;
      });
    for (const { takes, stretches } of this.channel) {
      const placeOf = (op: Operation): Operation =>
        this.#wraps.find(({ first }) => stretches.includes(first) && first.handOver === op)?.loop ?? op;
      for (const op of takes) take(placeOf(op));
      for (const { handOver } of stretches) give(placeOf(handOver));
    }
    return { redirect: end.redirect, finish: end.take };
  }

  forMmaWarp(hooks: Hooks): Redirect {
    const end = this.#end(this.#oneWay ? "producer" : "consumer", "mma");
    const own = this.#done && this.#ownEnd(this.#done);
    for (const stretch of this.channel.flatMap(({ stretches }) => stretches)) {
      const [opens, closes] = [
        this.#wraps.find(({ first }) => first === stretch),
        this.#wraps.find(({ last }) => last === stretch),
      ];
      hooks.before(opens?.loop ?? stretch.first, end.take);
      hooks.after(closes?.loop ?? stretch.last, end.give);
      if (own && opens) hooks.before(stretch.first, own.wait);
      if (own && closes) {
        hooks.after(stretch.last, own.commit);
        hooks.after(closes.loop, own.wait);
      }
    }
    return end.redirect;
  }

  /** A wait passes once the last commit, if there was any, has arrived. */
  #ownEnd(group: Value): { commit(): void; wait(): void } {
    const { builder, pair } = this;
    const cursor = new Cursor(builder, 1, "producer");
    return {
      commit: () => {
        builder.create(Tcgen05CommitOp, { group, slot: 0, pair });
        cursor.advance();
      },
      wait: () => void builder.create(MbarrierWaitOp, { group, slot: 0, parity: cursor.phase() }),
    };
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
