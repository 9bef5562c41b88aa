/** Copies a grid's body with another extent along one direction. What that means for addresses is the subclass's. */
import {
  type Block,
  Builder,
  index,
  type Operation,
  Region,
  scalarAttr,
  splatAttr,
  splatValueOf,
  TensorType,
  type Type,
  tensorType,
  Value,
  type ViewOf,
} from "tile-opt";
import { arith, tile } from "tile-opt/dialects";
import type { Index, RegionOperand, ResolvedRegion } from "tile-opt/memory";
import { type Direction, type End, endsOf, isSplatConstant } from "./axes.ts";

export type Grid = ViewOf<typeof tile.GridOp>;

/** A transfer between the chip and global memory, whose `axis` runs along the direction. */
export interface Transfer {
  readonly op: Operation;
  readonly onChip: End;
  readonly global: ResolvedRegion & { readonly sizes: readonly Index[] };
  readonly axis: number;
}

export function transferOf(op: Operation, direction: Direction): Transfer | undefined {
  const ends = endsOf(op) ?? [];
  const global = ends.find(({ region }) => region?.space === "global")?.region;
  const onChip = ends.find(({ operand }) => direction.has(operand.buffer));
  if (!global || !onChip) return undefined;
  const sizes = global.sizes.filter((size) => typeof size === "number" || size instanceof Value);
  const axis = global.kept[onChip.axes.indexOf(direction.get(onChip.operand.buffer) ?? -1)];
  return sizes.length === global.sizes.length
    ? { op, onChip, global: { ...global, sizes }, axis }
    : undefined;
}

export abstract class Resizer extends Builder {
  protected readonly mapping = new Map<Value, Value>();

  constructor(
    protected readonly direction: Direction,
    /** Along the direction, before and after. */
    protected readonly before: number,
    protected readonly after: number,
  ) {
    super();
  }

  protected abstract transfer(transfer: Transfer): void;

  protected copy(op: Operation): void {
    const transfer = transferOf(op, this.direction);
    if (transfer) this.transfer(transfer);
    else this.insert(this.#resized(op));
  }

  protected copyAll({ operations }: Block): void {
    for (const op of operations) this.at(op.location, () => this.copy(op));
  }

  protected current<T extends Index>(item: T): T | Value {
    return (item instanceof Value && this.mapping.get(item)) || item;
  }

  protected define(value: Value): Value {
    const [{ type }, axis] = [value, this.direction.get(value)];
    let resized = type;
    if (axis !== undefined && TensorType.is(type))
      resized = tensorType(type.shape.with(axis, this.after), type.element);
    if (axis !== undefined && tile.SharedType.is(type))
      resized = tile.SharedType.get({ ...type, shape: type.shape.with(axis, this.after) });
    const fresh = new Value(resized, value.name);
    this.mapping.set(value, fresh);
    return fresh;
  }

  protected materialize(item: Index, type: Type = index): Value {
    if (item instanceof Value) return item;
    const value = TensorType.is(type)
      ? splatAttr(type, scalarAttr(item, type.element))
      : scalarAttr(item, type);
    return this.create(arith.ConstantOp, { value }).result;
  }

  protected asIndex(item: Index): Index {
    if (typeof item === "number" || item.type === index) return item;
    return this.create(arith.IndexCastOp, { source: item, result: index }).result;
  }

  protected apply(definition: typeof arith.AddIOp, lhs: Index, rhs: Index): Value {
    const type = [lhs, rhs].find((item) => item instanceof Value)?.type;
    return this.create(definition, { lhs: this.materialize(lhs, type), rhs: this.materialize(rhs, type) })
      .result;
  }

  /** A tensor, or a region of a shared buffer, that takes all of the direction. */
  protected onChip({ buffer, offsets, sizes }: RegionOperand): RegionOperand {
    const axis = this.direction.get(buffer);
    return {
      buffer: this.current(buffer),
      offsets: offsets.map((offset) => this.current(offset)),
      sizes: sizes?.map((size, at) =>
        at === axis && size === this.before ? this.after : this.current(size),
      ),
    };
  }

  /** Writes a transfer again, between other ends. A load's end on the chip is its result. */
  protected move(op: Operation, onChip: RegionOperand, global: RegionOperand): void {
    const isInward = endsOf(op)?.[0].region?.space === "global";
    const [source, destination] = isInward ? [global, onChip] : [onChip, global];
    if (tile.LoadOp.is(op))
      this.insert(tile.LoadOp.update(op, { source }).with({ results: [onChip.buffer] }));
    else if (tile.StoreOp.is(op)) this.insert(tile.StoreOp.update(op, { value: source.buffer, destination }));
    else
      this.insert((tile.CopyOp.is(op) ? tile.CopyOp : tile.AtomicAddOp).update(op, { source, destination }));
  }

  /** The end on the chip of a transfer that stays in one piece. */
  protected wholeEnd({ op, onChip }: Transfer): RegionOperand {
    return tile.LoadOp.is(op)
      ? { buffer: this.define(op.results[0]), offsets: [] }
      : this.onChip(onChip.operand);
  }

  #resized(original: Operation): Operation {
    const op = this.#withSizes(original);
    const copy = op.with({
      operands: op.operands.map((value) => this.current(value)),
      regions: op.regions.map(
        ({ blocks }) =>
          new Region(
            blocks.map((block) =>
              this.block(
                block.arguments.map((value) => this.define(value)),
                () => this.copyAll(block),
              ),
            ),
          ),
      ),
      results: original.results.map((value) => this.define(value)),
    });
    const [type, splat] = [copy.results[0]?.type, isSplatConstant(op) && splatValueOf(op.attributes.value)];
    return splat && TensorType.is(type) ? copy.withAttribute("value", splatAttr(type, splat)) : copy;
  }

  #withSizes(op: Operation): Operation {
    const gemm = tile.GemmOp.match(op);
    if (gemm) return tile.GemmOp.update(op, { a: this.onChip(gemm.a), b: this.onChip(gemm.b) });
    const ends = endsOf(op);
    if (!ends?.some(({ operand }) => this.direction.has(operand.buffer))) return op;
    const [source, destination] = ends.map(({ operand }) => this.onChip(operand));
    if (tile.LoadOp.is(op)) return tile.LoadOp.update(op, { source });
    if (tile.StoreOp.is(op)) return tile.StoreOp.update(op, { destination });
    return (tile.CopyOp.is(op) ? tile.CopyOp : tile.AtomicAddOp).update(op, { source, destination });
  }

  /** The grid with `count` points along an axis. `enter` maps the old origin, given the new. */
  protected grid(grid: Grid, axis: number, count: number, enter: (origin: Value) => void): Operation {
    return this.at(grid.op.location, () => {
      const bounds = grid.bounds.with(axis, count);
      const origins = grid.body.arguments.map((origin) => this.define(origin));
      const body = this.block(origins, () => {
        enter(origins[axis]);
        this.copyAll(grid.body);
      });
      return tile.GridOp.update(grid.op, { bounds, body });
    });
  }
}
