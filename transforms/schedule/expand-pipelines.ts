import { CpAsyncWaitOp } from "../../dialects/nvgpu/index.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import { buildFor, buildWhen, ForOp, yieldedBy } from "../../dialects/scf/index.ts";
import { accessesOf, type Index } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { type Builder, bitWidth, bodyOf, type Operation, type Value, type ViewOf } from "../../ir/index.ts";
import { cloneSlice } from "./loops/dependences.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { slotsPin } from "./loops/pins.ts";
import { RingBuffer } from "./loops/rings.ts";
import {
  gathers,
  objectionToTmaStream,
  plannedStreamsOf,
  runsAhead,
  type Stream,
  sliceOf,
  transportOf,
} from "./loops/streams.ts";
import { Sweep } from "./loops/sweep.ts";
import { canCopyAsync, pairOf, remarkWithoutTma, takesManySmallBoxes } from "./loops/transports.ts";
import { Variable } from "./loops/variables.ts";

type Loop = ViewOf<typeof ForOp>;

/** The streams of one transport. */
interface Ring {
  readonly pipe: Value;
  readonly threads: boolean;
  readonly buffers: readonly RingBuffer[];
  /** In the current iteration. */
  slot?: Value;
}

function isLoadedByThreads(stream: Stream, context: Context): boolean {
  return (
    transportOf(stream, context) !== "tma" ||
    stream.copies.map(pairOf).every((pair) => canCopyAsync(pair, context) && takesManySmallBoxes(pair))
  );
}

/** Whether the induction variable can be computed `steps` ahead. Unlike a carried copy, that keeps its known range. */
function hasHeadroom({ lowerBound, upperBound, step }: Loop, steps: number, { facts }: Context): boolean {
  const [first, end, stride] = [lowerBound, upperBound, step].map((bound) => facts.range(bound));
  const last = Math.max(first.max, end.max) + steps * stride.max;
  return Math.min(first.min, end.min, stride.min) >= 0 && last < 2 ** (bitWidth(step.type) - 1);
}

class Pipeline {
  readonly #builder: Builder;
  readonly #rings: readonly Ring[];
  /** The leading copies of the carried values that addresses need, and of an induction variable that might overflow. */
  readonly #leading = new Map<Value, Variable>();
  readonly #stages: number;

  constructor(
    private readonly loop: Loop,
    readonly streams: readonly Stream[],
    private readonly grid: Grid,
    sweep: Sweep,
    private readonly context: Context,
  ) {
    const { builder } = sweep;
    this.#builder = builder;
    const slots = Math.min(...streams.map(({ alloc }) => slotsPin.of(alloc) ?? 1));
    this.#stages = slots;
    const buffers = streams.map((stream) => new RingBuffer(builder, stream, slots));
    const create = (): Value =>
      builder.create(pipe.CreateOp, { result: pipe.PipeType.get({ slots }) }).result;
    this.#rings = [true, false].flatMap((threads) => {
      const own = buffers.filter(({ stream }) => isLoadedByThreads(stream, context) === threads);
      // TMA's barriers are made once, so their pipe goes on from one run of the loop to the next.
      return own.length > 0
        ? [{ pipe: threads ? create() : sweep.beforeScope(create), threads, buffers: own }]
        : [];
    });
    const slice = sliceOf(streams, grid, loop.op);
    for (const [i, argument] of loop.body.arguments.entries()) {
      const initial = i === 0 ? loop.lowerBound : loop.inits[i - 1];
      if (i === 0 ? !hasHeadroom(loop, slots, context) : slice.has(argument))
        this.#leading.set(argument, new Variable(builder, initial, "ahead"));
    }
    for (const stream of context.target.features.has("tma") ? streams : []) {
      // Nobody expects TMA for a gather, or for a scalar.
      if (gathers(stream) || stream.buffer.type.shape.every((extent) => extent === 1)) continue;
      const objection = objectionToTmaStream(stream, context);
      if (objection) remarkWithoutTma(stream.copies[0].op.location, "cp.async", objection);
    }
  }

  prologue(): void {
    const integers = new Integers(this.#builder);
    const [lowerBound, upperBound, step] = [0, this.#stages - 1, 1].map((bound) => integers.value(bound));
    buildFor(this.#builder, { lowerBound, upperBound, step }, [], (stage) => {
      this.#fetch(this.loop.lowerBound, stage);
      return undefined;
    });
  }

  /** Tells the analyses what is already so: the groups still open are empty. */
  epilogue(): void {
    if (this.#rings.some(({ threads }) => threads)) this.#builder.create(CpAsyncWaitOp, { pending: 0 });
  }

  /** Emits what belongs before an op of the loop's body. */
  before(op: Operation): void {
    const { operations } = this.loop.body;
    const copies = this.streams.flatMap((stream) => stream.copies.map((copy) => operations.indexOf(copy.op)));
    const position = operations.indexOf(op);
    const wait = (ring: Ring): void => {
      ring.slot = this.#builder.create(pipe.WaitOp, { pipe: ring.pipe }).slot;
    };
    // One barrier then serves both the copies that have landed and the slot that is about to be refilled.
    if (position === Math.min(...copies)) this.#rings.filter(({ threads }) => threads).forEach(wait);
    // An asynchronous reader of the slot to refill is only known to be done where its own copy stood.
    const readsLate = this.streams.some(({ readers }) =>
      readers.flatMap(accessesOf).some(({ completion }) => completion),
    );
    if (position === (readsLate ? Math.max(...copies) : Math.min(...copies)))
      this.#fetch(this.loop.body.arguments[0], this.#stages - 1);
    for (const ring of this.#rings) {
      if (!ring.threads && position === Math.min(...ring.buffers.map(({ stream }) => stream.firstRead)))
        wait(ring);
      if (ring.slot && position === operations.length - 1)
        this.#builder.create(pipe.ReleaseOp, { pipe: ring.pipe, slot: ring.slot });
    }
  }

  redirect(reader: Operation): Operation {
    return this.#rings.reduce(
      (op, { buffers, slot }) =>
        slot ? buffers.reduce((user, buffer) => buffer.redirect(user, slot), op) : op,
      reader,
    );
  }

  /** Issues the copies of the iteration that lies `distance` steps after `base`. */
  #fetch(base: Value, distance: Index): void {
    const builder = this.#builder;
    const { loop } = this;
    const integers = new Integers(builder, loop.step.type);
    const mapping = new Map(
      [...this.#leading].map(([argument, variable]) => [argument, variable.get(builder)]),
    );
    const current = (value: Value): Value => mapping.get(value) ?? value;
    const [induction] = loop.body.arguments;
    if (!mapping.has(induction)) {
      const steps = typeof distance === "number" ? distance : integers.cast(distance);
      mapping.set(induction, integers.add(base, integers.multiply(steps, loop.step)));
    }
    const acquire = (ring: Ring): Value => builder.create(pipe.AcquireOp, { pipe: ring.pipe }).slot;
    // `cp.async` groups are counted, so each fetch commits one, even past the loop's end.
    const counted = new Map(
      this.#rings.filter(({ threads }) => threads).map((ring) => [ring, acquire(ring)]),
    );
    buildWhen(
      builder,
      integers.compare(loop.unsignedCmp ? "ult" : "slt", current(induction), loop.upperBound),
      () => {
        if (!this.#leading.has(induction)) mapping.set(induction, this.#capped(current(induction)));
        const isCopy = (op: Operation): boolean =>
          this.streams.some(({ copies }) => copies.some((copy) => copy.op === op));
        cloneSlice(builder, bodyOf(loop.body), sliceOf(this.streams, this.grid, loop.op), mapping, isCopy);
        for (const ring of this.#rings) {
          this.#issue(ring, counted.get(ring) ?? acquire(ring), mapping);
          if (!counted.has(ring)) builder.create(pipe.CommitOp, { pipe: ring.pipe });
        }
        const next = [integers.add(current(induction), loop.step), ...yieldedBy(loop.body).map(current)];
        for (const [i, argument] of loop.body.arguments.entries())
          this.#leading.get(argument)?.set(builder, next[i]);
      },
    );
    for (const ring of counted.keys()) builder.create(pipe.CommitOp, { pipe: ring.pipe });
  }

  /** Leaves a value that the induction variable will take as it is, but tells the analyses that it has that range. */
  #capped(value: Value): Value {
    const [induction] = this.loop.body.arguments;
    const { facts } = this.context;
    const { max } = facts.range(induction);
    return new Integers(this.#builder, value.type).min(value, max - (max % facts.divisor(induction)));
  }

  #issue({ buffers, ...how }: Ring, slot: Value, mapping: ReadonlyMap<Value, Value>): void {
    for (const buffer of buffers) {
      for (const copy of buffer.stream.copies) {
        const fields = { ...buffer.copyInto(copy, slot, mapping), pipe: how.pipe, threads: how.threads };
        this.#builder.create(pipe.CopyOp, fields, { location: copy.op.location });
      }
    }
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

export const expandPipelinesPass = defineGridPass(
  "tile-expand-pipelines",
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
