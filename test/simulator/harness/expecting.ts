import type { CaseBuffer, CaseTypeName } from "../../../simulator/cases/index.ts";
import { input } from "./cases.ts";

/** An output that starts undefined and must end with exactly these values. */
export function expecting(dtype: CaseTypeName, length: number, value: (index: number) => number): CaseBuffer {
  const { input: expected, ...buffer } = input(dtype, length, value);
  return { ...buffer, expected };
}

/** Small integers with no pattern, so that products of them are exact in every type. */
export function small(seed: number): (row: number, column: number) => number {
  return (row, column) => ((Math.imul(row * 521 + column + 7919 * seed, 0x9e3779b1) >>> 13) % 7) - 3;
}

type Matrix = (row: number, column: number) => number;

/** A * B^T. */
export function product(a: Matrix, b: Matrix, k: number): Matrix {
  return (row, column) => {
    let sum = 0;
    for (let index = 0; index < k; index++) sum += a(row, index) * b(column, index);
    return sum;
  };
}

export function rowMajor(matrix: Matrix, columns: number): (index: number) => number {
  return (index) => matrix(Math.floor(index / columns), index % columns);
}
