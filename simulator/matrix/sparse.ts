/** The product of mma.sp. A holds half of each row, and the metadata says which half. */
import { WHOLE_WARP } from "../checks/access.ts";
import type { Warp } from "../machine/warp.ts";
import { A, B, D, multiply, type Product } from "./product.ts";

export interface Sparsity {
  /** The slot of the metadata. */
  readonly metadata: number;
  /** The first lane of each four whose metadata counts. */
  readonly firstLane: number;
  /** The indices of a chunk must ascend. */
  readonly ordered: boolean;
}

/** The four bits that describe one chunk of a row. Each lane has eight such. */
function chunkCode({ ints }: Warp, sparsity: Sparsity, bits: number, row: number, chunk: number): number {
  const half = row >> 3;
  // With wide types a lane has four chunks of two rows; with narrow ones, eight chunks of one.
  const [lane, place] =
    bits >= 16 ? [chunk >> 2, 4 * half + (chunk & 3)] : [2 * (chunk >> 3) + half, chunk & 7];
  return (ints[sparsity.metadata + 4 * (row & 7) + sparsity.firstLane + lane] >>> (4 * place)) & 15;
}

/** For each stored element of a row, its place along the whole K. */
function storedColumns(warp: Warp, sparsity: Sparsity, { a: { bits }, k }: Product, row: number): number[] {
  const columns: number[] = [];
  for (let chunk = 0; columns.length < k; chunk++) {
    const code = chunkCode(warp, sparsity, bits, row, chunk);
    const [first, second] = [code & 3, code >> 2];
    const valid =
      bits === 32 ? code === 0b0100 || code === 0b1110 : sparsity.ordered ? first < second : first !== second;
    if (!valid) {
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
  D.set(sums);
}
