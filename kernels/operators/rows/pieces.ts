/** What one CTA holds of a matrix's rows, and how it gets there. */
import * as t from "../../../frontend/index.ts";

/** The corner and the extents of a part, for a matrix and for a vector with one value for each column. */
interface Placement {
  readonly column: t.IndexLike;
  /** How many of its columns exist. It may be negative, or above the part's width. */
  readonly columnCount: t.Expr;
  inVector(vector: t.Buffer, ...leading: t.Expr[]): t.Region;
  inMatrix(matrix: t.Buffer, row: t.Expr): t.Region;
  /** Its corner alone, if loads may read on past its end. Only a load without run-time sizes can run ahead. */
  cornerIn?(matrix: t.Buffer, row: t.Expr): t.Region;
}

/** Some columns of some rows, in registers. Elements that do not exist load as zero. */
export class Part {
  readonly #fetched = new Map<t.Buffer, t.Expr>();

  constructor(
    readonly shape: readonly [rows: number, columns: number],
    readonly placement: Placement,
    private readonly row: t.Expr,
    private readonly vectors = new Map<t.Buffer, t.Expr>(),
  ) {}

  /** The same columns of other rows. */
  at(row: t.Expr): Part {
    return new Part(this.shape, this.placement, row, this.vectors);
  }

  /** In the matrix's own type, and with anything in the columns that do not exist. */
  fetch(matrix: t.Buffer): t.Expr {
    const { inMatrix, cornerIn = inMatrix } = this.placement;
    const tile = this.#fetched.get(matrix) ?? cornerIn(matrix, this.row).load(this.shape);
    this.#fetched.set(matrix, tile);
    return tile;
  }

  load(matrix: t.Buffer): t.Expr {
    const tile = this.fetch(matrix).to(t.f32);
    return this.placement.cornerIn ? this.masked(tile, 0) : tile;
  }

  store(matrix: t.Buffer, tile: t.Expr): void {
    this.placement.inMatrix(matrix, this.row).store(tile);
  }

  preload(vector: t.Buffer): t.Expr {
    const values = this.vectors.get(vector) ?? this.placement.inVector(vector).load([this.shape[1]]);
    this.vectors.set(vector, values);
    return values;
  }

  /** A value for each column, in every row. */
  vector(vector: t.Buffer): t.Expr {
    return this.preload(vector).to(t.f32).broadcast(0, this.shape[0]);
  }

  /** A value for each row, in every column. */
  spread(values: t.Expr): t.Expr {
    return this.shape[0] === 1
      ? t.full(this.shape, values.element, values)
      : values.broadcast(1, this.shape[1]);
  }

  columns(): t.Expr {
    return t.iota(this.shape, 1, this.placement.column);
  }

  /** With `outside` for the columns that do not exist. */
  masked(tile: t.Expr, outside: number): t.Expr {
    return t.iota(this.shape, 1).lt(this.placement.columnCount.to(t.i32)).select(tile, outside);
  }
}

/** The parts that one CTA holds of the rows from `row` on. For one row, a value for each row is a scalar. */
export class Piece {
  readonly rows: number;
  readonly #loaded = new Map<t.Buffer, t.Expr>();

  constructor(
    readonly row: t.Expr,
    readonly parts: readonly Part[],
  ) {
    [this.rows] = parts[0].shape;
  }

  at(row: t.Expr): Piece {
    return new Piece(
      row,
      this.parts.map((part) => part.at(row)),
    );
  }

  reduce(kind: "add" | "max", tileOf: (part: Part) => t.Expr): t.Expr {
    // All parts load before the first reduction's barrier, so that their latencies overlap.
    const [body, ...edges] = this.parts.map(tileOf);
    const both = (a: t.Expr, b: t.Expr): t.Expr => a[kind](b);
    return [body, ...(edges.length > 0 ? [edges.reduce(both)] : [])]
      .map((tile) => tile.reduce(kind, this.rows === 1 ? undefined : 1))
      .reduce(both);
  }

  /** How many columns it has, in f32 and for each row. */
  columnCount(): t.Expr {
    const counts = this.parts.map(({ shape, placement }) => placement.columnCount.max(0).min(shape[1]));
    const count = counts
      .reduce((a, b) => a.add(b))
      .to(t.i32)
      .to(t.f32);
    return this.rows === 1 ? count : t.full([this.rows], t.f32, count);
  }

  /** From a vector with one value for each row. */
  load(vector: t.Buffer): t.Expr {
    const corner = vector.at(this.row);
    const values = this.#loaded.get(vector) ?? (this.rows === 1 ? corner.get() : corner.load([this.rows]));
    this.#loaded.set(vector, values);
    return values;
  }

  store(vector: t.Buffer, values: t.Expr): void {
    if (this.rows === 1) vector.at(this.row).set(values.to(vector.element));
    else vector.at(this.row).store(values);
  }
}

export type Shape = Part["shape"];

/** Of a matrix with two axes. */
export function matrixPiece(shape: Shape, width: t.Expr, row: t.Expr, column: t.IndexLike): Piece {
  const placement: Placement = {
    column,
    columnCount: width.sub(column),
    inVector: (vector, ...leading) => vector.at(...leading, column),
    inMatrix: (matrix, first) => matrix.at(first, column),
  };
  return new Piece(row, [new Part(shape, placement, row)]);
}

/**
 * Of a matrix that is given as one axis, since its rows start anywhere. Each row has a body, which starts and ends at
 * a multiple of `unit` elements and so moves in whole vectors. The first piece also takes what is left at both ends:
 *
 *     |  head | body, piece 0     | body, piece 1 | tail  |
 *
 * Rows that are a multiple of `unit` apart divide alike, and only those may be passed to `Piece.at`.
 */
export function flatPiece(
  [, columns]: Shape,
  width: t.Expr,
  row: t.Expr,
  column: t.IndexLike,
  unit: number,
  runsAhead: boolean,
): Piece {
  const bounds = (of: t.Expr): t.State<"start" | "bodyStart" | "bodyEnd"> => {
    const start = of.mul(width);
    return { start, bodyStart: start.ceilDiv(unit).mul(unit), bodyEnd: start.add(width).div(unit).mul(unit) };
  };
  const { start, bodyStart, bodyEnd } = bounds(row);
  const part = (
    extent: number,
    from: t.Expr,
    count: t.Expr,
    regions: Pick<Placement, "inMatrix" | "cornerIn">,
  ): Part => {
    const inVector: Placement["inVector"] = (vector, ...leading) =>
      vector.at(...leading, from).sized(...leading.map(() => 1), count);
    return new Part([1, extent], { column: from, columnCount: count, inVector, ...regions }, row);
  };
  const edge = (from: t.Expr, length: t.Expr): Part => {
    const count = typeof column === "number" ? length : column.eq(0).select(length, 0);
    return part(unit, from, count, { inMatrix: (matrix, of) => matrix.at(of.fma(width, from)).sized(count) });
  };
  const [head, tail] = [bodyStart.sub(start), bodyEnd.sub(start)];
  const body = part(columns, head.add(column), bodyEnd.sub(bodyStart).sub(column), {
    inMatrix(matrix, of) {
      const own = bounds(of);
      const first = own.bodyStart.add(column);
      return matrix.at(first).sized(own.bodyEnd.sub(first));
    },
    cornerIn: runsAhead ? (matrix, of) => matrix.at(bounds(of).bodyStart.add(column)) : undefined,
  });
  return new Piece(row, [body, edge(t.constant(0, t.index), head), edge(tail, width.sub(tail))]);
}
