/** Rows that are packed into segments of any lengths: sequences, or the groups of a grouped GEMM. */
import * as t from "../../frontend/index.ts";

const AT_ONCE = 256;

export interface Segment {
  readonly start: t.Expr;
  readonly length: t.Expr;
}

/** A table of where each segment ends, after an entry for where the first starts if it `hasStart`. */
export class Segments {
  readonly count: t.Expr;

  constructor(
    private readonly table: t.Buffer,
    private readonly hasStart: boolean,
  ) {
    const [entries] = table.shape;
    this.count = hasStart ? entries.sub(1).max(0) : entries;
  }

  /** The entries for its start and its end. Those outside the table read as zero. */
  bounds(position: t.Expr): t.Region[] {
    return (this.hasStart ? [0, 1] : [-1, 0]).map((step) => this.table.at(position.add(step)));
  }

  /** The one after the last starts where that ends, and is empty. */
  at(position: t.Expr): Segment {
    const [start, end] = this.bounds(position).map((entry) => entry.get().to(t.index));
    return { start, length: end.sub(start).max(0) };
  }
}

/** The tiles of all segments, one after another. A grid of its own lists them, so that the host never reads a length. */
export class SegmentTiles {
  /** The surplus comes last. It belongs to the segment after the last, and reaches to the last row at least. */
  readonly count: t.Expr;
  readonly #table: t.Buffer;

  constructor(segments: Segments, rows: t.Expr, tileRows: number) {
    const count = rows
      .add(segments.count.add(1).mul(tileRows - 1))
      .div(tileRows)
      .min(rows);
    const table = t.workspace([2, count], t.i32);
    [this.count, this.#table] = [count, table];
    t.grid({ to: [segments.count.add(1)], warps: 1 }, (segment) => {
      const carry = { tiles: t.zeros([AT_ONCE], t.i32) };
      const { tiles } = t.loop({ to: segment, step: AT_ONCE, carry }, (first, { tiles }) => {
        const [starts, ends] = segments
          .bounds(first)
          .map((entry) => entry.sized(segment.sub(first)).load([AT_ONCE]));
        return {
          tiles: tiles.add(
            ends
              .sub(starts)
              .max(0)
              .add(tileRows - 1)
              .div(tileRows),
          ),
        };
      });
      const before = tiles.reduce("add").to(t.index);
      const own = segment
        .lt(segments.count)
        .select(segments.at(segment).length.ceilDiv(tileRows), count.sub(before));
      t.loop({ to: own, step: AT_ONCE }, (tile) => {
        const entries = (column: number): t.Region =>
          table.at(column, before.add(tile)).sized(1, own.sub(tile));
        entries(0).store(t.full([AT_ONCE], t.i32, segment.to(t.i32)));
        entries(1).store(t.iota([AT_ONCE], 0, tile));
      });
    });
  }

  /** A tile's segment, and which of that segment's tiles it is. */
  at(tile: t.Expr): t.State<"segment" | "position"> {
    const [segment, position] = [0, 1].map((column) => this.#table.at(column, tile).get().to(t.index));
    return { segment, position };
  }
}

/** Stores no more than `rows` of a tile, whose corner has `leading` further axes. A whole tile can go by TMA. */
export function storeRows(corner: t.Region, rows: t.Expr, tile: t.Expr, leading = 0): void {
  const [height, ...rest] = tile.shape;
  const converted = tile.to(corner.element);
  t.when(
    rows.ge(height),
    () => corner.store(converted),
    () => corner.sized(...Array(leading).fill(1), rows, ...rest).store(converted),
  );
}
