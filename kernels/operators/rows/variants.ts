/** The ways to deal out rows of any width, and what each costs. */
import * as t from "../../../frontend/index.ts";
import { limits } from "../../../targets/index.ts";
import { atMost, ceilDiv, type Formula, NEVER, product, quotient, sum } from "../../cost/formula.ts";
import { type Chip, constant, type GridWork, overlapped } from "../../cost/model.ts";
import {
  align,
  count,
  elementTypes,
  flag,
  floatType,
  oneOf,
  type ValuesOf,
  warps,
} from "../../definition.ts";
import { dense, type Signature, type TensorArgument } from "../signature.ts";

export const rowParameters = {
  type: floatType,
  align: { ...align, summary: "rows start at multiples of this many bytes" },
  flat: flag(
    false,
    "matrices are given as one axis, after `rows` and `width`; any width of 8 or more then moves in whole vectors",
  ),
};

export const rowSettings = {
  tileRows: count(1, "rows in a CTA"),
  tileColumns: count(4096, "columns in a CTA"),
  warps: warps(4),
  ctasPerSm: count(
    0,
    "so many CTAs on each SM loop over rows that are not split; 0 gives each tile a CTA",
    0,
  ),
  split: oneOf(
    ["grids", "none", "cluster"],
    "how a row's CTAs combine their sums: through a second grid, not at all, or within a cluster",
  ),
};

export type RowParameters = ValuesOf<typeof rowParameters>;
export type RowSettings = ValuesOf<typeof rowSettings>;

export const CLUSTER = 8;
export const ROWS_SUMMED_AT_ONCE = 128;

/** The arguments that come first, and the declaration of each matrix. */
export function rowSignature(p: RowParameters): { sizes: Signature; matrix: TensorArgument } {
  const element = elementTypes[p.type];
  return p.flat
    ? { sizes: { rows: t.index, width: t.index }, matrix: dense(["elements"], element) }
    : { sizes: {}, matrix: dense(["rows", "width"], element, p.align) };
}

export interface RowTraffic {
  /** Matrices. */
  readonly reads: number;
  readonly writes: number;
  /** Whether anything is summed along a row. */
  readonly sumsRows: boolean;
  /** Vectors with a value for each column: those that are read, and those that get a column's sum. */
  readonly vectors?: number;
  readonly columnSums?: number;
}

const CAPACITIES = [
  32, 64, 128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768,
];
const WIDEST = Math.max(...CAPACITIES);
/** The widest access of a thread. */
const VECTOR_BYTES = 16;
const MOST_WARPS = 16;
const MOST_CTAS = 32;
const SCALAR_REGISTERS = 32;
/** From this width on, loading the vectors for each row costs more than a loop over rows. */
const NARROWEST_LOOP_WITH_VECTORS = 6144;
/** Of a CTA that loops over rows, for all its matrices, vectors and sums. */
const MOST_LOOP_REGISTERS = 96 * 32 * MOST_WARPS;

/** Whether the CTAs that sum columns share a launch with those that work on rows. That suits few rows. */
export function sumsInOneGrid(p: RowParameters & RowSettings): boolean {
  return p.split === "none" && p.ctasPerSm === 0 && !p.flat;
}

const floorPowerOfTwo = (value: number): number => 2 ** Math.floor(Math.log2(value));

/** For a tile that gives each thread up to so many elements. */
function rowTile(
  { flat }: RowParameters,
  tileColumns: number,
  perThread: number,
): Omit<RowSettings, "split" | "ctasPerSm"> {
  const perWarp = 32 * perThread;
  const warps = Math.min(
    MOST_WARPS,
    Math.max(flat ? 1 : 4, floorPowerOfTwo((2 * tileColumns - 1) / perWarp)),
  );
  return {
    tileColumns,
    warps,
    tileRows: flat ? 1 : Math.max(1, floorPowerOfTwo((warps * perWarp) / tileColumns)),
  };
}

/** A CTA for each tile of whole rows. With more threads, few rows and narrow accesses finish sooner. */
function wholeRows(p: RowParameters, columns: number, { reads, columnSums = 0 }: RowTraffic): RowSettings[] {
  const isWide = columns > 8192 && reads === 1;
  const isSlow = columnSums > 0 || p.align < VECTOR_BYTES;
  const perThread = p.flat || isWide ? [isWide ? 48 : 32] : isSlow ? [16] : [32, 16];
  return perThread.map((most) => ({ ...rowTile(p, columns, most), split: "none", ctasPerSm: 0 }));
}

/** CTAs that loop over whole rows, where they have vectors or sums to keep and the registers for them. */
function loopingRows(p: RowParameters, columns: number, traffic: RowTraffic): RowSettings[] {
  const { reads, vectors = 0, columnSums = 0 } = traffic;
  const tensors = reads + vectors + columnSums;
  const pays = columnSums > 0 || (vectors > 0 && columns >= NARROWEST_LOOP_WITH_VECTORS / (p.flat ? 2 : 1));
  if (!pays || columns * tensors > MOST_LOOP_REGISTERS) return [];
  // Each warp repeats the work on a flat row's ends, so half as many take it.
  const isHalved = p.flat && tensors > 3;
  const warpsPerSm = isHalved ? MOST_WARPS / 2 : MOST_WARPS;
  const tile = rowTile(p, columns, isHalved ? 32 : tensors > 3 ? 16 : 96 / tensors);
  const warps = Math.min(tile.warps, warpsPerSm);
  return [{ ...tile, warps, split: "none", ctasPerSm: warpsPerSm / warps }];
}

function pieceOfRow(tileColumns: number, warps: number, split: RowSettings["split"]): RowSettings {
  return { tileRows: 1, tileColumns, warps, split, ctasPerSm: 0 };
}

/** Few warps leave room for more CTAs, whose loads run under the others' barriers. */
function clusterWarps(p: RowParameters, columns: number, { reads, vectors = 0 }: RowTraffic): number {
  if (vectors > 0 || reads * columns >= WIDEST) return rowTile(p, columns, 32).warps;
  return columns <= 4096 ? 2 : columns <= 16384 ? 4 : 8;
}

export function rowVariants(p: RowParameters, chip: Chip, traffic: RowTraffic): RowSettings[] {
  const { reads, writes, sumsRows, vectors = 0, columnSums = 0 } = traffic;
  const widest = sumsRows ? WIDEST / (reads + vectors > 1 || writes === 0 ? 2 : 1) : 3072;
  const capacities = CAPACITIES.filter((columns) => columns <= widest && (!p.flat || columns >= 512));
  // Without a matrix to write, a second grid reads nothing again.
  const isClustered = chip.has("clusters") && sumsRows && writes > 0;
  // Wider pieces leave room for too few clusters, and lose to two grids.
  const pieces = capacities.filter(
    (columns) => isClustered && columns >= 3072 && columns <= (columnSums > 0 ? 12288 : 16384),
  );
  return [
    ...capacities.flatMap((columns) => wholeRows(p, columns, traffic)),
    ...capacities.flatMap((columns) => loopingRows(p, columns, traffic)),
    ...pieces.map((columns) => pieceOfRow(columns, clusterWarps(p, columns, traffic), "cluster")),
    pieceOfRow(writes > 0 ? 4096 : 8192, p.flat && isClustered && reads === 1 ? 2 : 4, "grids"),
  ];
}

/** CTAs that fit on an SM, with so many matrices of a tile in their registers. */
function residentCtas({ tileRows, tileColumns, warps }: RowSettings, matrices: number): number {
  const threads = limits.warpSize * warps;
  const registers = SCALAR_REGISTERS * threads + tileRows * tileColumns * matrices;
  return Math.max(1, Math.min(MOST_CTAS, Math.floor(limits.registersPerSm / registers)));
}

export function rowCost(p: RowParameters & RowSettings, chip: Chip, traffic: RowTraffic): Formula {
  const { reads, writes, vectors = 0, columnSums = 0 } = traffic;
  const bytes = elementTypes[p.type].width / 8;
  const loops = p.split === "none" && p.ctasPerSm > 0;
  const pieces = { none: 1, cluster: CLUSTER, grids: ceilDiv("width", p.tileColumns) }[p.split];
  const ctas = product(ceilDiv("rows", p.tileRows), pieces);
  const perThread = (p.tileRows * p.tileColumns) / (limits.warpSize * p.warps);
  const accessBytes = p.flat ? VECTOR_BYTES : p.align;
  const ownWork = product(
    perThread * (reads + writes),
    sum(constant("rowElement"), product(bytes / accessBytes, constant("rowOwnAccess"))),
  );
  // A loop's loads run ahead.
  const lifetime = loops
    ? quotient(ownWork, p.ctasPerSm)
    : quotient(sum(ownWork, constant("rowLatency")), residentCtas(p, reads + vectors / 2));
  const pass = (matrices: number, vectorRows = 0): GridWork => {
    // Columns that do not exist still take registers, which then hold no bytes in flight.
    const moved = (p.tileRows * matrices + vectorRows) * p.tileColumns * bytes;
    const accesses = moved / (limits.warpSize * accessBytes);
    const issuing = sum(
      product(accesses, constant("rowAccess")),
      product(p.flat ? p.warps * matrices : 0, constant("rowEnds")),
    );
    const cycles = matrices > 0 ? overlapped(issuing, lifetime) : 0;
    return { ctas, cycles, dramBytes: product("rows", "width", bytes * matrices) };
  };
  // Beside a flat row, a vector starts anywhere, and is loaded an element at a time.
  const vectorRows = loops ? 0 : vectors * (p.flat ? VECTOR_BYTES / bytes : 1);
  const isOneGrid = columnSums > 0 && sumsInOneGrid(p);
  const passes = [pass(reads + writes + (isOneGrid ? reads : 0), vectorRows)];
  if (p.split === "grids" && traffic.sumsRows) passes.push(pass(writes > 0 ? reads : 0));
  if (columnSums > 0 && !isOneGrid) passes.push(...(loops ? [] : [pass(reads)]), pass(0));
  const summing = isOneGrid ? product(ceilDiv("rows", ROWS_SUMMED_AT_ONCE), constant("columnTile")) : 0;
  const time = sum(
    chip.time(...passes),
    chip.microseconds(sum(ownWork, summing)),
    // A loop fills its ring first.
    loops ? constant("latency") : 0,
    p.split === "cluster" ? constant("clusterExchange") : 0,
  );
  return p.split === "grids" ? time : atMost("width", product(pieces, p.tileColumns), time, NEVER);
}
