/** The one place where a ring gets its barriers, slots and parities. protocol.ts has the counts. */

import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
import {
  ClusterRankOp,
  ClusterSyncOp,
  CpAsyncArriveOp,
  CpAsyncCommitOp,
  CpAsyncOp,
  CpAsyncWaitOp,
  TmaLoadOp,
  TryCancelOp,
} from "../../dialects/nvgpu/index.ts";
import { isPipeOp } from "../../dialects/pipe/ends.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import { buildFor } from "../../dialects/scf/index.ts";
import { Tcgen05CommitOp } from "../../dialects/tcgen05/index.ts";
import type { Index } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import type { ViewOf } from "../../ir/index.ts";
import { type Builder, collect, type Operation, opError, type Value } from "../../ir/index.ts";
import type { Context } from "../../transforms/schedule/loops/grid-pass.ts";
import { defineGridPass } from "../../transforms/schedule/loops/grid-pass.ts";
import { Integers } from "../../transforms/schedule/loops/integers.ts";
import { shareOf } from "../../transforms/schedule/loops/multicast.ts";
import { Cursor } from "../../transforms/schedule/loops/rings.ts";
import { Sweep } from "../../transforms/schedule/loops/sweep.ts";
import type { Regions } from "../../transforms/schedule/loops/transports.ts";
import { inEvenCta } from "../../transforms/schedule/mma-warps/pairs.ts";
import { type Copy, Protocol } from "./protocol.ts";

class LoweredPipe {
  readonly #builder: Builder;
  readonly #full: Value | undefined;
  readonly #empty: Value | undefined;
  readonly #cursors = { producer: new Map<Operation, Cursor>(), consumer: new Map<Operation, Cursor>() };

  constructor(
    private readonly protocol: Protocol,
    private readonly sweep: Sweep,
    /** Peers release this CTA's slots, so it may not exit before they have. */
    private readonly drains: boolean,
  ) {
    this.#builder = sweep.builder;
    const { slots, spansCluster, create, ends } = protocol;
    const barriers = (count: number, side: string): Value | undefined => {
      const fields = { count, cluster: spansCluster, result: MbarrierGroupType.get({ size: slots }) };
      const name = create.result.name ? `${create.result.name}_${side}` : side;
      return count > 0 ? this.#builder.create(MbarrierAllocOp, fields, { name }).result : undefined;
    };
    this.#full = barriers(protocol.fullCount, "full");
    this.#empty = barriers(protocol.emptyCount, "empty");
    const scope = protocol.scopeOf(create.op);
    if (!ends.producers.some((end) => end.scope === scope)) return;
    for (const side of ["producer", "consumer"] as const)
      this.#cursors[side].set(scope, this.#newCursor(side));
  }

  /** The op's result, if it has one. */
  lower(op: Operation): Value | undefined {
    if (pipe.AcquireOp.is(op)) return this.#await(this.#empty, this.#cursor("producer", op));
    if (pipe.WaitOp.is(op)) return this.#wait(op);
    if (pipe.CopyOp.is(op)) this.#copy(pipe.CopyOp.view(op));
    else if (pipe.TryCancelOp.is(op)) this.#tryCancel(pipe.TryCancelOp.view(op));
    else if (pipe.CommitOp.is(op)) this.#commit(pipe.CommitOp.view(op));
    else if (pipe.ReleaseOp.is(op)) this.#release(pipe.ReleaseOp.view(op));
    else this.#cursor("consumer", op).advance();
    return undefined;
  }

  #newCursor(side: "producer" | "consumer"): Cursor {
    return new Cursor(this.#builder, this.protocol.slots, side);
  }

  #cursor(side: "producer" | "consumer", op: Operation): Cursor {
    const scope = this.protocol.scopeOf(op);
    const known = this.#cursors[side].get(scope);
    if (known) return known;
    const cursor = this.sweep.atScopeStart(() => this.#newCursor(side));
    this.#cursors[side].set(scope, cursor);
    if (side === "producer" && this.drains && this.protocol.fillingAt(op).byTma)
      this.sweep.atScopeEnd(() => this.#drain(cursor));
    return cursor;
  }

  #drain(cursor: Cursor): void {
    const integers = new Integers(this.#builder);
    const [lowerBound, upperBound, step] = [0, cursor.slots, 1].map((bound) => integers.value(bound));
    buildFor(this.#builder, { lowerBound, upperBound, step }, [], () => {
      this.#await(this.#empty, cursor);
      cursor.advance();
      return [];
    });
  }

  #await(group: Value | undefined, cursor: Cursor): Value {
    const slot = cursor.slot();
    if (group) this.#builder.create(MbarrierWaitOp, { group, slot, parity: cursor.phase() });
    return slot;
  }

  #wait(op: Operation): Value {
    const { protocol } = this;
    if (protocol.ends.isLocal && protocol.fillingAt(op).byCpAsync)
      this.#builder.create(CpAsyncWaitOp, { pending: protocol.groupsAhead(op) });
    const cursor = this.#cursor("consumer", op);
    const [slot, group] = [cursor.slot(), this.#full];
    const barrier = group && { group, slot, parity: cursor.phase() };
    // Ahead of the wait, so that nothing stands between the data's arrival and its first use.
    cursor.advance();
    if (barrier) this.#builder.create(MbarrierWaitOp, barrier);
    return slot;
  }

  #copy(copy: Copy): void {
    const [builder, { protocol }] = [this.#builder, this];
    const { op, source, destination, rows } = copy;
    if (!protocol.usesTma(copy) || !this.#full) {
      builder.create(CpAsyncOp, { source, destination, rows });
      return;
    }
    const barrier = this.#barrierOfFill(op, this.#full);
    const shared = copy.multicast && protocol.ctas > 1 ? this.#ownShare(copy) : { source, destination };
    builder.create(TmaLoadOp, { ...shared, ...barrier, pair: protocol.pair });
  }

  #tryCancel({ op, reply }: ViewOf<typeof pipe.TryCancelOp>): void {
    if (this.#full) this.#builder.create(TryCancelOp, { reply, ...this.#barrierOfFill(op, this.#full) });
  }

  /** The first op of a batch announces the bytes of all. */
  #barrierOfFill(op: Operation, group: Value): Barrier {
    const barrier = { group, slot: this.#cursor("producer", op).slot() };
    const batch = [...this.protocol.batches.values()].find(([first]) => first.op === op);
    if (batch)
      this.#expect(
        barrier,
        batch.reduce((sum, { bytes }) => sum + bytes, 0),
      );
    return barrier;
  }

  #ownShare(copy: Copy): Regions & { readonly multicast: number } {
    const { ctas } = this.protocol;
    const integers = new Integers(this.#builder);
    const rank = this.#builder.create(ClusterRankOp, {}).result;
    const share = shareOf(copy, ctas, (offset, size) =>
      integers.offset(offset, integers.multiply(rank, size)),
    );
    if (!share) throw opError(copy.op, `cannot be cut into ${ctas} equal shares of two or more rows`);
    return { ...share, multicast: 2 ** ctas - 1 };
  }

  /** A pair counts the bytes of both CTAs in the even one. */
  #expect(barrier: Barrier, bytes: number): void {
    const arrive = (expect: number): void =>
      void this.#builder.create(MbarrierArriveOp, { ...barrier, expect });
    if (this.protocol.pair) inEvenCta(this.#builder, () => arrive(2 * bytes));
    else arrive(bytes);
  }

  #commit({ op, after }: ViewOf<typeof pipe.CommitOp>): void {
    const { protocol } = this;
    const { byTma, byCpAsync, byWarps } = protocol.fillingAt(op);
    const cursor = this.#cursor("producer", op);
    if (byCpAsync && protocol.ends.isLocal) this.#builder.create(CpAsyncCommitOp, {});
    if (this.#full) {
      const barrier = { group: this.#full, slot: cursor.slot() };
      if (byTma && !protocol.batches.has(op)) this.#expect(barrier, 0);
      if (byCpAsync && !protocol.ends.isLocal) this.#builder.create(CpAsyncArriveOp, barrier);
      if (after || byWarps) this.#signal(op, barrier, after !== undefined, 1);
    }
    cursor.advance();
  }

  #release({ op, slot, after }: ViewOf<typeof pipe.ReleaseOp>): void {
    if (this.#empty) this.#signal(op, { group: this.#empty, slot }, after !== undefined, this.protocol.ctas);
  }

  #signal(op: Operation, barrier: Barrier, afterMma: boolean, ctas: number): void {
    const { pair } = this.protocol;
    if (afterMma) {
      const reached = pair ? 2 : ctas;
      this.#builder.create(Tcgen05CommitOp, {
        ...barrier,
        pair,
        multicast: reached > 1 ? 2 ** reached - 1 : undefined,
      });
      return;
    }
    const ranks = pair ? [0] : ctas > 1 ? [...Array(ctas).keys()] : [undefined];
    const per = this.protocol.arrivesPer(op);
    for (const remote of ranks) this.#builder.create(MbarrierArriveOp, { ...barrier, per, remote });
  }
}

interface Barrier {
  readonly group: Value;
  readonly slot: Index;
}

function lowerPipes(grid: Grid, context: Context): Operation {
  const protocols = new Map(
    collect(grid.body, pipe.CreateOp).map((create) => [create.op, new Protocol(create, grid, context)]),
  );
  if (protocols.size === 0) return grid.op;
  const spansCluster = [...protocols.values()].some((protocol) => protocol.spansCluster);
  const lowered = new Map<Value, LoweredPipe>();
  return Sweep.over(grid, (op, sweep) => {
    if (spansCluster && op === grid.body.operations[0])
      sweep.atScopeEnd(() => sweep.builder.create(ClusterSyncOp, { relaxed: true }));
    if (!isPipeOp(op)) return false;
    const protocol = protocols.get(op);
    if (protocol) lowered.set(op.results[0], new LoweredPipe(protocol, sweep, spansCluster));
    const slot = op.operands.flatMap((operand) => lowered.get(operand)?.lower(op) ?? []);
    return sweep.replace(op, slot);
  });
}

export const lowerPipesPass = defineGridPass(
  "pipe-to-mbarrier",
  "Turns pipes into mbarriers, TMA, `cp.async` groups and tcgen05 commits, and works out every count and parity.",
  lowerPipes,
);
