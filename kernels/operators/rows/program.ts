/** Carries out work on rows, which is written once, in any of the ways of variants.ts. */
import { ClusterSyncOp } from "../../../dialects/nvgpu/index.ts";
import * as t from "../../../frontend/index.ts";
import { integerAttr, unitAttr } from "../../../ir/index.ts";
import { elementTypes } from "../../definition.ts";
import type { Call } from "../operator.ts";
import { demand } from "../signature.ts";
import { flatPiece, matrixPiece, type Part, type Piece, type Shape } from "./pieces.ts";
import {
  CLUSTER,
  ROWS_SUMMED_AT_ONCE,
  type RowParameters,
  type RowSettings,
  sumsInOneGrid,
} from "./variants.ts";

/** Values in f32 that sum a row up, and that can be worked out for each piece of it and then combined. */
export interface RowSums<K extends string> {
  /** Those of no columns. */
  readonly empty: Readonly<Record<K, number>>;
  of(piece: Piece): t.State<K>;
  /** Associative, for scalars and tensors alike. */
  combine(a: t.State<K>, b: t.State<K>): t.State<K>;
}

/** A vector that gets the sum over all rows of `of`. */
export interface ColumnSum {
  readonly vector: t.Buffer;
  of(part: Part, piece: Piece): t.Expr;
}

export interface RowProgram<K extends string> {
  /** Those that are read beside vectors. Their loads go first, since they take longest. */
  readonly matrices?: readonly t.Buffer[];
  /** Those with a value for each column. They are loaded once for all rows of a CTA. */
  readonly vectors?: readonly t.Buffer[];
  readonly sums?: RowSums<K>;
  /** Writes what a row has one of. */
  finishRows?(piece: Piece, sums: t.State<K>): void;
  /** Writes a piece. `own` is the piece's own sums where those are at hand, and else the row's. */
  finish?(piece: Piece, sums: t.State<K>, own: t.State<K>): void;
  readonly columnSums?: readonly ColumnSum[];
}

type Layout = RowParameters & RowSettings;

const MERGED_AT_ONCE = 32;
const PARTIAL_SUMS_AT_ONCE = 4096;
const COLUMNS_SUMMED_BY_A_WARP = 4;

function stateOf<K extends string>(names: readonly K[], value: (name: K, i: number) => t.Expr): t.State<K> {
  return Object.fromEntries(names.map((name, i) => [name, value(name, i)])) as t.State<K>;
}

/** Holds the sums of each piece of each row. */
class Exchange<K extends string> {
  readonly #names: K[];
  readonly #workspace: t.Buffer;

  constructor(
    private readonly sums: RowSums<K>,
    rows: t.Expr,
    private readonly pieces: t.IndexLike,
  ) {
    this.#names = Object.keys(sums.empty) as K[];
    this.#workspace = t.workspace([rows, this.#names.length, pieces], t.f32);
  }

  publish(row: t.Expr, position: t.Expr, own: t.State<K>): void {
    for (const [i, name] of this.#names.entries()) this.#workspace.at(row, i, position).set(own[name]);
  }

  merge(row: t.Expr): t.State<K> {
    const { sums, pieces } = this;
    const names = this.#names;
    const load = (first: t.IndexLike, count: number): t.State<K> =>
      stateOf(names, (_, i) => this.#workspace.at(row, i, first).load([1, count]));
    const inTurns = (end: t.Expr): t.State<K> => {
      const carry = stateOf(names, (name) => t.full([1, MERGED_AT_ONCE], t.f32, sums.empty[name]));
      return t.loop({ to: end, step: MERGED_AT_ONCE, carry }, (first, before) => {
        const exists = t.iota([1, MERGED_AT_ONCE], 1, first).lt(end.to(t.i32));
        const loaded = load(first, MERGED_AT_ONCE);
        return sums.combine(
          before,
          stateOf(names, (name) => exists.select(loaded[name], sums.empty[name])),
        );
      });
    };
    const lanes = typeof pieces === "number" ? load(0, pieces) : inTurns(pieces);
    const merged = t.reduceWith(
      names.map((name) => lanes[name]),
      1,
      (a, b) => {
        const both = sums.combine(
          stateOf(names, (_, i) => a[i]),
          stateOf(names, (_, i) => b[i]),
        );
        return names.map((name) => both[name]);
      },
    );
    return stateOf(names, (_, i) => merged[i].extract(0));
  }
}

class RowGrids<K extends string> {
  readonly #rows: t.Expr;
  readonly #width: t.Expr;
  /** Elements in 16 bytes. */
  readonly #unit: number;

  constructor(
    private readonly p: Layout,
    private readonly call: Call,
    private readonly program: RowProgram<K>,
  ) {
    ({ rows: this.#rows, width: this.#width } = call.sizes);
    this.#unit = 128 / elementTypes[p.type].width;
    if (!p.flat) return;
    demand(this.#width.ge(this.#unit), `argument 'width' must be at least ${this.#unit}`);
    demand(
      this.#rows.mul(this.#width).eq(call.sizes.elements),
      "the matrices must have 'rows' * 'width' elements",
    );
  }

  #piece(
    row: t.Expr,
    column: t.IndexLike,
    shape: Shape = [this.#tileRows, this.p.tileColumns],
    runsAhead = false,
  ): Piece {
    return this.p.flat
      ? flatPiece(shape, this.#width, row, column, this.#unit, runsAhead)
      : matrixPiece(shape, this.#width, row, column);
  }

  get #tileRows(): number {
    return this.p.flat || this.p.split !== "none" ? 1 : this.p.tileRows;
  }

  #withLoads(piece: Piece): Piece {
    for (const matrix of this.program.matrices ?? []) for (const part of piece.parts) part.fetch(matrix);
    return this.#withVectors(piece);
  }

  #withVectors(piece: Piece): Piece {
    for (const vector of this.program.vectors ?? []) for (const part of piece.parts) part.preload(vector);
    return piece;
  }

  #demandCapacity(columns: number): void {
    demand(this.#width.le(columns), `these settings take rows of at most ${columns} elements`);
  }

  #wholeRows = (piece: Piece): void => {
    const { sums, finishRows, finish } = this.program;
    const own = sums?.of(piece) ?? ({} as t.State<K>);
    finish?.(piece, own, own);
    finishRows?.(piece, own);
  };

  #finishPiece(piece: Piece, position: t.Expr, sums: t.State<K>, own = sums): void {
    const { finishRows, finish } = this.program;
    finish?.(piece, sums, own);
    if (finishRows) t.when(position.eq(0), () => finishRows(piece, sums));
  }

  #inClusters(sums: RowSums<K>): void {
    const { tileColumns, warps } = this.p;
    this.#demandCapacity(CLUSTER * tileColumns);
    const exchange = new Exchange(sums, this.#rows, CLUSTER);
    t.grid({ to: [CLUSTER, this.#rows], warps, cluster: CLUSTER }, (position, row) => {
      const piece = this.#withLoads(this.#piece(row, position.mul(tileColumns)));
      const own = sums.of(piece);
      exchange.publish(row, position, own);
      t.emit(ClusterSyncOp, {});
      this.#finishPiece(piece, position, exchange.merge(row), own);
    });
  }

  #inTwoGrids(): void {
    const { tileColumns, warps } = this.p;
    const { sums, finish } = this.program;
    const pieces = this.#width.ceilDiv(tileColumns).max(1);
    const exchange = sums && new Exchange(sums, this.#rows, pieces);
    if (sums) {
      t.grid({ to: [pieces, this.#rows], warps }, (position, row) => {
        exchange?.publish(row, position, sums.of(this.#piece(row, position.mul(tileColumns))));
      });
    }
    t.grid({ to: [finish ? pieces : 1, this.#rows], warps: finish ? warps : 1 }, (position, row) => {
      const piece = this.#withLoads(this.#piece(row, position.mul(tileColumns)));
      this.#finishPiece(piece, position, exchange?.merge(row) ?? ({} as t.State<K>));
    });
  }

  /**
   * Each CTA takes every so many rows, and keeps its columns' sums in registers. A second grid adds those up, in a
   * fixed order.
   */
  #loopOverRows(shape: Shape, warps: number, ctasPerSm: number, also?: (piece: Piece) => void): void {
    const columnSums = this.program.columnSums ?? [];
    const [tileRows, tileColumns] = shape;
    const pieces = also ? t.constant(1, t.index) : this.#width.ceilDiv(tileColumns).max(1);
    const wanted = t
      .multiprocessors()
      .mul(ctasPerSm)
      .ceilDiv(pieces)
      .min(this.#rows.ceilDiv(tileRows))
      .max(1);
    const workers = this.p.flat ? roundedToUnits(wanted, this.#unit) : wanted;
    const partials = columnSums.map(() => t.workspace([workers, this.#width.ceilDiv(32).mul(32)], t.f32));

    // Few CTAs fit on an SM beside these sums, so the next rows have to be on their way.
    const attributes = also && { "tile.prefetch": unitAttr, min_blocks: integerAttr(ctasPerSm) };
    t.grid({ to: [pieces, workers], warps, attributes }, (position, worker) => {
      const first = this.#piece(worker.mul(tileRows), also ? 0 : position.mul(tileColumns), shape, !!also);
      if (also) this.#withVectors(first);
      this.#sumColumns(first, workers.mul(tileRows), also, (part, i) =>
        part.placement.inVector(partials[i], worker),
      );
    });
    if (columnSums.length > 0)
      addPartialSums(partials, columnSums, this.#width, also ? tileColumns : Infinity);
  }

  /** Over the rows of `first`, and those that are a multiple of `step` further on. */
  #sumColumns(
    first: Piece,
    step: t.IndexLike,
    also: ((piece: Piece) => void) | undefined,
    destination: (part: Part, position: number) => t.Region,
  ): void {
    const slots = first.parts.flatMap((part, at) =>
      (this.program.columnSums ?? []).map((sum, i) => ({ name: `sum${i}_${at}`, part, at, sum, i })),
    );
    const names = slots.map(({ name }) => name);
    const carry = stateOf(names, (_, i) => t.zeros(slots[i].part.shape, t.f32));
    const totals = t.loop({ from: first.row, to: this.#rows, step, carry }, (row, before) => {
      const piece = first.at(row);
      also?.(piece);
      return stateOf(names, (name, i) =>
        before[name].add(slots[i].sum.of(piece.parts[slots[i].at], piece), "contract"),
      );
    });
    for (const { name, part, i } of slots) destination(part, i).store(totals[name].reduce("add", 0));
  }

  /** One CTA for each tile of rows. With `columnSums`, further CTAs of the same grid each sum a few whole columns. */
  #rowsApart(columnSums: readonly ColumnSum[]): void {
    const { warps } = this.p;
    const onRows = (row: t.Expr): void => this.#wholeRows(this.#withLoads(this.#piece(row, 0)));
    if (columnSums.length === 0) {
      t.grid({ to: [this.#rows], step: [this.#tileRows], warps, attributes: this.call.attributes }, onRows);
      return;
    }
    const shape = [ROWS_SUMMED_AT_ONCE, warps * COLUMNS_SUMMED_BY_A_WARP] as const;
    const summing = this.#width.ceilDiv(shape[1]);
    t.grid({ to: [summing.add(this.#rows.ceilDiv(this.#tileRows))], warps }, (cta) =>
      t.when(
        cta.lt(summing),
        () => {
          const column = cta.mul(shape[1]);
          const first = this.#piece(t.constant(0, t.index), column, shape);
          this.#sumColumns(first, shape[0], undefined, (_, i) => columnSums[i].vector.at(column));
        },
        () => onRows(cta.sub(summing).mul(this.#tileRows)),
      ),
    );
  }

  build(): void {
    const { p, program } = this;
    const columnSums = program.columnSums ?? [];
    if (p.split === "none") {
      this.#demandCapacity(p.tileColumns);
      if (p.ctasPerSm > 0) {
        this.#loopOverRows([this.#tileRows, p.tileColumns], p.warps, p.ctasPerSm, this.#wholeRows);
        return;
      }
      const isOneGrid = sumsInOneGrid(p);
      this.#rowsApart(isOneGrid ? columnSums : []);
      if (isOneGrid) return;
    } else if (p.split === "cluster" && program.sums) this.#inClusters(program.sums);
    else if (program.finish || program.finishRows) this.#inTwoGrids();
    if (columnSums.length > 0) this.#loopOverRows(p.flat ? [1, 2048] : [16, 256], 4, 8);
  }
}

/** A few CTAs too many would need a second wave. */
function roundedToUnits(count: t.Expr, unit: number): t.Expr {
  return count
    .lt(8 * unit)
    .select(count.ceilDiv(unit), count.div(unit))
    .mul(unit);
}

/** Narrow rows have more partial sums, and need narrower tiles to keep the SMs busy. */
function addPartialSums(
  partials: readonly t.Buffer[],
  columnSums: readonly ColumnSum[],
  width: t.Expr,
  widest: number,
): void {
  const columns = widest <= 2048 ? 8 : 32;
  const shape = [PARTIAL_SUMS_AT_ONCE / columns, columns];
  t.grid({ to: [width], step: [columns], warps: 8 }, (column) => {
    const names = partials.map((_, i) => `total${i}`);
    const carry = stateOf(names, () => t.zeros(shape, t.f32));
    const totals = t.loop({ to: partials[0].shape[0], step: shape[0], carry }, (worker, before) =>
      stateOf(names, (name, i) =>
        before[name].add(partials[i].at(worker, column).sized(shape[0], width.sub(column)).load(shape)),
      ),
    );
    for (const [i, name] of names.entries())
      columnSums[i].vector.at(column).store(totals[name].reduce("add", 0));
  });
}

export function runOnRows<K extends string>(p: Layout, call: Call, program: RowProgram<K>): void {
  new RowGrids(p, call, program).build();
}

/** Sums that are simply added. */
export function plainSums<K extends string>(
  terms: Record<K, (part: Part, piece: Piece) => t.Expr>,
): RowSums<K> {
  const names = Object.keys(terms) as K[];
  return {
    empty: Object.fromEntries(names.map((name) => [name, 0])) as Record<K, number>,
    of: (piece) => stateOf(names, (name) => piece.reduce("add", (part) => terms[name](part, piece))),
    combine: (a, b) => stateOf(names, (name) => a[name].add(b[name])),
  };
}
