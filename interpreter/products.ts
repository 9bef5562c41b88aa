/** Matrix products. Floats are summed in double precision and rounded once, which any order approximates. */

import type { ScalarName } from "../numerics/index.ts";
import { e2m1, elementCodec, isIntegerElement, tf32 } from "../numerics/index.ts";
import { type Elements, Fault, zeros } from "./values.ts";

const zerosLike = (elements: Elements, count: number): Elements =>
  zeros(typeof elements[0] === "bigint", count);

export function transposed(matrix: Elements, rows: number, columns: number): Elements {
  const turned = zerosLike(matrix, rows * columns);
  for (let column = 0; column < columns; column++) {
    for (let row = 0; row < rows; row++) turned[column * rows + row] = matrix[row * columns + column];
  }
  return turned;
}

export function concatenated(parts: readonly Elements[]): Elements {
  if (parts.length === 1) return parts[0];
  const { length } = parts[0];
  const all = zerosLike(parts[0], parts.length * length);
  for (let i = 0; i < all.length; i++) all[i] = parts[Math.floor(i / length)][i % length];
  return all;
}

export function unpackedFp4(bytes: Elements): Elements {
  return Float64Array.from({ length: 2 * bytes.length }, (_, i) =>
    e2m1.decode((Number(bytes[i >> 1]) >> (4 * (i & 1))) & 15),
  );
}

/** Puts each two stored values among four, at the positions that four bits of the metadata give. */
export function decompressed(stored: Elements, metadata: Elements): Elements {
  const dense = zerosLike(stored, 2 * stored.length);
  for (let group = 0; group < stored.length / 2; group++) {
    const code = (Number(metadata[group >> 2]) >> (4 * (group & 3))) & 15;
    const [first, second] = [code & 3, code >> 2];
    if (first >= second)
      throw new Fault(
        `has metadata that names positions ${first} and ${second} of four values, which do not rise`,
      );
    dense[4 * group + first] = stored[2 * group];
    dense[4 * group + second] = stored[2 * group + 1];
  }
  return dense;
}

/** Rows of k values, each block of which is multiplied by one element of a matrix with so many columns. */
export function scaled(rows: Elements, k: number, scales: readonly number[], columns: number): Elements {
  const [height, span] = [((rows.length / k) * columns) / scales.length, k / columns];
  return Float64Array.from(
    { length: rows.length },
    (_, i) => Number(rows[i]) * scales[Math.floor(i / k / height) * columns + Math.floor((i % k) / span)],
  );
}

/** Where a scale lies among the 512-byte blocks of a matrix with so many columns. */
export function interleavedPosition(row: number, column: number, columns: number): number {
  const block = (row >> 7) * (columns / 4) + (column >> 2);
  return 512 * block + 16 * (row % 32) + 4 * ((row % 128) >> 5) + (column % 4);
}

/** Tensor cores ignore the low 13 bits of an f32. */
export function truncatedToTf32(elements: Elements): Elements {
  return Float64Array.from(elements, (value) => tf32.decode(tf32.encode(Number(value), "zero")));
}

/** Adds A times the transpose of B to `sums`, two rows by four at a time so that each load is used again. */
function accumulate(
  a: Float64Array,
  b: Float64Array,
  sums: Float64Array,
  m: number,
  n: number,
  k: number,
): void {
  const [blockRows, blockColumns] = [m - (m % 2), n - (n % 4)];
  for (let row = 0; row < blockRows; row += 2) {
    for (let column = 0; column < blockColumns; column += 4) {
      let [s0, s1, s2, s3, t0, t1, t2, t3] = [0, 0, 0, 0, 0, 0, 0, 0];
      for (let i = row * k, j = column * k, end = i + k; i < end; i++, j++) {
        const upper = a[i];
        const lower = a[i + k];
        const b0 = b[j];
        const b1 = b[j + k];
        const b2 = b[j + 2 * k];
        const b3 = b[j + 3 * k];
        s0 += upper * b0;
        s1 += upper * b1;
        s2 += upper * b2;
        s3 += upper * b3;
        t0 += lower * b0;
        t1 += lower * b1;
        t2 += lower * b2;
        t3 += lower * b3;
      }
      const at = row * n + column;
      sums[at] += s0;
      sums[at + 1] += s1;
      sums[at + 2] += s2;
      sums[at + 3] += s3;
      sums[at + n] += t0;
      sums[at + n + 1] += t1;
      sums[at + n + 2] += t2;
      sums[at + n + 3] += t3;
    }
  }
  for (let row = 0; row < m; row++) {
    for (let column = row < blockRows ? blockColumns : 0; column < n; column++) {
      for (let i = 0; i < k; i++) sums[row * n + column] += a[row * k + i] * b[column * k + i];
    }
  }
}

function asDoubles(elements: Elements): Float64Array {
  return elements instanceof Float64Array ? elements : Float64Array.from(elements, Number);
}

/** Sums of products of smaller integers are exact in a double. */
const SMALL_INTEGER = 1 << 16;

function integerSums(a: Elements, b: Elements, m: number, n: number, k: number): bigint[] {
  const [left, right] = [asDoubles(a), asDoubles(b)];
  if ([left, right].every((side) => side.every((value) => Math.abs(value) < SMALL_INTEGER))) {
    const sums = new Float64Array(m * n);
    accumulate(left, right, sums, m, n, k);
    return Array.from(sums, BigInt);
  }
  return Array.from({ length: m * n }, (_, at) => {
    let sum = 0n;
    for (let i = 0; i < k; i++) sum += BigInt(a[Math.floor(at / n) * k + i]) * BigInt(b[(at % n) * k + i]);
    return sum;
  });
}

/** `a` is MxK and `b` is NxK. Gives `c` plus their product, as elements of `type`. */
export function multiply(
  a: Elements,
  b: Elements,
  c: Elements | undefined,
  k: number,
  type: ScalarName,
): Elements {
  const [m, n] = [a.length / k, b.length / k];
  const { fit } = elementCodec(type);
  if (isIntegerElement(type)) {
    return BigInt64Array.from(integerSums(a, b, m, n, k), (sum, i) => BigInt(fit(sum + BigInt(c?.[i] ?? 0))));
  }
  const sums = c ? asDoubles(c).slice() : new Float64Array(m * n);
  accumulate(asDoubles(a), asDoubles(b), sums, m, n, k);
  if (type === "f32") sums.set(new Float32Array(sums));
  else for (let i = 0; i < sums.length; i++) sums[i] = Number(fit(sums[i]));
  return sums;
}
