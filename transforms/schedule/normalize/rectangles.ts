/**
 * `X[m + arange(128)[:, None], k + arange(64)]` is a rectangle, and `arange < n` beside it is a size. As loads and stores,
 * they can take wide accesses, TMA and a pipeline. If only the columns are consecutive, it is still a gather of whole rows.
 */

import type { AffineForm } from "../../../analysis/affine.ts";
import { type Limit, type Ramp, Ramps } from "../../../analysis/ramps.ts";
import * as arith from "../../../dialects/arith/index.ts";
import {
  BroadcastOp,
  bufferInfo,
  GatherOp,
  GemmOp,
  type Index,
  LoadOp,
  PermuteOp,
  type RegionOperand,
  resolved,
  resolveTensorAccess,
  ShapeOp,
  SplatOp,
  StoreOp,
} from "../../../dialects/tile/index.ts";
import { GatherNdOp, Indexes, ScatterOp } from "../../../dialects/tile/ops/indexed.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import {
  type Builder,
  elementTypeOf,
  hasType,
  i32,
  type Operation,
  TensorType,
  tensorType,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../../ir/index.ts";
import { eliminateDeadCode } from "../../../rewrites/index.ts";
import { Dependences } from "../loops/dependences.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Integers } from "../loops/integers.ts";
import { gridPins } from "../loops/pins.ts";
import { Sweep } from "../loops/sweep.ts";
import { Tiles } from "../mmas/tiles.ts";

/** What an access does along one axis of its buffer: a ramp along an axis of the tile, or any other indices. */
type Axis = Ramp | Value<TensorType>;

/** One side of a mask's `and`s, and the axis of the tile that each of its own is. */
interface Term {
  readonly mask: Value;
  readonly axes: readonly number[];
}

interface Access {
  readonly buffer: Value;
  readonly shape: readonly number[];
  readonly axes: readonly Axis[];
  readonly mask?: Value;
}

/** A mask with more terms than this is left as it is. */
const MOST_TERMS = 16;

const isRamp = (axis: Axis): axis is Ramp => "start" in axis;
const isZero = (form: AffineForm): boolean => form.isConstant && form.constant === 0;

class Rectangles {
  readonly #uses: UseIndex;
  readonly #ramps: Ramps;

  constructor(
    private readonly grid: Grid,
    private readonly context: Pick<Context, "facts">,
  ) {
    this.#uses = UseIndex.of(grid.op);
    this.#ramps = new Ramps(context.facts);
  }

  rewrite(op: Operation, sweep: Sweep): boolean {
    const access = this.#accessOf(op);
    const terms = access && this.#termsOf(access);
    if (!access || !terms || bufferInfo(access.buffer.type)?.space !== "global") return false;
    const order = this.#orderOf(access);
    const limits = terms.map((term) => this.#limitOf(term, access));
    return order && limits.every((limit) => limit !== undefined)
      ? this.#asRectangle(op, access, order, limits, sweep)
      : this.#asRows(op, access, terms, sweep);
  }

  #asRectangle(
    op: Operation,
    access: Access,
    order: readonly number[],
    limits: readonly Limit[],
    sweep: Sweep,
  ): boolean {
    if (arith.SelectOp.is(op) && limits.length > 0 && !this.#isOnlyMultiplied(op.results[0])) return false;
    const { builder } = sweep;
    const region = this.#regionOf(builder, access, limits);
    const arranged = (tile: Value<TensorType>, by: readonly number[]): Value =>
      by.every((axis, i) => axis === i) ? tile : new Tiles(builder).permute(tile, by);
    const scatter = ScatterOp.match(op);
    if (scatter) {
      builder.create(StoreOp, { value: arranged(scatter.value, order), destination: region });
      return true;
    }
    const shape = order.map((axis) => access.shape[axis]);
    const result = tensorType(shape, elementTypeOf(op.results[0].type));
    const loaded = builder.create(LoadOp, { source: region, result }).result;
    const inverse = order.map((_, axis) => order.indexOf(axis));
    return sweep.replace(op, [arranged(loaded, inverse)]);
  }

  #asRows(op: Operation, access: Access, terms: readonly Term[], sweep: Sweep): boolean {
    const { builder } = sweep;
    const scatter = ScatterOp.match(op);
    const rows = scatter || GatherNdOp.is(op) ? this.#rowsOf(builder, access, terms) : undefined;
    if (!rows) return false;
    const { corner, indices, mask } = rows;
    if (scatter) {
      const destination = { ...corner, offsets: corner.offsets.with(-2, indices) };
      builder.create(ScatterOp, { value: scatter.value, destination, mask });
      return true;
    }
    // A row outside the buffer reads as zeros, as a masked one does.
    const masked = (condition: Value): Value => {
      const outside = arith.constant(builder, -1, indices.type);
      return builder.create(arith.SelectOp, { condition, trueValue: indices, falseValue: outside }).result;
    };
    const fields = { source: corner, rows: mask ? masked(mask) : indices, result: op.results[0].type };
    return sweep.replace(op, [builder.create(GatherOp, fields).result]);
  }

  /** The indices that run from a scalar offset along an axis of the tile, or stay at it. */
  #rampFrom(offset: Index, axis?: number, extent = 1): Ramp {
    return { start: this.#ramps.formOf(offset), axis: extent > 1 ? axis : undefined, extent, bits: 64 };
  }

  #accessOf(op: Operation): Access | undefined {
    const [gather, select] = [GatherOp.match(op), arith.SelectOp.match(op)];
    if (select) return this.#maskedLoad(select);
    const rows = gather && this.#ramps.of(gather.rows);
    if (gather && rows?.axis === 0 && gather.source.offsets.at(-2) === 0 && !gather.result.type.encoding) {
      const { buffer, offsets } = gather.source;
      const { shape } = gather.result.type;
      const axes = offsets.map((offset, axis) =>
        this.#rampFrom(offset, 1, axis === offsets.length - 1 ? shape[1] : 1),
      );
      return { buffer, shape, axes: axes.with(-2, rows) };
    }
    const indexed = GatherNdOp.is(op) || ScatterOp.is(op) ? Indexes.of(op) : undefined;
    if (!indexed || [...op.operands, ...op.results].some(({ type }) => TensorType.is(type) && type.encoding))
      return undefined;
    const { slice, indices, indexedRank, shape, mask } = indexed;
    const axes = slice.offsets.map((offset, axis): Axis => {
      const [tensor, run] = [indices[axis], slice.kept.indexOf(axis)];
      if (tensor) return this.#ramps.of(tensor) ?? tensor;
      return run < 0
        ? this.#rampFrom(offset)
        : this.#rampFrom(offset, indexedRank + run, shape[indexedRank + run]);
    });
    return { buffer: slice.buffer, shape, axes, mask };
  }

  /** `select(mask, load, 0)`, of a tensor that nothing writes, so that the load can move to the select. */
  #maskedLoad({
    op,
    condition: mask,
    trueValue: value,
    falseValue: filler,
  }: ViewOf<typeof arith.SelectOp>): Access | undefined {
    const load = this.#uses.producer(value, LoadOp);
    const zero = arith.uniformConstant(
      this.#uses.producer(filler, SplatOp)?.op.operands[0] ?? filler,
      this.#uses,
    );
    if (!load || !hasType(mask, TensorType) || !Object.is(Number(zero), 0) || load.result.type.encoding)
      return undefined;
    if (this.#uses.parent(load.op) !== this.#uses.parent(op)) return undefined;
    const { shape } = load.result.type;
    const { region, tensorAxes } = resolved(resolveTensorAccess(load.source, shape));
    const isFixed = region.sizes.every((size) => typeof size === "number");
    if (
      !isFixed ||
      this.#uses.users(value).length > 1 ||
      Dependences.of(this.grid.op).writersOf(region.buffer).length > 0
    )
      return undefined;
    const axes = region.offsets.map((offset, axis) => {
      const along = tensorAxes[region.kept.indexOf(axis)];
      return this.#rampFrom(offset, along, shape[along]);
    });
    return { buffer: region.buffer, shape, axes, mask };
  }

  /** Without those that only hide what lies outside the buffer anyway. */
  #termsOf(access: Access): Term[] | undefined {
    const { mask } = access;
    const terms: Term[] = [];
    const open: Term[] = mask ? [{ mask, axes: [...access.shape.keys()] }] : [];
    for (const term of open) {
      const [both, spread] = [
        this.#uses.producer(term.mask, arith.AndIOp),
        this.#uses.producer(term.mask, BroadcastOp),
      ];
      if (open.length > MOST_TERMS) return undefined;
      if (both) open.push({ ...term, mask: both.lhs }, { ...term, mask: both.rhs });
      else if (spread) open.push({ mask: spread.source, axes: term.axes.toSpliced(spread.dim, 1) });
      else if (!this.#restatesEdge(term, access)) terms.push(term);
    }
    return terms;
  }

  /** The axis of the buffer whose indices are the limit's ramp. */
  #axisLimitedBy({ ramp, axis }: Limit, { axes }: Access): number {
    return axes.findIndex(
      (own) =>
        isRamp(own) &&
        own.axis === axis &&
        isZero(own.start.minus(ramp.start)) &&
        (own.bits === ramp.bits || this.#ramps.isExact({ start: ramp.start, bits: 32 })),
    );
  }

  #comparisonIn({ mask, axes }: Term): Limit | undefined {
    const limit = this.#ramps.limitOf(mask);
    return limit && { ...limit, axis: axes[limit.axis] };
  }

  #restatesEdge(term: Term, access: Access): boolean {
    const limit = this.#comparisonIn(term);
    const axis = limit ? this.#axisLimitedBy(limit, access) : -1;
    if (!limit || axis < 0 || !this.#ramps.isExact(limit.bound)) return false;
    const end = limit.bound.start.plus(limit.slack);
    if (end.isConstant) return end.constant === bufferInfo(access.buffer.type)?.shape[axis];
    const [[extent, factor], ...others] = end.terms;
    const shape = ShapeOp.match(this.context.facts.producer(extent));
    const isAlone = factor === 1 && others.length === 0 && end.constant === 0;
    return isAlone && shape?.source === access.buffer && shape.extents[axis] === extent;
  }

  /** Where a ramp wraps it passes any limit, which is harmless only if it is the index too, and so lies outside. */
  #limitOf(term: Term, access: Access): Limit | undefined {
    const limit = this.#comparisonIn(term);
    if (!limit) return undefined;
    const isIndex = this.#axisLimitedBy(limit, access) >= 0;
    const isSafe = this.#ramps.isExact(limit.ramp, isIndex ? 1 : limit.ramp.extent);
    if (limit.bound.bits > 32 && !this.#ramps.isExact(limit.bound)) return undefined;
    return isSafe || (isIndex && limit.ramp.bits === 32) ? limit : undefined;
  }

  /** The tile's axes in the buffer's order, if each that has several elements is one ramp. */
  #orderOf({ axes, shape }: Access): number[] | undefined {
    if (!axes.every(isRamp)) return undefined;
    const moving = axes.flatMap(({ axis }) => axis ?? []);
    const long = [...shape.keys()].filter((axis) => shape[axis] > 1);
    if (moving.toSorted((a, b) => a - b).join() !== long.join()) return undefined;
    return shape.map((extent, axis) => (extent > 1 ? moving[long.indexOf(axis)] : axis));
  }

  #regionOf(builder: Builder, { buffer, axes }: Access, limits: readonly Limit[]): RegionOperand {
    const integers = new Integers(builder);
    const ramps = axes.filter(isRamp);
    const sizeOf = ({ axis, extent }: Ramp): Index => {
      const rooms = limits
        .filter((limit) => limit.axis === axis)
        .map(({ ramp, bound, slack }) =>
          integers.subtract(integers.offset(this.#built(builder, bound), slack), this.#built(builder, ramp)),
        );
      return rooms.reduce<Index>((size, room) => integers.min(size, room), extent);
    };
    return { buffer, offsets: ramps.map((ramp) => this.#built(builder, ramp)), sizes: ramps.map(sizeOf) };
  }

  /** For a tile whose columns are consecutive, and whose rows are chosen along the buffer's last axis but one. */
  #rowsOf(
    builder: Builder,
    { buffer, axes, shape }: Access,
    terms: readonly Term[],
  ): { corner: RegionOperand; indices: Value<TensorType>; mask?: Value } | undefined {
    const [rows, columns, outer] = [axes.at(-2), axes[axes.length - 1], axes.slice(0, -2)];
    if (shape.length !== 2 || !rows || isRamp(rows) || !isRamp(columns) || columns.axis !== 1)
      return undefined;
    const spread = this.#uses.producer(rows, BroadcastOp);
    const indices = rows.type.shape.length === 1 ? rows : spread?.dim === 1 ? spread.source : undefined;
    const isByRow = ({ mask, axes }: Term): boolean =>
      axes[0] === 0 && TensorType.is(mask.type) && mask.type.shape.length === 1;
    const isFixed = (axis: Axis): axis is Ramp => isRamp(axis) && axis.axis === undefined;
    if (!indices || !terms.every(isByRow) || !outer.every(isFixed)) return undefined;
    const offsets = [...outer.map((ramp) => this.#built(builder, ramp)), 0, this.#built(builder, columns)];
    const mask = terms
      .map((term) => term.mask)
      .reduce<Value | undefined>(
        (lhs, rhs) => (lhs ? builder.create(arith.AndIOp, { lhs, rhs }).result : rhs),
        undefined,
      );
    return { corner: { buffer, offsets }, indices, mask };
  }

  /** A ramp's first element. An index that wraps later on lies outside the buffer either way. */
  #built(builder: Builder, { start, bits }: Ramp): Index {
    const integers = new Integers(builder);
    const sum = [...start.terms].reduce<Index>((total, [term, factor]) => {
      const wide = integers.cast(term, "signed");
      return integers.offset(total, factor === 1 ? wide : integers.multiply(wide, factor));
    }, 0);
    const whole = integers.offset(sum, start.constant);
    if (bits > 32 || this.#ramps.isExact({ start, bits })) return whole;
    return integers.cast(new Integers(builder, i32).cast(integers.value(whole), "signed"), "signed");
  }

  /** Elsewhere a select costs less than a load of run-time size, which cannot be prefetched. */
  #isOnlyMultiplied(value: Value): boolean {
    return this.#uses
      .users(value)
      .flatMap((user) => (PermuteOp.is(user) ? this.#uses.users(user.results[0]) : [user]))
      .every((user) => GemmOp.is(user));
  }
}

export function findRectangles(grid: Grid, context: Pick<Context, "facts">): Operation {
  if (gridPins.findRectangles.of(grid.op) === false) return grid.op;
  const rectangles = new Rectangles(grid, context);
  const swept = Sweep.over(grid, (op, sweep) => rectangles.rewrite(op, sweep));
  return swept === grid.op ? swept : eliminateDeadCode(swept);
}
