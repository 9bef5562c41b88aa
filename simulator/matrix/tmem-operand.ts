/** The operands of tcgen05.mma that are in tensor memory: D, an A, its sparsity metadata, and block scales. */
import { e4m3, e8m0, f16 } from "../../numerics/index.ts";
import type { Access } from "../checks/access.ts";
import type { Block } from "../machine/block.ts";
import { TMEM_LANES } from "../machine/tensor-memory.ts";
import type { Warp } from "../machine/warp.ts";
import { decodeWord, type ElementType } from "./elements.ts";
import type { MmaForm } from "./instruction-descriptor.ts";
import { A, type AccumulatorName, D } from "./product.ts";
import { placeOfCode, RISING_CODES, type Sparsity } from "./sparse.ts";

/** One instruction's use of one block's tensor memory, from a column on. `access` is null without checks. */
export interface TmemUse {
  readonly warp: Warp;
  readonly lane: number;
  readonly block: Block;
  readonly access: Access | null;
  readonly column: number;
}

/** Rows of one block's part of D that lie in consecutive lanes, and which of D's columns these lanes hold. */
export interface Band {
  readonly row: number;
  readonly rows: number;
  readonly lane: number;
  readonly firstColumn: number;
  readonly columns: number;
}

/** Whether 64 rows take the first or the second 16 lanes of each warp's 32, so that the address may name either. */
export function usesHalfLanes({ groupSize, weightStationary }: MmaForm, rows: number): boolean {
  return rows === 64 && groupSize === 1 && !weightStationary;
}

/** `rows` is the block's share of M. */
export function bandsOf(form: MmaForm, rows: number, n: number, firstLane: number): Band[] {
  if (usesHalfLanes(form, rows))
    return [0, 1, 2, 3].map((part) => ({
      row: 16 * part,
      rows: 16,
      lane: 32 * part + firstLane,
      firstColumn: 0,
      columns: n,
    }));
  const parts = TMEM_LANES / rows;
  return Array.from({ length: parts }, (_, part) => ({
    row: 0,
    rows,
    lane: part * rows,
    firstColumn: (part * n) / parts,
    columns: n / parts,
  }));
}

/** The bands without the lanes whose bit is set in the four words of `disabled`. */
export function enabledBands(bands: readonly Band[], disabled: readonly number[]): readonly Band[] {
  if (disabled.every((word) => word === 0)) return bands;
  const rows = bands.flatMap((band) =>
    Array.from({ length: band.rows }, (_, index) => ({
      ...band,
      row: band.row + index,
      lane: band.lane + index,
      rows: 1,
    })),
  );
  return rows.filter(({ lane }) => !((disabled[lane >> 5] >>> lane) & 1));
}

function claim(
  { warp, lane, block, access, column }: TmemUse,
  firstLane: number,
  lanes: number,
  columns: number,
): void {
  block.tmem.requireColumns(warp, lane, column, columns);
  if (warp.order && access) block.tmem.touch(warp.order, access, firstLane, lanes, column, columns);
}

export function readTmemAccumulator(
  { block, column }: TmemUse,
  bands: readonly Band[],
  m: number,
  type: AccumulatorName,
): void {
  const { cells, floats } = block.tmem;
  if (type === "f32" && bands[0]?.rows === TMEM_LANES) {
    D.set(floats.subarray(column * TMEM_LANES, (column + bands[0].columns) * TMEM_LANES));
    return;
  }
  for (const { row, rows, lane, firstColumn, columns } of bands) {
    for (let index = 0; index < columns; index++) {
      const from = (column + index) * TMEM_LANES + lane;
      const to = (firstColumn + index) * m + row;
      if (type === "f32") for (let at = 0; at < rows; at++) D[to + at] = floats[from + at];
      else
        for (let at = 0; at < rows; at++)
          D[to + at] = type === "s32" ? cells[from + at] : f16.decode(cells[from + at] & 0xffff);
    }
  }
}

export function writeTmemAccumulator(
  use: TmemUse,
  bands: readonly Band[],
  m: number,
  type: AccumulatorName,
): void {
  const { cells, floats } = use.block.tmem;
  for (const { row, rows, lane, firstColumn, columns } of bands) {
    claim(use, lane, rows, columns);
    if (type === "f32" && rows === TMEM_LANES) {
      floats.set(D.subarray(0, columns * TMEM_LANES), use.column * TMEM_LANES);
      continue;
    }
    for (let index = 0; index < columns; index++) {
      const to = (use.column + index) * TMEM_LANES + lane;
      const from = (firstColumn + index) * m + row;
      if (type === "f32") for (let at = 0; at < rows; at++) floats[to + at] = D[from + at];
      else
        for (let at = 0; at < rows; at++)
          cells[to + at] = type === "s32" ? D[from + at] : f16.encode(D[from + at]);
    }
  }
}

export const A_COLUMNS = 8;

/** A is packed, in the lanes of D. Where two bands hold the same rows, both must hold the same values. */
export function readTmemA(use: TmemUse, bands: readonly Band[], type: ElementType, k: number): void {
  const { cells } = use.block.tmem;
  for (const { row, rows, lane, firstColumn } of bands) {
    claim(use, lane, rows, A_COLUMNS);
    for (let index = 0; index < A_COLUMNS; index++) {
      for (let at = 0, cell = (use.column + index) * TMEM_LANES + lane; at < rows; at++, cell++) {
        if (firstColumn === 0) decodeWord(type, cells[cell], A, (row + at) * k + (index * k) / A_COLUMNS, 1);
        else if (cells[cell] !== cells[cell - lane])
          use.warp.fail(
            "illegal",
            use.lane,
            `row ${at} of A differs between lanes ${at} and ${lane + at}, which must both hold it`,
          );
      }
    }
  }
}

/** In each quarter of the lanes, every row of A but the last takes the values of the next one. */
export function shiftRows(use: TmemUse): void {
  claim(use, 0, TMEM_LANES, A_COLUMNS);
  const first = use.column * TMEM_LANES;
  for (let cell = first; cell < first + A_COLUMNS * TMEM_LANES; cell += 32)
    use.block.tmem.cells.copyWithin(cell, cell + 1, cell + 32);
}

/** The ISA allows this one falling pair of indices too. */
const TMEM_CODES = [...RISING_CODES, 0b0110];

/** The metadata of 128 rows takes an aligned pair of columns: both for a narrow type, else the selected one. */
export function readSparsity(use: TmemUse, bits: number, selector: number): Sparsity {
  const isWide = bits >= 16;
  if (!isWide && selector !== 0)
    use.warp.fail("illegal", use.lane, "this kind needs a sparsity selector of 0");
  if (use.column % 2 !== 0 || selector > 1)
    use.warp.fail(
      "unsupported",
      use.lane,
      "metadata at an odd column, or with a selector above 1, is not modelled",
    );
  const column = use.column + selector;
  claim({ ...use, column }, 0, TMEM_LANES, isWide ? 1 : 2);
  return {
    bits,
    validCodes: TMEM_CODES,
    codeOf(row, chunk) {
      const [word, place] = placeOfCode(bits, row, chunk);
      const cell = isWide ? (row & ~8) + 8 * word : word * TMEM_LANES + row;
      return (use.block.tmem.cells[column * TMEM_LANES + cell] >>> (4 * place)) & 15;
    },
  };
}

/** Where the scales of `count` rows of A, or columns of B, are: each quarter of the lanes in the range has a copy. */
export interface ScaleLayout {
  readonly count: number;
  readonly firstLane: number;
  readonly lanes: number;
  readonly id: number;
  readonly perRow: number;
  readonly arePowers: boolean;
}

/** The scales, row after row. */
export function readScales(
  use: TmemUse,
  { count, firstLane, lanes, id, perRow, arePowers }: ScaleLayout,
): number[] {
  const { cells } = use.block.tmem;
  // With K = 96, a row's scales run on into the columns of the next four.
  const nextWord = 4 * Math.ceil(count / 128);
  for (let word = 0; 4 * word < id + perRow; word++)
    claim({ ...use, column: use.column + word * nextWord }, firstLane, lanes, Math.ceil(count / 32));
  const scales: number[] = [];
  for (let row = 0; row < count; row++) {
    for (let index = id; index < id + perRow; index++) {
      const cell = (use.column + (row >> 5) + (index >> 2) * nextWord) * TMEM_LANES + firstLane + (row & 31);
      const byte = index & 3;
      const bits = (cells[cell] >> (8 * byte)) & 255;
      for (let copy = 32; copy < lanes; copy += 32) {
        if (((cells[cell + copy] >> (8 * byte)) & 255) !== bits)
          use.warp.fail(
            "illegal",
            use.lane,
            `the scale of row or column ${row} differs between the quarters of tensor memory that repeat it`,
          );
      }
      scales.push(arePowers ? e8m0.decode(bits) : e4m3.decode(bits & 127));
    }
  }
  return scales;
}
