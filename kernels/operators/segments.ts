/** Rows that are packed into segments of any lengths: sequences, or the groups of a grouped GEMM. */
import * as t from "../../frontend/index.ts";

const AT_ONCE = 256;

export interface Segment {
  readonly start: t.Expr;
  readonly length: t.Expr;
}

/** Segment i has the rows from `offsets[i]` up to `offsets[i + 1]`. One past the last has none. */
export function segmentAt(offsets: t.Buffer, position: t.Expr): Segment {
  const [start, end] = [position, position.add(1)].map((at) => offsets.at(at).get().to(t.index));
  return { start, length: end.sub(start).max(0) };
}

/** The tiles of all segments, one after another. A grid of its own lists them, so that the host never reads a length. */
export class SegmentTiles {
  /** This many always suffice. The surplus comes last, and belongs to the segment after the last. */
  readonly count: t.Expr;
  readonly #table: t.Buffer;

  constructor(offsets: t.Buffer, rows: t.Expr, tileRows: number) {
    const [bounds] = offsets.shape;
    const segments = bounds.sub(1).max(0);
    const count = rows
      .add(segments.mul(tileRows - 1))
      .div(tileRows)
      .min(rows);
    const table = t.workspace([2, count], t.i32);
    [this.count, this.#table] = [count, table];
    t.grid({ to: [segments.add(1)], warps: 1 }, (segment) => {
      const carry = { tiles: t.zeros([AT_ONCE], t.i32) };
      const { tiles } = t.loop({ to: segment, step: AT_ONCE, carry }, (first, { tiles }) => {
        const [starts, ends] = [first, first.add(1)].map((at) =>
          offsets.at(at).sized(segment.sub(first)).load([AT_ONCE]),
        );
        return { tiles: tiles.add(ends.sub(starts).max(0).ceilDiv(tileRows)) };
      });
      const before = tiles.reduce("add").to(t.index);
      const own = segment
        .lt(segments)
        .select(segmentAt(offsets, segment).length.ceilDiv(tileRows), count.sub(before));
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
