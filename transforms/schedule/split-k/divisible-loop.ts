/** A grid cut at one of its loops: stretches of the loop leave their values in a workspace, for others to merge. */

import * as memref from "../../../dialects/memref/index.ts";
import { buildFor, ForOp } from "../../../dialects/scf/index.ts";
import {
  AllocOp,
  bufferInfo,
  GemmOp,
  GetOp,
  LoadOp,
  SplatOp,
  StoreOp,
} from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import {
  type Builder,
  DYNAMIC,
  effectsOf,
  findOp,
  i1,
  index,
  memrefType,
  type Note,
  Operation,
  TensorType,
  UseIndex,
  type Value,
} from "../../../ir/index.ts";
import { elementTypeOf, sameShape, tensorType } from "../../../ir/types.ts";
import { buffersWrittenBy } from "../loops/dependences.ts";
import { Integers } from "../loops/integers.ts";
import { stagingPin } from "../loops/pins.ts";
import { streamsOf } from "../loops/streams.ts";
import { isExplicit } from "../plan-schedule.ts";
import { Merge } from "./merge.ts";
import { MergeStrips } from "./merge-strips.ts";
import type { Loop } from "./reductions.ts";

/** A scalar travels as a tensor of one element. */
const storedType = ({ type }: Value): TensorType => (TensorType.is(type) ? type : tensorType([1], type));

/** A write that would be repeated or missed if the loop, and what precedes it, ran once for each stretch. */
function lastingEffect(grid: Grid, loop: Loop): Operation | undefined {
  const uses = UseIndex.of(grid.op);
  const isInside = (op: Operation): boolean => op === loop.op || uses.ancestors(op).includes(loop.op);
  const streamed = streamsOf(grid).flatMap(({ parent, buffer }): Value[] =>
    isInside(parent) ? [buffer] : [],
  );
  // Scratch: an iteration stores all of it before any other use, and nothing after the loop looks at it.
  const isScratch = (buffer: Value): boolean => {
    const users = uses.users(buffer);
    const first = loop.body.operations.find((op) => findOp(op, (nested) => users.includes(nested)));
    const store = StoreOp.match(first);
    const { space, shape = [] } = bufferInfo(buffer.type) ?? {};
    return (
      space === "shared" &&
      users.every(isInside) &&
      store?.destination.offsets.length === 0 &&
      sameShape(store.value.type.shape, shape)
    );
  };
  const lasts = (op: Operation): boolean =>
    op.regions.length === 0 &&
    (!effectsOf(op) ||
      buffersWrittenBy(op).some((buffer) =>
        isInside(op)
          ? !streamed.includes(buffer) && !isScratch(buffer)
          : bufferInfo(buffer.type)?.space === "global",
      ));
  const { operations } = grid.body;
  return operations
    .slice(0, operations.indexOf(loop.op) + 1)
    .map((op) => findOp(op, lasts))
    .find(Boolean);
}

/** A stretch of a loop, from `begin` to `end` of `whole` equal shares. */
interface Stretch {
  readonly begin: Value;
  readonly end: Value;
  readonly whole: Value;
}

export class DivisibleLoop {
  private constructor(
    readonly grid: Grid,
    readonly loop: Loop,
    readonly merge: Merge,
    private readonly strips: MergeStrips | undefined,
  ) {}

  /** Takes the first loop with MMAs, or else the first that carries values. A note says why it cannot be divided. */
  static of(grid: Grid): DivisibleLoop | Note {
    const refuse = ({ location }: Operation, message: string): Note => ({ location, message });
    const loops = grid.body.operations.flatMap((op) => (op.results.length > 0 && ForOp.match(op)) || []);
    const loop = loops.find(({ op }) => findOp(op, (nested) => GemmOp.is(nested))) ?? loops.at(0);
    if (!loop) return refuse(grid.op, "it has no loop that carries values");
    if (grid.cluster) return refuse(grid.op, "it has clusters of its own");
    if (loop.step.type !== index || loop.unsignedCmp)
      return refuse(loop.op, "this loop must count in signed indices");
    const explicit = findOp(grid.body, isExplicit);
    if (explicit)
      return refuse(explicit, "this op is explicit, and the scheduler must leave it as it stands");
    if (loop.results.some(({ type }) => [i1, index].some((it) => it === elementTypeOf(type))))
      return refuse(loop.op, "this loop carries an i1 or an index, which a workspace cannot hold");
    const effect = lastingEffect(grid, loop);
    if (effect) return refuse(effect, "this op has an effect that each part would repeat");
    const merge = Merge.of(loop, UseIndex.of(grid.op));
    return merge instanceof Operation
      ? refuse(merge, "what is carried here is neither a reduction nor a sum rescaled by a running maximum")
      : new DivisibleLoop(
          grid,
          loop,
          merge,
          merge.reductions.every(Boolean) ? MergeStrips.of(grid, loop) : undefined,
        );
  }

  /** One buffer for each carried value. */
  allocate(builder: Builder, slots: Value): Value[] {
    return this.loop.results.map(storedType).map(({ shape, element }) => {
      const result = memrefType([DYNAMIC, ...shape], element);
      return builder.create(memref.AllocOp, { dynamicSizes: [slots], result }, { name: "parts" }).result;
    });
  }

  /** Shared buffers are allocated once, however many points a CTA takes. */
  allocateShared(builder: Builder): Map<Value, Value> {
    const mapping = new Map<Value, Value>();
    for (const op of this.grid.body.operations) if (AllocOp.is(op)) builder.clone(op, mapping);
    return mapping;
  }

  #runUpToLoop(builder: Builder, origins: readonly Value[], mapping: Map<Value, Value>): void {
    const { body } = this.grid;
    for (const [axis, origin] of body.arguments.entries()) mapping.set(origin, origins[axis]);
    for (const op of body.operations.slice(0, body.operations.indexOf(this.loop.op)))
      if (!AllocOp.is(op)) builder.clone(op, mapping);
  }

  iterations(builder: Builder, mapping?: ReadonlyMap<Value, Value>): Value {
    const integers = new Integers(builder);
    const { lowerBound, upperBound, step } = this.loop;
    const [from, to, stride] = [lowerBound, upperBound, step].map((it) => mapping?.get(it) ?? it);
    return integers.ceilDivide(integers.max(integers.subtract(to, from), 0), stride);
  }

  /** Runs a stretch for the point at `origins`, and stores what it carries in a slot of the workspace. */
  runStretch(
    builder: Builder,
    origins: readonly Value[],
    { begin, end, whole }: Stretch,
    { workspace, slot }: { readonly workspace: readonly Value[]; readonly slot: Value },
    mapping = this.allocateShared(builder),
  ): void {
    const { loop } = this;
    const integers = new Integers(builder);
    this.#runUpToLoop(builder, origins, mapping);
    const own = (value: Value): Value => mapping.get(value) ?? value;
    const iterations = this.iterations(builder, mapping);
    const [first, last] = [begin, end].map((shares) =>
      integers.divide(integers.multiply(shares, iterations), whole),
    );
    const after = (skipped: Value): Value =>
      integers.add(own(loop.lowerBound), integers.multiply(skipped, own(loop.step)));
    // A stretch begins inside the loop, so its start keeps the alignment that TMA needs. Its end could wrap.
    const lowerBound = after(first);
    const upperBound = integers.select(
      integers.compare("slt", last, iterations),
      after(last),
      own(loop.upperBound),
    );
    const inits = this.merge.starts(builder, loop.inits.map(own));
    const { results } = builder.clone(ForOp.update(loop.op, { lowerBound, upperBound, inits }), mapping);
    for (const [lane, result] of results.entries()) {
      const value = TensorType.is(result.type)
        ? result
        : builder.create(SplatOp, { value: result, result: storedType(result) }).result;
      // A thread's f32 pairs fill whole sectors, and no further work would run under a staged store.
      const destination = { buffer: workspace[lane], offsets: [slot] };
      builder.create(StoreOp, { value, destination }, { attributes: stagingPin.attributes(0) });
    }
  }

  /** How many CTAs share the merging of one point. */
  get stripCount(): number {
    return this.strips?.count ?? 1;
  }

  /** For one strip: merges the slots from `first` up to `end`, in order, and runs what follows the loop. */
  finish(
    builder: Builder,
    origins: readonly Value[],
    strip: Value,
    workspace: readonly Value[],
    [first, end]: readonly Value[],
  ): void {
    const { loop, grid, strips } = this;
    const integers = new Integers(builder);
    const mapping = this.allocateShared(builder);
    this.#runUpToLoop(builder, origins, mapping);
    const row = integers.multiply(strip, strips?.rows ?? 0);
    const slots = { lowerBound: first, upperBound: end, step: integers.value(1) };
    const inits = strips?.inits(builder, row, mapping) ?? loop.inits.map((init) => mapping.get(init) ?? init);
    const totals = buildFor(builder, slots, inits, (slot, earlier) => {
      const later = earlier.map(({ type }, lane) => {
        const buffer = workspace[lane];
        if (!TensorType.is(type))
          return builder.create(GetOp, { source: { buffer, offsets: [slot, 0] }, result: type }).result;
        const offsets = strips ? [slot, row, ...type.shape.slice(1).map(() => 0)] : [slot];
        return builder.create(LoadOp, { source: { buffer, offsets }, result: type }).result;
      });
      return this.merge.combine(builder, earlier, later, mapping);
    });
    const { operations } = grid.body;
    if (!strips) for (const [lane, result] of loop.results.entries()) mapping.set(result, totals[lane]);
    for (const op of strips?.independent ?? operations.slice(operations.indexOf(loop.op) + 1))
      if (!AllocOp.is(op)) builder.clone(op, mapping);
    strips?.finish(builder, row, totals, mapping);
  }
}
