/** Sorts, combiners and random numbers. */

import * as tile from "../dialects/tile/index.ts";
import { type Block, f32, i32, index, type Type, tensorType, Value, withElementType } from "../ir/index.ts";
import { currentBuilder, emit, fail, here, traced, userCode } from "./context.ts";
import { Expr, type IndexLike, type Operand, toIndex, valueOfType } from "./expr.ts";

export const sort = traced(
  ({ value: source }: Expr, dim: number, { descending = false }: { descending?: boolean } = {}): Expr =>
    new Expr(emit(tile.SortOp, { source, dim, descending }).result),
);

export const argsort = traced(
  ({ value: source }: Expr, dim: number, { descending = false }: { descending?: boolean } = {}): Expr =>
    new Expr(emit(tile.ArgsortOp, { source, dim, descending }).result),
);

export const topK = traced(
  (
    tensor: Expr,
    k: number,
    dim: number,
    { smallest = false }: { smallest?: boolean } = {},
  ): { values: Expr; positions: Expr } => {
    const shape = tensor.shape.map((extent, axis) => (axis === dim ? k : extent));
    const types = { values: tensorType(shape, tensor.element), positions: tensorType(shape, i32) };
    const { values, positions } = emit(tile.TopKOp, { source: tensor.value, dim, smallest, ...types });
    return { values: new Expr(values), positions: new Expr(positions) };
  },
);

/** A gather within a tensor. */
export const take = traced(
  (tensor: Expr, indices: Expr, dim: number): Expr =>
    new Expr(emit(tile.TakeOp, { source: tensor.value, indices: indices.value, dim }).result),
);

/** Takes one scalar for each tensor from an earlier part of a line, and from a later one. It must be associative. */
export type Combiner = (earlier: Expr[], later: Expr[]) => readonly Operand[];

function combinerBlock(tensors: readonly Expr[], combine: Combiner): Block {
  const [earlier, later] = [0, 1].map(() =>
    tensors.map(({ element }) => new Value(element, undefined, here())),
  );
  return currentBuilder().block([...earlier, ...later], () => {
    const results = userCode(() =>
      combine(
        earlier.map((value) => new Expr(value)),
        later.map((value) => new Expr(value)),
      ),
    );
    if (results?.length !== tensors.length) fail(`the combiner must return an array of ${tensors.length}`);
    emit(tile.YieldOp, { values: tensors.map(({ element }, i) => valueOfType(results[i], element)) });
  });
}

export const reduceWith = traced((tensors: readonly Expr[], dim: number, combine: Combiner): Expr[] => {
  const results = tensors.map(({ shape, element }) => tensorType(shape.toSpliced(dim, 1), element));
  const fields = {
    sources: tensors.map(({ value }) => value),
    dim,
    results,
    body: combinerBlock(tensors, combine),
  };
  return emit(tile.CustomReduceOp, fields).results.map((value) => new Expr(value));
});

export const scanWith = traced(
  (
    tensors: readonly Expr[],
    dim: number,
    combine: Combiner,
    { reverse = false }: { reverse?: boolean } = {},
  ): Expr[] => {
    const fields = {
      sources: tensors.map(({ value }) => value),
      dim,
      reverse,
      results: tensors.map(({ type }) => type),
    };
    return emit(tile.CustomScanOp, { ...fields, body: combinerBlock(tensors, combine) }).results.map(
      (value) => new Expr(value),
    );
  },
);

/** For each offset, an f32 in [0, 1), or 32 bits as i32. */
export const random = traced((seed: IndexLike, offsets: Expr, element: Type = f32): Expr => {
  const key = toIndex(seed);
  const fields = { seed: typeof key === "number" ? valueOfType(key, index) : key, offsets: offsets.value };
  return new Expr(emit(tile.RandomOp, { ...fields, result: withElementType(offsets.type, element) }).result);
});

export const stochasticRound = traced(
  ({ value: source, type }: Expr, bits: Expr, element: Type): Expr =>
    new Expr(
      emit(tile.StochasticRoundOp, { source, bits: bits.value, result: withElementType(type, element) })
        .result,
    ),
);
