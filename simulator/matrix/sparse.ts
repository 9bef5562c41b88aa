/** The product of a sparse MMA. A holds half of each row, and the metadata says which half. */

import { WHOLE_WARP } from "../checks/access.ts";
import type { Warp } from "../machine/warp.ts";
import type { Decoder } from "../program/decoder.ts";
import { A, B, D, multiply, type Product } from "./product.ts";

export interface Sparsity {
  /** The room that an element takes: 8 bits for a padded 4- or 6-bit one. */
  readonly bits: number;
  /** The four bits that describe one chunk of a row: two indices, the first one low. */
  readonly codeOf: (row: number, chunk: number) => number;
  /** The codes that have a meaning, for types other than tf32. */
  readonly validCodes: readonly number[];
}

export const RISING_CODES = [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110];
export const ALL_CODES = [...RISING_CODES, 0b0001, 0b0010, 0b0011, 0b0110, 0b0111, 0b1011];
const TF32_CODES = [0b0100, 0b1110];

/**
 * Where a chunk's code is: the word among those of its row, and the place among that word's eight codes. With wide
 * types a word has four chunks of rows r and r + 8; with narrow ones, eight chunks of one row.
 */
export function placeOfCode(bits: number, row: number, chunk: number): [word: number, place: number] {
  return bits >= 16 ? [chunk >> 2, ((row & 8) >> 1) + (chunk & 3)] : [chunk >> 3, chunk & 7];
}

/** CUTLASS leaves the metadata of a chunk of zeros at 0. */
function reportMetadata(warp: Warp, problem: string, isHarmless: boolean): void {
  if (!isHarmless) warp.fail("illegal", WHOLE_WARP, problem);
  warp.order?.reporter.departure("zero-metadata", "illegal", warp.instruction, () => ({
    message: `${warp.describe(WHOLE_WARP)}: ${problem}, though the chunk holds only zeros`,
  }));
}

/** For each stored element of a row, its place along the whole K. */
function storedColumns(warp: Warp, sparsity: Sparsity, k: number, row: number): number[] {
  const { bits } = sparsity;
  const columns: number[] = [];
  for (let chunk = 0; columns.length < k; chunk++) {
    const code = sparsity.codeOf(row, chunk);
    const [first, second] = [code & 3, code >> 2];
    if (!(bits === 32 ? TF32_CODES : sparsity.validCodes).includes(code)) {
      const start = row * k + columns.length;
      const isEmpty = A.subarray(start, start + (bits === 32 ? 1 : bits === 4 ? 4 : 2)).every(
        (value) => value === 0,
      );
      reportMetadata(
        warp,
        `the metadata 0b${code.toString(2).padStart(4, "0")} of row ${row}, chunk ${chunk} is not valid`,
        isEmpty && code === 0,
      );
    }
    // An index names half a tf32, a pair of 4-bit elements, or else one element.
    if (bits === 32) columns.push(2 * chunk + first / 2);
    else if (bits === 4)
      columns.push(...[2 * first, 2 * first + 1, 2 * second, 2 * second + 1].map((at) => 8 * chunk + at));
    else columns.push(4 * chunk + first, 4 * chunk + second);
  }
  return columns;
}

/** The metadata of 16 rows in a warp's registers. Of each four lanes, the selector picks those that hold it. */
export function sparsityInRegisters(
  decoder: Decoder,
  operand: number,
  bits: number,
  rowBits: number,
  validCodes: readonly number[],
): (warp: Warp) => Sparsity {
  const lanes = (rowBits / 128) * (bits >= 16 ? 1 : 2);
  const metadata = decoder.source(operand) + lanes * decoder.immediate(operand + 1, 0, 4 / lanes - 1);
  return ({ ints }) => ({
    bits,
    validCodes,
    codeOf(row, chunk) {
      const [word, place] = placeOfCode(bits, row, chunk);
      const lane = 4 * (row & 7) + (bits >= 16 ? word : 2 * word + (row >> 3));
      return (ints[metadata + lane] >>> (4 * place)) & 15;
    },
  });
}

/** The fewest rows that `multiply` takes. */
const MIN_ROWS = 4;

/** Each row meets only the elements of B that it names. */
function multiplyRowByRow(
  warp: Warp,
  product: Product,
  stored: Float64Array,
  columns: readonly number[][],
): void {
  const { m, n, k } = product;
  const [whole, sums] = [B.slice(0, 2 * n * k), D.slice(0, m * n)];
  for (let row = 0; row < m; row++) {
    A.set(stored.subarray(row * k, (row + 1) * k));
    for (let column = 0; column < n; column++) {
      for (let index = 0; index < k; index++)
        B[column * k + index] = whole[2 * column * k + columns[row][index]];
      D[column * MIN_ROWS] = sums[column * m + row];
    }
    multiply(warp, { ...product, m: MIN_ROWS });
    for (let column = 0; column < n; column++) sums[column * m + row] = D[column * MIN_ROWS];
  }
  B.set(whole);
  D.set(sums);
}

/**
 * `product.k` counts the stored elements, and B is twice as long. Filling A with zeros is the faster way, but it
 * would turn an infinity that a row skips into NaN, and give the exact adder terms that it does not have.
 */
export function multiplySparse(warp: Warp, product: Product, sparsity: Sparsity): void {
  const { m, n, k } = product;
  const stored = A.slice(0, m * k);
  const columns = Array.from({ length: m }, (_, row) => storedColumns(warp, sparsity, k, row));
  if (warp.grid.exactMma || !B.subarray(0, 2 * n * k).every(Number.isFinite)) {
    multiplyRowByRow(warp, product, stored, columns);
    return;
  }
  A.fill(0, 0, 2 * m * k);
  for (let row = 0; row < m; row++)
    for (let index = 0; index < k; index++) A[2 * row * k + columns[row][index]] = stored[row * k + index];
  multiply(warp, { ...product, k: 2 * k });
}
