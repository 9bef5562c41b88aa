/** The arithmetic of one MMA instruction, on operands that have been decoded into the three arrays below. */
import { exponentOf, f16, f32, fmaF64, powerOfTwo, type Rounding } from "../../numerics/index.ts";
import type { Warp } from "../machine/warp.ts";
import type { ElementType } from "./elements.ts";

const MAX_M = 128;
const MAX_N = 256;
const MAX_K = 128;

/** A(m, k) is at `m * K + k`, B(k, n) at `n * K + k`, and D(m, n) at `n * M + m`. */
export const A = new Float64Array(MAX_M * MAX_K);
export const B = new Float64Array(MAX_N * MAX_K);
export const D = new Float64Array(MAX_M * MAX_N);
const dWords = new Int32Array(D.buffer);

export type AccumulatorName = "f32" | "f16" | "s32";

export interface Product {
  /** A multiple of 4. */
  readonly m: number;
  /** A multiple of 2. */
  readonly n: number;
  readonly k: number;
  readonly a: ElementType;
  readonly b: ElementType;
  readonly accumulator: AccumulatorName;
  readonly saturates: boolean;
  /** How the hardware's adder works; null where no model of it is published. */
  readonly adder: Adder | null;
}

export interface Adder {
  /** Each term is cut to this many bits below the largest one's leading bit. */
  readonly bits: number;
  /** K is summed in this many parts, each of which is rounded. */
  readonly passes: number;
}

/** The fp8 adder of sm_89 and of wgmma. It is so narrow that it is always modelled. */
export const NARROW_ADDER_BITS = 13;
export const FULL_ADDER: Adder = { bits: 25, passes: 1 };

const PRODUCTS_PER_STEP = 32;

/** sums += lhs * rhs in doubles, four rows by two columns at a time. As arguments, the arrays stay in registers. */
function accumulate(
  lhs: Float64Array,
  rhs: Float64Array,
  sums: Float64Array,
  m: number,
  n: number,
  k: number,
): void {
  for (let column = 0; column < n; column += 2) {
    for (let row = 0; row < m; row += 4) {
      const left = column * m + row;
      const right = left + m;
      let l0 = sums[left];
      let l1 = sums[left + 1];
      let l2 = sums[left + 2];
      let l3 = sums[left + 3];
      let r0 = sums[right];
      let r1 = sums[right + 1];
      let r2 = sums[right + 2];
      let r3 = sums[right + 3];
      for (let a = row * k, b = column * k, end = a + k; a < end; a++, b++) {
        const leftB = rhs[b];
        const rightB = rhs[(b + k) | 0];
        const a0 = lhs[a];
        const a1 = lhs[(a + k) | 0];
        const a2 = lhs[(a + k + k) | 0];
        const a3 = lhs[(a + k + k + k) | 0];
        l0 += a0 * leftB;
        r0 += a0 * rightB;
        l1 += a1 * leftB;
        r1 += a1 * rightB;
        l2 += a2 * leftB;
        r2 += a2 * rightB;
        l3 += a3 * leftB;
        r3 += a3 * rightB;
      }
      sums[left] = l0;
      sums[left + 1] = l1;
      sums[left + 2] = l2;
      sums[left + 3] = l3;
      sums[right] = r0;
      sums[right + 1] = r1;
      sums[right + 2] = r2;
      sums[right + 3] = r3;
    }
  }
}

/** Rounds D to the accumulator's type: f32 toward zero, keeping `fractionBits`; f16 to nearest. */
function roundSums(count: number, { accumulator, saturates }: Product, fractionBits: number): void {
  if (accumulator === "f32") {
    const dropped = 52 - fractionBits;
    const keepLow = dropped < 32 ? -1 << dropped : 0;
    for (let index = 0; index < count; index++) dWords[2 * index] &= keepLow;
    for (let index = 0; dropped > 32 && index < count; index++) dWords[2 * index + 1] &= -1 << (dropped - 32);
  } else if (accumulator === "f16")
    for (let index = 0; index < count; index++) D[index] = f16.round(D[index]);
  else if (saturates)
    for (let index = 0; index < count; index++)
      D[index] = Math.min(Math.max(D[index], -(2 ** 31)), 2 ** 31 - 1);
}

const aExponents = new Int16Array(A.length);
const bExponents = new Int16Array(B.length);
const ZERO_EXPONENT = -126;

function termExponent(value: number, minExponent: number): number {
  return value === 0 ? ZERO_EXPONENT : Math.min(Math.max(exponentOf(value), minExponent), 128);
}

/** One pass of the tensor core's adder: products are not normalised, and all terms are aligned to the largest. */
function accumulateAligned({ m, n, k, accumulator }: Product, bits: number, from: number, to: number): void {
  const { minExponent } = accumulator === "f16" ? f16 : f32;
  for (let column = 0; column < n; column++) {
    for (let row = 0; row < m; row++) {
      const old = D[column * m + row];
      let largest = termExponent(old, minExponent);
      for (let index = from; index < to; index++)
        largest = Math.max(largest, aExponents[row * k + index] + bExponents[column * k + index]);
      const scale = powerOfTwo(bits - largest);
      let sum = Math.trunc(old * scale) + 0;
      for (let index = from; index < to; index++)
        sum += Math.trunc(A[row * k + index] * B[column * k + index] * scale);
      D[column * m + row] = sum / scale;
    }
  }
}

/** D = A * B + D, rounded to the accumulator's type. */
export function multiply(warp: Warp, product: Product): void {
  const { m, n, k, a, b, adder } = product;
  warp.charge((m * n * k) / PRODUCTS_PER_STEP);
  if (!adder || !a.format || !b.format || !(warp.grid.exactMma || adder.bits === NARROW_ADDER_BITS)) {
    accumulate(A, B, D, m, n, k);
    roundSums(m * n, product, f32.fractionBits);
    return;
  }
  for (let index = 0; index < m * k; index++)
    aExponents[index] = termExponent(A[index], a.format.minExponent);
  for (let index = 0; index < n * k; index++)
    bExponents[index] = termExponent(B[index], b.format.minExponent);
  for (let from = 0; from < k; from += k / adder.passes) {
    accumulateAligned(product, adder.bits, from, from + k / adder.passes);
    roundSums(m * n, product, Math.min(adder.bits, f32.fractionBits));
  }
}

/** Folds the pairs of elements into each sum, in the order of K. */
function fold(m: number, n: number, k: number, step: (a: number, b: number, sum: number) => number): void {
  for (let column = 0; column < n; column++) {
    for (let row = 0, cell = column * m; row < m; row++, cell++) {
      for (let index = 0; index < k; index++)
        D[cell] = step(A[row * k + index], B[column * k + index], D[cell]);
    }
  }
}

/** Doubles go through a chain of fused multiply-adds. */
export function multiplyDoubles(warp: Warp, m: number, n: number, k: number, rounding: Rounding): void {
  warp.charge(m * n * k);
  fold(m, n, k, (a, b, sum) => fmaF64(a, b, sum, rounding));
}

export function multiplyBits(warp: Warp, m: number, n: number, k: number, operation: "and" | "xor"): void {
  warp.charge((m * n * k) / PRODUCTS_PER_STEP);
  fold(m, n, k, (a, b, sum) => sum + (operation === "and" ? a & b : a ^ b));
}

export function scaleRange(values: Float64Array, start: number, count: number, factor: number): void {
  for (let index = start; index < start + count; index++) values[index] *= factor;
}
