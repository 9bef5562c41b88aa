/** Functions that make tensors and scalars. */

import * as tile from "../dialects/tile/index.ts";
import { i32, type Type, tensorType, withElementType } from "../ir/index.ts";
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

/** Joins tensors along `dim`, on which alone their extents may differ. */
export const concat = traced((parts: readonly Expr[], dim: number): Expr => {
  const { shape, element } = parts[0] ?? fail("there is nothing to join");
  const joined = shape.map((extent, axis) =>
    axis === dim ? parts.reduce((sum, part) => sum + part.shape[dim], 0) : extent,
  );
  const sources = parts.map(({ value }) => value);
  return new Expr(emit(tile.ConcatOp, { sources, dim, result: tensorType(joined, element) }).result);
});

export interface GemmOptions {
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
  readonly precision?: "tf32" | "fast";
  /** The operand is bytes, each with two f4E2M1FN along K. */
  readonly packedA?: boolean;
  readonly packedB?: boolean;
  /** One number for each block of A as MxK, and of B as NxK. */
  readonly scaleA?: Region | Expr;
  readonly scaleB?: Region | Expr;
  /** The scales come in the 512-byte blocks that Blackwell's tensor cores read. */
  readonly interleaved?: boolean;
  /** A holds two of each four values of k, and this metadata says which. */
  readonly sparse?: Region | Expr;
}

/** A*B + C, with A as MxK and B as KxN unless transposed. A and B are shared regions or tensors, and may have a batch axis. */
export const gemm = traced((a: Region | Expr, b: Region | Expr, c: Expr, options: GemmOptions = {}): Expr => {
  const operandOf = (side: Region | Expr): tile.RegionOperand =>
    side instanceof Region ? side.operand : tile.whole(side.value);
  const [scaleA, scaleB, metadata] = [options.scaleA, options.scaleB, options.sparse].map(
    (side) => side && operandOf(side),
  );
  return new Expr(
    emit(tile.GemmOp, { ...options, a: operandOf(a), b: operandOf(b), c: c.value, scaleA, scaleB, metadata })
      .result,
  );
});

/** Runs PTX on each element. `$0` and up are the results, of these element types, and then come the inputs. */
export const inlinePtx = traced(
  (
    text: string,
    inputs: readonly Expr[],
    results: readonly Type[],
    { pack = 1 }: { pack?: number } = {},
  ): Expr[] => {
    const model =
      inputs.find(({ shape }) => shape.length > 0) ?? inputs[0] ?? fail("inline PTX needs an input");
    const like = (element: Type): Type => withElementType(model.type, element);
    const fields = {
      text,
      pack,
      inputs: inputs.map((input) => valueOfType(input, like(input.element))),
      outputs: results.map(like),
    };
    return emit(tile.InlinePtxOp, fields).outputs.map((output) => new Expr(output));
  },
);

/** Prints from the running kernel. */
export const print = traced((text: string, ...values: readonly Expr[]): void => {
  emit(tile.PrintOp, { text, values: values.map(({ value }) => value) });
});

/** The device's number of SMs, for sizing a grid. */
export const multiprocessors = traced((): Expr => new Expr(emit(tile.MultiprocessorsOp, {}).result));
