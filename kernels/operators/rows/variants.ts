/** The ways to deal out rows of any width, and what each costs. */
import * as t from "../../../frontend/index.ts";
import { atMost, ceilDiv, type Formula, NEVER, product, sum } from "../../cost/formula.ts";
import { type Chip, constant } from "../../cost/model.ts";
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
  split: oneOf(
    ["grids", "none", "cluster"],
    "how a row's CTAs combine their sums: through a second grid, not at all, or within a cluster",
  ),
};

export type RowParameters = ValuesOf<typeof rowParameters>;
export type RowSettings = ValuesOf<typeof rowSettings>;

export const CLUSTER = 8;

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
  /** Whether anything is summed along a row, and along a column. */
  readonly sumsRows: boolean;
  readonly sumsColumns?: boolean;
  /** Vectors with a value for each column take about the registers of a second matrix. */
  readonly hasVectors?: boolean;
}

const CAPACITIES = [
  32, 64, 128, 256, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768,
];
const MOST_WARPS = 16;
/** Up to this width, the sums of the columns fit in registers beside a row. */
export const WIDEST_WITH_COLUMN_SUMS = 8192;

const floorPowerOfTwo = (value: number): number => 2 ** Math.floor(Math.log2(value));

export function rowVariants({ flat }: RowParameters, chip: Chip, traffic: RowTraffic): RowSettings[] {
  function tile(tileColumns: number, split: RowSettings["split"]): RowSettings {
    const perWarp = 32 * (traffic.sumsColumns && split === "none" ? 16 : 32);
    const warps = Math.min(
      MOST_WARPS,
      Math.max(flat ? 1 : 4, floorPowerOfTwo((2 * tileColumns - 1) / perWarp)),
    );
    const tileRows =
      flat || split !== "none" ? 1 : Math.max(1, floorPowerOfTwo((warps * perWarp) / tileColumns));
    return { tileRows, tileColumns, warps, split };
  }
  const widest = traffic.sumsRows ? 32768 / (traffic.hasVectors ? 2 : traffic.reads) : 3072;
  const capacities = CAPACITIES.filter((columns) => columns <= widest && (!flat || columns >= 512));
  // Without a matrix to write, a second grid reads nothing again.
  const isClustered = chip.has("clusters") && traffic.sumsRows && traffic.writes > 0;
  const pieces = isClustered ? capacities.filter((columns) => columns >= 3072) : [];
  return [
    ...capacities.map((columns) => tile(columns, "none")),
    ...pieces.map((columns) => tile(columns, "cluster")),
    tile(traffic.writes > 0 ? 4096 : 8192, "grids"),
  ];
}

export function rowCost(p: RowParameters & RowSettings, chip: Chip, traffic: RowTraffic): Formula {
  const { reads, writes } = traffic;
  const bytes = elementTypes[p.type].width / 8;
  const pieces = { none: 1, cluster: CLUSTER, grids: ceilDiv("width", p.tileColumns) }[p.split];
  const pass = (matrices: number): Parameters<Chip["time"]>[0] => ({
    ctas: product(ceilDiv("rows", p.tileRows), pieces),
    // Columns that do not exist still take registers, which then hold no bytes in flight.
    cycles: chip.transferCycles(p.tileRows * p.tileColumns * bytes * matrices),
    dramBytes: product("rows", "width", bytes * matrices),
  });
  const passes = [pass(reads + writes)];
  if (p.split === "grids" && traffic.sumsRows) passes.push(pass(writes > 0 ? reads : 0));
  if (traffic.sumsColumns && (p.split !== "none" || p.tileColumns > WIDEST_WITH_COLUMN_SUMS))
    passes.push(pass(reads));
  const time = sum(chip.time(...passes), p.split === "cluster" ? constant("clusterExchange") : 0);
  return p.split === "grids" ? time : atMost("width", product(pieces, p.tileColumns), time, NEVER);
}
