/** Functions that make tensors and scalars. */
import * as tile from "../dialects/tile/index.ts";
import { i32, type Type, tensorType } from "../ir/index.ts";
import { emit, fail, traced } from "./context.ts";
import { Expr, type IndexLike, type Operand, toIndex, valueOfType } from "./expr.ts";
import { Region } from "./memory.ts";

export const constant = traced(
  (value: number | bigint | boolean, type: Type): Expr => new Expr(valueOfType(value, type)),
);

/** A tensor whose elements all equal `value`. */
export const full = traced(
  (shape: readonly number[], element: Type, value: Operand): Expr =>
    new Expr(valueOfType(value, tensorType(shape, element))),
);

export const zeros = traced((shape: readonly number[], element: Type): Expr => full(shape, element, 0));

/** Each element's position along `dim`, plus `start`. */
export const iota = traced(
  (shape: readonly number[], dim: number, start?: IndexLike, element: Type = i32): Expr => {
    const from = start === undefined ? undefined : toIndex(start);
    return new Expr(emit(tile.IotaOp, { dim, start: from, result: tensorType(shape, element) }).result);
  },
);

/** Joins tensors of one type along `dim`. */
export const concat = traced((parts: readonly Expr[], dim: number): Expr => {
  const { shape, element } = parts[0] ?? fail("there is nothing to join");
  const joined = shape.map((extent, axis) => (axis === dim ? extent * parts.length : extent));
  const sources = parts.map(({ value }) => value);
  return new Expr(emit(tile.ConcatOp, { sources, dim, result: tensorType(joined, element) }).result);
});

export interface GemmOptions {
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
  readonly precision?: "tf32" | "fast";
}

/** A*B + C, with A as MxK and B as KxN unless transposed. A and B are shared regions or tensors. */
export const gemm = traced((a: Region | Expr, b: Region | Expr, c: Expr, options: GemmOptions = {}): Expr => {
  const [left, right] = [a, b].map((side) =>
    side instanceof Region ? side.operand : tile.whole(side.value),
  );
  return new Expr(emit(tile.GemmOp, { ...options, a: left, b: right, c: c.value }).result);
});

/** Prints from the running kernel. */
export const print = traced((text: string, ...values: readonly Expr[]): void => {
  emit(tile.PrintOp, { text, values: values.map(({ value }) => value) });
});

/** The device's number of multiprocessors, for sizing a grid. */
export const multiprocessors = traced((): Expr => new Expr(emit(tile.MultiprocessorsOp, {}).result));
