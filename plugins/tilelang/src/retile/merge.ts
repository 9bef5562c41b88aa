/**
 * Gives the tiles of several neighbouring blocks, the parts, to one block. What they compute alike is computed once, a
 * scalar that differs is computed for each part, and tensors that differ lie side by side along the direction.
 */
import {
  elementTypeOf,
  findOp,
  IntegerAttr,
  i32,
  index,
  type Operation,
  TensorType,
  tensorType,
  type UseIndex,
  Value,
  type ViewOf,
} from "tile-opt";
import { arith, tile } from "tile-opt/dialects";
import type { Index, RegionOperand } from "tile-opt/memory";
import { type Direction, isScalarOp, shapeOf } from "./axes.ts";
import { type Grid, Resizer, type Transfer, transferOf } from "./resize.ts";

/** By how much each scalar grows from one part to the next: NaN if that is no constant. */
class Strides {
  readonly #known = new Map<Value, number>();
  /** The scalars that count the parts from a multiple of their number, and are not negative. */
  readonly #counters = new Set<Value>();

  constructor(
    origin: Value,
    private readonly parts: number,
    private readonly uses: UseIndex,
  ) {
    this.#known.set(origin, 1);
    this.#counters.add(origin);
  }

  of(item: Index): number {
    if (typeof item === "number") return 0;
    const stride = this.#known.get(item) ?? this.#derive(item);
    this.#known.set(item, stride);
    return stride;
  }

  #derive(value: Value): number {
    const op = this.uses.definingOp(value);
    if (!op || !isScalarOp(op)) return 0;
    const [lhs, rhs] = op.operands.map((operand) => this.of(operand));
    if (op.operands.every((operand) => this.of(operand) === 0)) return 0;
    const literal = op.operands[1] && arith.ConstantOp.match(this.uses.definingOp(op.operands[1]))?.value;
    const constant = IntegerAttr.is(literal) ? Number(literal.value) : Number.NaN;
    if (arith.AddIOp.is(op)) return lhs + rhs;
    if (arith.SubIOp.is(op)) return lhs - rhs;
    if (arith.MulIOp.is(op)) return lhs * constant;
    // A cast of anything else might wrap between two parts.
    if (!this.#counters.has(op.operands[0])) return Number.NaN;
    const isWhole = (divisor: number): boolean => divisor > 0 && divisor % this.parts === 0;
    if (arith.DivUIOp.is(op) && isWhole(constant)) return 0;
    if (arith.ShRSIOp.is(op) && isWhole(2 ** constant)) return 0;
    const isCast =
      (arith.IndexCastOp.is(op) || arith.IndexCastUIOp.is(op)) &&
      [i32, index].some((type) => type === value.type);
    if (!isCast && !(arith.RemUIOp.is(op) && isWhole(constant))) return Number.NaN;
    this.#counters.add(value);
    return 1;
  }
}

class Merger extends Resizer {
  /** The scalars that differ, for each part. The first part's are in `mapping` too. */
  readonly #own: Map<Value, Value>[];

  constructor(
    direction: Direction,
    extent: number,
    parts: number,
    private readonly strides: Strides,
  ) {
    super(direction, extent, extent * parts);
    this.#own = Array.from({ length: parts }, () => new Map());
  }

  run(grid: Grid, axis: number, points: number): Operation {
    const old = grid.body.arguments[axis];
    return this.grid(grid, axis, points / this.#own.length, (origin) => {
      const first = this.apply(arith.MulIOp, origin, this.#own.length);
      for (const [part, own] of this.#own.entries()) own.set(old, this.apply(arith.AddIOp, first, part));
      this.mapping.set(old, first);
    });
  }

  #inPart(part: number, item: Index): Index {
    return (item instanceof Value && this.#own[part].get(item)) || this.current(item);
  }

  #differs(op: Operation): boolean {
    return op.operands.some((operand) => this.strides.of(operand) !== 0);
  }

  protected override copy(op: Operation): void {
    const iota = tile.IotaOp.match(op);
    const along = this.direction.get(op.results[0]);
    if (isScalarOp(op) && op.results.some((result) => this.strides.of(result) !== 0)) {
      for (const own of this.#own) {
        const mapping = new Map(op.operands.map((value) => [value, own.get(value) ?? this.current(value)]));
        const { results } = this.clone(op, mapping);
        for (const [at, result] of op.results.entries()) own.set(result, results[at]);
      }
      for (const result of op.results) this.mapping.set(result, this.#own[0].get(result) ?? result);
    } else if (iota && along !== undefined) {
      const step = iota.dim === along ? this.before : 0;
      if (this.strides.of(iota.start ?? 0) === step) super.copy(op);
      else if (this.strides.of(iota.start ?? 0) === 0 && iota.result.type.element === i32) this.#repeat(iota);
      else
        this.#byPart(iota.result, along, (part, result) => {
          const start = this.apply(
            arith.SubIOp,
            this.asIndex(this.#inPart(part, iota.start ?? 0)),
            part * step,
          );
          return this.create(tile.IotaOp, { dim: iota.dim, start, result }).result;
        });
    } else if (tile.SplatOp.is(op) && along !== undefined && this.#differs(op)) {
      this.#byPart(op.results[0], along, (part, result) => {
        const operands = [this.materialize(this.#inPart(part, op.operands[0]))];
        return this.insert(op.with({ operands, results: [new Value(result)] })).results[0];
      });
    } else super.copy(op);
  }

  /** An iota that starts again in each part, in a form whose range the scheduler knows. */
  #repeat({ dim, start = 0, result: old }: ViewOf<typeof tile.IotaOp>): void {
    const result = tensorType(old.type.shape.with(dim, this.after), i32);
    const within = this.apply(arith.RemUIOp, this.create(tile.IotaOp, { dim, result }).result, this.before);
    const first = this.materialize(this.asIndex(this.current(start)));
    const narrow = this.create(arith.IndexCastOp, { source: first, result: i32 }).result;
    const starts = this.create(tile.SplatOp, { value: narrow, result }).result;
    this.mapping.set(old, this.apply(arith.AddIOp, starts, within));
  }

  /** Takes each part's stretch from a whole tensor of its own. Unlike a concatenation, that suits any layout. */
  #byPart(value: Value, dim: number, make: (part: number, type: TensorType) => Value): void {
    const type = tensorType(shapeOf(value)?.with(dim, this.after) ?? [], elementTypeOf(value.type));
    const positions = this.create(tile.IotaOp, { dim, result: tensorType(type.shape, i32) }).result;
    let joined = make(0, type);
    for (let part = 1; part < this.#own.length; part++) {
      const rhs = this.materialize(part * this.before, positions.type);
      const condition = this.create(arith.CmpIOp, { predicate: "sge", lhs: positions, rhs }).result;
      joined = this.create(arith.SelectOp, {
        condition,
        trueValue: make(part, type),
        falseValue: joined,
      }).result;
    }
    this.mapping.set(value, joined);
  }

  #regionIn(part: number, { buffer, offsets, sizes = [] }: RegionOperand): Required<RegionOperand> {
    const own = (items: readonly Index[]): Index[] => items.map((item) => this.#inPart(part, item));
    return { buffer: this.current(buffer), offsets: own(offsets), sizes: own(sizes) };
  }

  /** Whether each part's region goes on where the one before ends. All may be cut off at one place. */
  #isSeamless({ offsets, sizes = [] }: RegionOperand, axis: number | undefined, step: number): boolean {
    const grows = (items: readonly Index[], by: (item: Index) => number): boolean =>
      items.every((item, at) => this.strides.of(item) === (at === axis ? by(item) : 0));
    return grows(offsets, () => step) && grows(sizes, (size) => (size instanceof Value ? -this.before : 0));
  }

  protected override transfer(transfer: Transfer): void {
    const { op, onChip, global, axis } = transfer;
    const { buffer } = onChip.operand;
    const [dim, first] = [this.direction.get(buffer) ?? 0, this.#regionIn(0, global)];
    const plane = global.offsets.findIndex((offset) => this.strides.of(offset) !== 0);
    if (this.#isSeamless(global, axis, this.before) && this.#isSeamless(onChip.operand, dim, 0)) {
      const size = first.sizes[axis] instanceof Value ? first.sizes[axis] : this.after;
      this.move(op, this.wholeEnd(transfer), { ...first, sizes: first.sizes.with(axis, size) });
    } else if (
      // The parts of a result may be neighbouring planes, as the lines of an image are.
      TensorType.is(buffer.type) &&
      !tile.LoadOp.is(op) &&
      dim === 0 &&
      plane >= 0 &&
      plane < axis &&
      this.#isSeamless(global, plane, 1) &&
      global.sizes.every((size) => typeof size === "number")
    ) {
      const result = tensorType([this.#own.length, ...buffer.type.shape], buffer.type.element);
      const planes = this.create(tile.ReshapeOp, { source: this.current(buffer), result }).result;
      this.move(
        op,
        { buffer: planes, offsets: [] },
        { ...first, sizes: first.sizes.with(plane, this.#own.length) },
      );
    } else this.#transferByPart(transfer, dim);
  }

  #transferByPart({ op, onChip: { operand, region }, global }: Transfer, dim: number): void {
    const { buffer } = operand;
    const shape = shapeOf(buffer) ?? [];
    const typeOf = (extent: number): TensorType => tensorType(shape.with(dim, extent), global.element);
    const endOf = (part: number): RegionOperand => {
      const offsets = shape.map((_, at) => (at === dim ? part * this.before : 0));
      if (tile.LoadOp.is(op)) return { buffer: new Value(buffer.type), offsets: [] };
      if (!region) {
        const slice = { source: this.current(buffer), offsets, result: typeOf(this.before) };
        return { buffer: this.create(tile.SliceOp, slice).result, offsets: [] };
      }
      const own = this.#regionIn(part, { ...region, sizes: region.sizes as readonly Index[] });
      // A size that is a value was cut off at the buffer's end, where the next part now starts.
      const size =
        own.sizes[dim] instanceof Value
          ? this.apply(arith.MinSIOp, own.sizes[dim], this.before)
          : this.before;
      return { ...own, offsets: own.offsets.with(dim, offsets[dim]), sizes: own.sizes.with(dim, size) };
    };
    const sources = this.#own.map((_, part) => {
      const end = endOf(part);
      this.move(op, end, this.#regionIn(part, global));
      return end.buffer;
    });
    if (tile.LoadOp.is(op))
      this.mapping.set(
        buffer,
        this.create(tile.ConcatOp, { sources, dim, result: typeOf(this.after) }).result,
      );
  }
}

/** Undefined if the parts differ in their control flow, or in a tensor that does not have the direction. */
export function merge(
  grid: Grid,
  { axis, points, parts }: { readonly axis: number; readonly points: number; readonly parts: number },
  direction: Direction,
  extent: number,
  uses: UseIndex,
): Operation | undefined {
  const strides = new Strides(grid.body.arguments[axis], parts, uses);
  const mayDiffer = (op: Operation): boolean =>
    isScalarOp(op) ||
    transferOf(op, direction) !== undefined ||
    ((tile.IotaOp.is(op) || tile.SplatOp.is(op)) && direction.has(op.results[0]));
  if (findOp(grid.body, (op) => op.operands.some((operand) => strides.of(operand) !== 0) && !mayDiffer(op)))
    return undefined;
  return new Merger(direction, extent, parts, strides).run(grid, axis, points);
}
