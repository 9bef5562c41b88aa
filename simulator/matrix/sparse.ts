/** The product of a sparse MMA. A holds half of each row, and the metadata says which half. */
import { WHOLE_WARP } from "../checks/access.ts";
import type { Warp } from "../machine/warp.ts";
import { A, B, D, multiply, type Product } from "./product.ts";

export interface Sparsity {
  /** The four bits that describe one chunk of a row: two indices, the first one low. */
  readonly codeOf: (row: number, chunk: number) => number;
  /** The codes that have a meaning, for types other than tf32. */
  readonly validCodes: readonly number[];
}

export const RISING_CODES = [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110];
export const FALLING_CODES = [0b0001, 0b0010, 0b0011, 0b0110, 0b0111, 0b1011];
const TF32_CODES = [0b0100, 0b1110];

/**
 * Where a chunk's code is: the word among those of its row, and the place among that word's eight codes. With wide
 * types a word has four chunks of rows r and r + 8; with narrow ones, eight chunks of one row.
 */
export function placeOfCode(bits: number, row: number, chunk: number): [word: number, place: number] {
  return bits >= 16 ? [chunk >> 2, ((row & 8) >> 1) + (chunk & 3)] : [chunk >> 3, chunk & 7];
}

/** For each stored element of a row, its place along the whole K. */
function storedColumns(warp: Warp, sparsity: Sparsity, { a: { bits }, k }: Product, row: number): number[] {
  const columns: number[] = [];
  for (let chunk = 0; columns.length < k; chunk++) {
    const code = sparsity.codeOf(row, chunk);
    const [first, second] = [code & 3, code >> 2];
    if (!(bits === 32 ? TF32_CODES : sparsity.validCodes).includes(code)) {
      const spelled = code.toString(2).padStart(4, "0");
      warp.fail(
        "illegal",
        WHOLE_WARP,
        `the metadata 0b${spelled} of row ${row}, chunk ${chunk} is not valid`,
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

/** The fewest rows that `multiply` takes. */
const MIN_ROWS = 4;

/**
 * `product.k` counts the stored elements, and B is twice as long. Each row meets only the elements of B that it
 * names: filling A with zeros instead would turn an infinity that it skips into NaN.
 */
export function multiplySparse(warp: Warp, product: Product, sparsity: Sparsity): void {
  const { m, n, k } = product;
  const [stored, whole, sums] = [A.slice(0, m * k), B.slice(0, 2 * n * k), D.slice(0, m * n)];
  for (let row = 0; row < m; row++) {
    const columns = storedColumns(warp, sparsity, product, row);
    A.set(stored.subarray(row * k, (row + 1) * k));
    for (let column = 0; column < n; column++) {
      for (let index = 0; index < k; index++) B[column * k + index] = whole[2 * column * k + columns[index]];
      D[column * MIN_ROWS] = sums[column * m + row];
    }
    multiply(warp, { ...product, m: MIN_ROWS });
    for (let column = 0; column < n; column++) sums[column * m + row] = D[column * MIN_ROWS];
  }
  B.set(whole);
  D.set(sums);
}
