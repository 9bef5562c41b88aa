/**
 * Software pipelining: the warps that run a loop also issue its copies, some iterations ahead.
 *
 *   for S-1 times      { fetch }            fetch: if an iteration is left { its addresses and copies }
 *   for each iteration { wait; fetch; the rest of the body, on the current slot }
 *
 * A second induction variable leads the first and is tested against the same bound, so no copy is made for
 * an iteration that does not run, and the loop needs no epilogue.
 */

import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
import { CpAsyncCommitOp, CpAsyncOp, CpAsyncWaitOp, TmaLoadOp } from "../../dialects/nvgpu/index.ts";
import { buildFor, buildWhen, ForOp, yieldedBy } from "../../dialects/scf/index.ts";
import { accessesOf } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { type Builder, bodyOf, type Operation, type Value, type ViewOf } from "../../ir/index.ts";
import { cloneSlice } from "./loops/dependences.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { slotsPin } from "./loops/pins.ts";
import { Cursor, RingBuffer } from "./loops/rings.ts";
import {
  objectionToTmaStream,
  plannedStreamsOf,
  runsAhead,
  type Stream,
  sliceOf,
  transportOf,
} from "./loops/streams.ts";
import { Sweep } from "./loops/sweep.ts";
import { bytesOf, pairOf, remarkWithoutTma } from "./loops/transports.ts";
import { Variable } from "./loops/variables.ts";

type Loop = ViewOf<typeof ForOp>;

class Pipeline {
  readonly #builder: Builder;
  readonly #byTma: readonly RingBuffer[];
  readonly #byThreads: readonly RingBuffer[];
  readonly #full: Value | undefined;
  readonly #reading: Cursor;
  readonly #writing: Cursor;
  /** The leading copies of the induction variable, and of the carried values that addresses need. */
  readonly #leading = new Map<Value, Variable>();
  readonly #stages: number;
  #slot: Value | undefined;

  constructor(
    private readonly loop: Loop,
    readonly streams: readonly Stream[],
    private readonly grid: Grid,
    sweep: Sweep,
    context: Context,
  ) {
    const { builder } = sweep;
    this.#builder = builder;
    const stages = Math.min(...streams.map(({ alloc }) => slotsPin.of(alloc) ?? 1));
    this.#stages = stages;
    const rings = streams.map((stream) => new RingBuffer(builder, stream, stages));
    this.#byTma = rings.filter(({ stream }) => transportOf(stream, context) === "tma");
    this.#byThreads = rings.filter((ring) => !this.#byTma.includes(ring));
    const cursors = (): Cursor[] => [new Cursor(builder, stages), new Cursor(builder, stages)];
    // Barriers keep their phases from one run of the loop to the next, so their cursors must too.
    [this.#reading, this.#writing] = this.#byTma.length > 0 ? sweep.atScopeStart(cursors) : cursors();
    const barriers = { count: 1, result: MbarrierGroupType.get({ size: stages }) };
    if (this.#byTma.length > 0) {
      this.#full = sweep.beforeScope(
        () => builder.create(MbarrierAllocOp, barriers, { name: "full" }).result,
      );
    }
    const slice = sliceOf(streams, grid, loop.op);
    for (const [i, argument] of loop.body.arguments.entries()) {
      const initial = i === 0 ? loop.lowerBound : loop.inits[i - 1];
      if (i === 0 || slice.has(argument))
        this.#leading.set(argument, new Variable(builder, initial, "ahead"));
    }
    for (const { stream } of context.target.features.has("tma") ? this.#byThreads : []) {
      remarkWithoutTma(stream.copies[0].op.location, "cp.async", objectionToTmaStream(stream, context) ?? "");
    }
  }

  prologue(): void {
    const integers = new Integers(this.#builder);
    const [lowerBound, upperBound, step] = [0, this.#stages - 1, 1].map((bound) => integers.value(bound));
    buildFor(this.#builder, { lowerBound, upperBound, step }, [], () => void this.#fetch());
  }

  /** Tells the analyses what is already so: the groups still open are empty. */
  epilogue(): void {
    if (this.#byThreads.length > 0) this.#builder.create(CpAsyncWaitOp, { pending: 0 });
  }

  /** Emits what belongs before an op of the loop's body. */
  before(op: Operation): void {
    const builder = this.#builder;
    const { operations } = this.loop.body;
    const copies = this.streams.flatMap((stream) => stream.copies.map((copy) => operations.indexOf(copy.op)));
    const position = operations.indexOf(op);
    if (position === Math.min(...copies)) {
      this.#slot = this.#reading.slot();
      if (this.#byThreads.length > 0) builder.create(CpAsyncWaitOp, { pending: this.#stages - 2 });
    }
    // An asynchronous reader of the slot to refill is only known to be done where its own copy stood.
    const readsLate = this.streams.some(({ readers }) =>
      readers.flatMap(accessesOf).some(({ completion }) => completion),
    );
    if (position === (readsLate ? Math.max(...copies) : Math.min(...copies))) this.#fetch();
    if (
      this.#full &&
      this.#slot &&
      position === Math.min(...this.#byTma.map(({ stream }) => stream.firstRead))
    ) {
      builder.create(MbarrierWaitOp, { group: this.#full, slot: this.#slot, parity: this.#reading.phase() });
    }
    if (position === operations.length - 1) this.#reading.advance();
  }

  redirect(reader: Operation): Operation {
    const slot = this.#slot;
    return slot
      ? [...this.#byTma, ...this.#byThreads].reduce((op, ring) => ring.redirect(op, slot), reader)
      : reader;
  }

  #fetch(): void {
    const builder = this.#builder;
    const { loop } = this;
    const integers = new Integers(builder, loop.step.type);
    const mapping = new Map(
      [...this.#leading].map(([argument, variable]) => [argument, variable.get(builder)]),
    );
    const current = (value: Value): Value => mapping.get(value) ?? value;
    const [induction] = loop.body.arguments;
    buildWhen(
      builder,
      integers.compare(loop.unsignedCmp ? "ult" : "slt", current(induction), loop.upperBound),
      () => {
        const isCopy = (op: Operation): boolean =>
          this.streams.some(({ copies }) => copies.some((copy) => copy.op === op));
        cloneSlice(builder, bodyOf(loop.body), sliceOf(this.streams, this.grid, loop.op), mapping, isCopy);
        this.#issue(mapping);
        this.#writing.advance();
        const next = [integers.add(current(induction), loop.step), ...yieldedBy(loop.body).map(current)];
        for (const [i, argument] of loop.body.arguments.entries())
          this.#leading.get(argument)?.set(builder, next[i]);
      },
    );
    if (this.#byThreads.length > 0) builder.create(CpAsyncCommitOp, {});
  }

  #issue(mapping: ReadonlyMap<Value, Value>): void {
    const builder = this.#builder;
    const slot = this.#writing.slot();
    const copiesOf = (rings: readonly RingBuffer[]) =>
      rings.flatMap((ring) =>
        ring.stream.copies.map((copy) => ({
          regions: ring.copyInto(copy, slot, mapping),
          location: copy.op.location,
        })),
      );
    for (const { regions, location } of copiesOf(this.#byThreads))
      builder.create(CpAsyncOp, regions, { location });
    if (!this.#full) return;
    const loads = copiesOf(this.#byTma);
    const barrier = { group: this.#full, slot };
    const expect = loads.reduce((bytes, { regions }) => bytes + bytesOf(pairOf(regions)), 0);
    builder.create(MbarrierArriveOp, { ...barrier, expect });
    for (const { regions, location } of loads)
      builder.create(TmaLoadOp, { ...regions, ...barrier }, { location });
  }
}

/** Whether the warps of the loop that holds a stream's copies can issue them ahead. */
export function canPipeline(stream: Stream, grid: Grid, context: Context): boolean {
  return (
    ForOp.is(stream.parent) &&
    runsAhead(stream, grid, stream.parent) &&
    transportOf(stream, context) !== undefined
  );
}

export const pipelineLoopsPass = defineGridPass(
  "tile-pipeline-loops",
  "Makes a ring of each buffer with `tile.slots`, and issues its copies that many iterations ahead.",
  (grid, context) => {
    const streams = plannedStreamsOf(grid).filter(
      (it) => (slotsPin.of(it.alloc) ?? 1) > 1 && canPipeline(it, grid, context),
    );
    if (streams.length === 0) return grid.op;
    const replaced = new Set(streams.flatMap(({ alloc, copies }) => [alloc, ...copies.map(({ op }) => op)]));
    const open: Pipeline[] = [];
    return Sweep.over(grid, (op, sweep) => {
      for (const pipeline of open) pipeline.before(op);
      if (replaced.has(op)) return true;
      const own = streams.filter(({ parent }) => parent === op);
      if (own.length === 0) {
        sweep.builder.insert(open.reduce((reader, pipeline) => pipeline.redirect(reader), sweep.swept(op)));
        return true;
      }
      const pipeline = new Pipeline(ForOp.view(op), own, grid, sweep, context);
      pipeline.prologue();
      open.push(pipeline);
      sweep.builder.insert(sweep.swept(op));
      open.pop();
      pipeline.epilogue();
      return true;
    });
  },
);
