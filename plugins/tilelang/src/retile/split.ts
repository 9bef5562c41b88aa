/** Cuts each tile of a grid in two, for two blocks. */
import { effectsOf, type Operation, UseIndex, Value, walk } from "tile-opt";
import { arith, scf, tile } from "tile-opt/dialects";
import type { Index } from "tile-opt/memory";
import { type Direction, endsOf, isScalarOp } from "./axes.ts";
import { type Grid, Resizer, type Transfer, transferOf } from "./resize.ts";

class Splitter extends Resizer {
  /** Where this block's half starts. */
  #first: Value | number = 0;

  run(grid: Grid, axis: number, points: number): Operation {
    return this.grid(grid, axis, 2 * points, (origin) => {
      this.mapping.set(grid.body.arguments[axis], this.apply(arith.DivUIOp, origin, 2));
      this.#first = this.apply(arith.MulIOp, this.apply(arith.RemUIOp, origin, 2), this.after);
    });
  }

  protected override copy(op: Operation): void {
    const iota = tile.IotaOp.match(op);
    if (!iota || this.direction.get(iota.result) !== iota.dim) {
      super.copy(op);
      return;
    }
    const start = this.apply(arith.AddIOp, this.asIndex(this.current(iota.start ?? 0)), this.#first);
    this.insert(tile.IotaOp.update(op, { start }).with({ results: [this.define(iota.result)] }));
  }

  protected override transfer(transfer: Transfer): void {
    const { global, axis } = transfer;
    const [offsets, sizes] = [global.offsets, global.sizes].map((items) =>
      items.map((item) => this.current(item)),
    );
    const rest = (size: Value | number): Value | number =>
      size instanceof Value ? this.apply(arith.SubIOp, this.asIndex(size), this.#first) : this.after;
    const end = this.wholeEnd(transfer);
    const along = this.direction.get(transfer.onChip.operand.buffer);
    this.move(
      transfer.op,
      { ...end, sizes: end.sizes?.map((size, at) => (at === along ? rest(size) : size)) },
      {
        buffer: global.buffer,
        offsets: offsets.with(axis, this.apply(arith.AddIOp, this.asIndex(offsets[axis]), this.#first)),
        sizes: sizes.with(axis, rest(sizes[axis])),
      },
    );
  }
}

/** Whether each element of global memory falls to one half. A block's writes to it are ordered, and two blocks' are not. */
function keepsWritesApart(grid: Grid, direction: Direction): boolean {
  const uses = UseIndex.of(grid.op);
  const varies = (item: Index): boolean => {
    if (typeof item === "number") return false;
    const op = uses.definingOp(item);
    return op && isScalarOp(op)
      ? op.operands.some(varies)
      : [op, ...uses.ancestors(item)].some((outer) => outer && scf.ForOp.is(outer));
  };
  const stores: Transfer[] = [];
  walk(grid.body, (op) => {
    const transfer = transferOf(op, direction);
    if (transfer && !tile.AtomicAddOp.is(op) && endsOf(op)?.[1].region?.space === "global")
      stores.push(transfer);
  });
  return stores.every(({ global: { buffer, offsets }, axis }) =>
    uses.users(buffer).every((user) => {
      if (effectsOf(user)?.length === 0) return true;
      const other = transferOf(user, direction);
      return other?.axis === axis && other.global.offsets[axis] === offsets[axis] && !varies(offsets[axis]);
    }),
  );
}

/** The halves are neighbours along `axis`, which has so many points. Undefined if they might write one element. */
export function split(
  grid: Grid,
  axis: number,
  points: number,
  direction: Direction,
  extent: number,
): Operation | undefined {
  if (!keepsWritesApart(grid, direction)) return undefined;
  return new Splitter(direction, extent, extent / 2).run(grid, axis, points);
}
