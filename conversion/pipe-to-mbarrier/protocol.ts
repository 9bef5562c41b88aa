/**
 * What a pipe becomes. Consumers wait on its `full` barriers, and producers on its `empty` ones.
 *
 *   arrivals on full, for each producer                    on empty, for each consumer
 *     TMA, replies  one, which expects their bytes           each warp, of each CTA that a slot's data reaches
 *     cp.async      each thread, when its copies land
 *     own writes    each warp
 *     after(mma)    one tcgen05.commit                       one tcgen05.commit, from each such CTA
 *
 * In a role that loads or stores TMEM, each thread must fence for itself. So it also arrives for itself, which spares
 * the warp a barrier and an election, unless the arrival goes to another CTA.
 *
 * A role that fills its own slots needs no `empty`, since tile-insert-syncs orders its reads before its next copies,
 * and it counts `cp.async` groups in place of arrivals.
 */

import { REPLY_BYTES } from "../../dialects/nvgpu/index.ts";
import { type End, type Ends, endsOf, scopeOf, skips } from "../../dialects/pipe/ends.ts";
import { CommitOp, CopyOp, type CreateOp, TryCancelOp, WaitOp } from "../../dialects/pipe/index.ts";
import { accessesOf } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { TmemLoadOp, TmemScaleOp, TmemStoreOp } from "../../dialects/tmem/index.ts";
import type { ViewOf } from "../../ir/index.ts";
import { findOp, type Operation, opError, UseIndex } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import type { Context } from "../../transforms/schedule/loops/grid-pass.ts";
import { bytesOf, pairOf } from "../../transforms/schedule/loops/transports.ts";
import { Balance, checkConsumer, checkProducer, weigh } from "./balance.ts";

export type Copy = ViewOf<typeof CopyOp>;

/** The ways in which a producer's slots get their data. */
export interface Filling {
  readonly byTma: boolean;
  readonly byCpAsync: boolean;
  readonly byWarps: boolean;
}

const reachesTmem = (scope: Operation): boolean =>
  findOp(scope, (op) => TmemLoadOp.is(op) || TmemStoreOp.is(op) || TmemScaleOp.is(op)) !== undefined;

export class Protocol {
  readonly ends: Ends;
  readonly slots: number;
  readonly pair: boolean;
  /** The CTAs whose slots each multicast copy fills. */
  readonly ctas: number;
  /** For each commit, the TMA copies and replies whose bytes it stands for. */
  readonly batches = new Map<Operation, readonly { readonly op: Operation; readonly bytes: number }[]>();
  readonly #uses: UseIndex;
  readonly #fillings: Map<Operation, Filling>;

  constructor(
    readonly create: ViewOf<typeof CreateOp>,
    grid: Grid,
    private readonly context: Context,
  ) {
    this.#uses = UseIndex.of(grid.op);
    this.ends = endsOf(create.op, this.#uses);
    this.slots = create.result.type.slots;
    this.pair = create.pair;
    const { producers, consumers, isLocal } = this.ends;
    for (const end of producers) checkProducer(end, context.facts);
    for (const end of consumers) checkConsumer(end, create.result.type, context.facts);
    const copies = producers.flatMap(({ operations }) => operations.flatMap((op) => CopyOp.match(op) ?? []));
    this.ctas = copies.some(({ multicast }) => multicast) ? (grid.cluster ?? 1) : 1;
    if (isLocal && this.spansCluster)
      throw opError(create.op, "spans CTAs, so its producer needs a role of its own");
    const turns = consumers.filter(skips);
    if (turns.some(({ warps, afterMma }) => warps !== turns[0].warps || afterMma !== turns[0].afterMma))
      throw opError(create.op, "has consumers that take turns, so they must have the same number of warps");
    for (const copy of copies) {
      if (this.usesTma(copy)) this.#addToBatch(copy.op, bytesOf(pairOf(copy)));
      else if (this.pair) throw opError(copy.op, "fills the pipe of a pair, so it must use TMA");
    }
    for (const op of producers.flatMap(({ operations }) => operations))
      if (TryCancelOp.is(op)) this.#addToBatch(op, REPLY_BYTES);
    this.#fillings = new Map(producers.map((end) => [end.scope, this.#fillingOf(end)]));
  }

  get spansCluster(): boolean {
    return this.pair || this.ctas > 1;
  }

  usesTma({ threads, rows, multicast }: Copy): boolean {
    return multicast || (this.context.target.features.has("tma") && !threads && !rows);
  }

  scopeOf(op: Operation): Operation {
    return scopeOf(op, this.#uses);
  }

  /** Who arrives for the accesses of the role that holds `op`. */
  arrivesPer(op: Operation): "thread" | "warp" {
    const mayUseTmem = this.context.target.features.has("tcgen05");
    // Consumers that take turns share one count.
    const isUniform = !this.spansCluster && !this.ends.consumers.some(skips);
    return mayUseTmem && isUniform && reachesTmem(this.scopeOf(op)) ? "thread" : "warp";
  }

  fillingAt(op: Operation): Filling {
    return this.#fillings.get(this.scopeOf(op)) ?? { byTma: false, byCpAsync: false, byWarps: false };
  }

  get fullCount(): number {
    return this.ends.producers.reduce((count, end) => {
      const { operations, warps, afterMma } = end;
      const { byTma, byCpAsync, byWarps } = this.fillingAt(operations[0]);
      const threads = byCpAsync && !this.ends.isLocal ? warps * limits.warpSize : 0;
      return (
        count +
        Number(afterMma) +
        Number(byTma) +
        threads +
        (byWarps ? this.#arrivalsOf(end) * (this.pair ? 2 : 1) : 0)
      );
    }, 0);
  }

  get emptyCount(): number {
    const { consumers, isLocal } = this.ends;
    const counted = consumers.filter((end) => !skips(end) || end === consumers.find(skips));
    const arrivals = (end: End): number =>
      end.afterMma ? (this.pair ? 1 : this.ctas) : this.#arrivalsOf(end) * (this.pair ? 2 : this.ctas);
    const isOrdered = isLocal && !consumers.some(({ afterMma }) => afterMma);
    return isOrdered ? 0 : counted.reduce((count, end) => count + arrivals(end), 0);
  }

  /** In a local pipe, how many `cp.async` groups are sure to be newer than that of the slot which `wait` takes. */
  groupsAhead(wait: Operation): number {
    const weights = weigh(this.#uses.users(this.create.result), CommitOp, WaitOp);
    const lead = new Balance(this.scopeOf(wait), weights, this.context.facts).before.get(wait);
    return Math.max(0, (lead?.min ?? 0) - 1);
  }

  #arrivalsOf({ operations, warps }: End): number {
    return this.arrivesPer(operations[0]) === "thread" ? warps * limits.warpSize : warps;
  }

  #addToBatch(op: Operation, bytes: number): void {
    const operations = this.#uses.placeOf(op)?.block.operations ?? [];
    const commit = operations
      .slice(operations.indexOf(op))
      .find((later) => CommitOp.match(later)?.pipe === this.create.result);
    if (!commit)
      throw opError(op, "needs its 'pipe.commit' in the same block, so that the slot's bytes are known");
    this.batches.set(commit, [...(this.batches.get(commit) ?? []), { op, bytes }]);
  }

  #fillingOf({ scope, operations, afterMma }: End): Filling {
    const copies = operations.flatMap((op) => CopyOp.match(op) ?? []);
    const asks = operations.some((op) => TryCancelOp.is(op));
    const writesOnChip = (op: Operation): boolean =>
      accessesOf(op).some(
        ({ kind, region, completion }) => kind !== "read" && region.space !== "global" && !completion,
      );
    return {
      byTma: asks || copies.some((copy) => this.usesTma(copy)),
      byCpAsync: copies.some((copy) => !this.usesTma(copy)),
      byWarps:
        !afterMma &&
        !this.ends.isLocal &&
        ((copies.length === 0 && !asks) || findOp(scope, writesOnChip) !== undefined),
    };
  }
}
