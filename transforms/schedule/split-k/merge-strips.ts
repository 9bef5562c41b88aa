/**
 * A merging grid has as few tiles as the grid that was split, and much to read for each. Where all that follows the
 * loop works element by element, each CTA takes some rows of a tile, so that all SMs share the reading.
 */

import {
  AtomicAddOp,
  LoadOp,
  PermuteOp,
  type RegionOperand,
  StoreOp,
  whole,
} from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import {
  Builder,
  Elementwise,
  effectsOf,
  elementCount,
  freeValues,
  hasType,
  MemRefType,
  type Operation,
  sameShape,
  TensorType,
  UseIndex,
  Value,
} from "../../../ir/index.ts";
import { limits } from "../../../targets/index.ts";
import { buffersWrittenBy, Dependences } from "../loops/dependences.ts";
import { isStaticRegion, StripBuilder, type StripSource, stripOfRegion } from "../loops/strips.ts";
import type { Loop } from "./reductions.ts";

const ELEMENTS_PER_THREAD = 8;
/** A transposed store still writes whole sectors. */
const LEAST_ROWS = 16;

interface Output {
  readonly op: Operation;
  readonly value: Value<TensorType>;
  readonly destination: RegionOperand;
  /** Along which the value has the carried tensors' rows. */
  readonly axis: number;
}

function outputOf(op: Operation, axes: ReadonlyMap<Value, number>): Output | undefined {
  const [store, atomic] = [StoreOp.match(op), AtomicAddOp.match(op)];
  const [value, destination] = [store?.value ?? atomic?.source.buffer, (store ?? atomic)?.destination];
  const axis = value && axes.get(value);
  if (!value || !destination || axis === undefined || !hasType(value, TensorType)) return undefined;
  const isPlain = MemRefType.is(destination.buffer.type) && isStaticRegion(destination, value.type);
  return isPlain ? { op, value, destination, axis } : undefined;
}

export class MergeStrips {
  private constructor(
    private readonly grid: Grid,
    private readonly loop: Loop,
    readonly count: number,
    readonly rows: number,
    /** The ops after the loop that do not depend on it. */
    readonly independent: readonly Operation[],
    private readonly outputs: readonly Output[],
  ) {}

  static of(grid: Grid, loop: Loop): MergeStrips | undefined {
    const shapes = loop.results.map(({ type }) => (TensorType.is(type) ? type.shape : []));
    const [shape] = shapes;
    if (shape.length < 2 || !shapes.every((other) => sameShape(other, shape))) return undefined;
    const least = (ELEMENTS_PER_THREAD * grid.warps * limits.warpSize) / elementCount(shape.slice(1));
    const rows = Math.max(LEAST_ROWS, 2 ** Math.ceil(Math.log2(least)));
    if (rows >= shape[0] || shape[0] % rows !== 0) return undefined;

    const axes = new Map<Value, number>(loop.results.map((result) => [result, 0]));
    const [independent, outputs]: [Operation[], Output[]] = [[], []];
    const { operations } = grid.body;
    for (const op of operations.slice(operations.indexOf(loop.op) + 1)) {
      const [axis, ...others] = freeValues(op).flatMap((value) => axes.get(value) ?? []);
      const output = outputOf(op, axes);
      if (output) outputs.push(output);
      else if (op.regions.length > 0 || !effectsOf(op) || buffersWrittenBy(op).length > 0) return undefined;
      else if (axis === undefined) independent.push(op);
      else if (PermuteOp.is(op)) axes.set(op.results[0], PermuteOp.view(op).order.indexOf(axis));
      else if (op.hasTrait(Elementwise) && others.every((other) => other === axis))
        for (const result of op.results) axes.set(result, axis);
      else return undefined;
    }
    // Nothing orders two CTAs, so no other op may use what a strip writes.
    const uses = UseIndex.of(grid.op);
    if (outputs.some(({ destination }) => uses.users(destination.buffer).length > 1)) return undefined;

    const strips = new MergeStrips(grid, loop, shape[0] / rows, rows, independent, outputs);
    let isPossible = true;
    const trial = strips.#stripsFrom(new Builder(), 0, loop.results, () => {
      isPossible = false;
    });
    for (const init of loop.inits) trial.of(init, 0);
    for (const { value, axis } of outputs) trial.of(value, axis);
    return isPossible ? strips : undefined;
  }

  #stripsFrom(
    builder: Builder,
    start: Value | 0,
    totals: readonly Value[],
    onFailure?: () => void,
  ): StripBuilder {
    const { grid, loop, rows } = this;
    const uses = UseIndex.of(grid.op);
    const source: StripSource = (value, axis, result) => {
      const total = totals[loop.results.indexOf(value)];
      if (total) return onFailure ? new Value(result) : total;
      const load = LoadOp.match(uses.definingOp(value));
      const buffer = load?.source.buffer;
      const isConstant =
        buffer && MemRefType.is(buffer.type) && Dependences.of(grid.op).writersOf(buffer).length === 0;
      if (load && isConstant && isStaticRegion(load.source, value.type)) {
        const region = stripOfRegion(builder, load.source, value.type, axis, [start, rows]);
        return builder.create(LoadOp, { source: region, result }, { location: load.op.location }).result;
      }
      onFailure?.();
      return new Value(result);
    };
    return new StripBuilder(builder, rows, uses, source);
  }

  /** Strips are built from the grid's own values, and `mapping` gives the copies of those. */
  inits(builder: Builder, start: Value, mapping: Map<Value, Value>): Value[] {
    const draft = new Builder(this.loop.op.location);
    const strips = this.#stripsFrom(draft, start, []);
    const inits = this.loop.inits.map((init) => strips.of(init, 0));
    for (const op of draft.take()) builder.clone(op, mapping);
    return inits.map((init) => mapping.get(init) ?? init);
  }

  finish(builder: Builder, start: Value, totals: readonly Value[], mapping: Map<Value, Value>): void {
    const draft = new Builder(this.loop.op.location);
    const strips = this.#stripsFrom(draft, start, totals);
    for (const { op, value, destination, axis } of this.outputs) {
      const [part, region] = [
        strips.of(value, axis),
        stripOfRegion(draft, destination, value.type, axis, [start, this.rows]),
      ];
      draft.insert(
        StoreOp.is(op)
          ? StoreOp.update(op, { value: part, destination: region })
          : AtomicAddOp.update(op, { source: whole(part), destination: region }),
      );
    }
    for (const op of draft.take()) builder.clone(op, mapping);
  }
}
