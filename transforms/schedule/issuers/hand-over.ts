/**
 * The barriers by which a channel changes hands: the workers arrive on `ready`, the issuer commits to `done`.
 *
 *   workers, in general            workers, one way               issuer
 *     wait done; arrive ready        wait done[slot]                wait ready[slot]
 *     ...                            ... the accesses ...           ... the stretch ...
 *     wait done; an access           arrive ready[slot]             commit done[slot]
 *
 * In general the workers wait for the phase of their last hand-over, which passes at once if they already
 * have, or if there was none. One way, the issuer's first lap finds every slot ready.
 */

import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../../dialects/mbarrier/index.ts";
import { Tcgen05CommitOp } from "../../../dialects/tcgen05/index.ts";
import { TmemAllocOp, TmemBufferType } from "../../../dialects/tmem/index.ts";
import type { Builder, Operation, Value } from "../../../ir/index.ts";
import { Cursor, mapRegions } from "../loops/rings.ts";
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
  readonly #storage: Value;
  readonly #ready: Value;
  readonly #done: Value;
  readonly #oneWay: boolean;

  constructor(
    private readonly builder: Builder,
    private readonly channel: Channel,
    private readonly slots: number,
    workerWarps: number,
    private readonly pair: boolean,
  ) {
    const [{ alloc, buffer, oneWay }] = channel;
    const { type } = buffer;
    this.#oneWay = oneWay;
    const ring =
      slots > 1 && TmemBufferType.is(type) && TmemBufferType.get({ ...type, shape: [slots, ...type.shape] });
    [this.#storage] = builder.clone(ring ? TmemAllocOp.update(alloc, { result: ring }) : alloc).results;
    const barriers = (name: string, count: number): Value =>
      builder.create(
        MbarrierAllocOp,
        { count, cluster: pair, result: MbarrierGroupType.get({ size: slots }) },
        { name, location: alloc.location },
      ).result;
    this.#ready = barriers("ready", workerWarps * (pair ? 2 : 1));
    this.#done = barriers("done", 1);
  }

  /** Call at the start of the workers' role. `finish` is what they must do before they leave it. */
  forWorkers(hooks: Hooks): { redirect: Redirect; finish(): void } {
    const { builder } = this;
    const cursor = new Cursor(builder, this.slots, this.#oneWay ? 0 : 1);
    const take = (): void => {
      builder.create(MbarrierWaitOp, { group: this.#done, slot: cursor.slot(), parity: cursor.phase() });
    };
    const give = (): void => {
      builder.create(MbarrierArriveOp, {
        group: this.#ready,
        slot: cursor.slot(),
        per: "warp",
        remote: this.pair ? 0 : undefined,
      });
      cursor.advance();
    };
    for (const { accesses, takes, stretches } of this.channel) {
      if (this.#oneWay) {
        hooks.before(accesses[0], take);
        hooks.after(accesses[accesses.length - 1], give);
        continue;
      }
      for (const op of takes) hooks.before(op, take);
      for (const { handOver } of stretches) hooks.before(handOver, give);
    }
    return { redirect: this.#redirect(cursor), finish: this.#oneWay ? () => {} : take };
  }

  /** Call at the start of the issuer's role. */
  forIssuer(hooks: Hooks): Redirect {
    const { builder, pair } = this;
    const cursor = new Cursor(builder, this.slots, this.#oneWay ? 1 : 0);
    for (const { first, last } of this.channel.flatMap(({ stretches }) => stretches)) {
      hooks.before(first, () =>
        builder.create(MbarrierWaitOp, { group: this.#ready, slot: cursor.slot(), parity: cursor.phase() }),
      );
      hooks.after(last, () => {
        builder.create(Tcgen05CommitOp, {
          group: this.#done,
          slot: cursor.slot(),
          pair,
          multicast: pair ? 3 : undefined,
        });
        cursor.advance();
      });
    }
    return this.#redirect(cursor);
  }

  #redirect(cursor: Cursor): Redirect {
    const buffer = this.#storage;
    return (op) =>
      this.channel.reduce(
        (user, life) =>
          mapRegions(user, life.buffer, ({ offsets, sizes }) =>
            this.slots === 1
              ? { buffer, offsets, sizes }
              : { buffer, offsets: [cursor.slot(), ...offsets], sizes: sizes && [1, ...sizes] },
          ),
        op,
      );
  }
}
