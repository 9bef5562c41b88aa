/** Sorts and top-k, on integer keys that compare as the elements should. */

import * as arith from "../../dialects/arith/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { index, type TensorType, type Type, type Value } from "../../ir/index.ts";
import { replaceWith } from "../../ir/pattern.ts";
import {
  bitWidth,
  elementTypeOf,
  FloatType,
  f32,
  f64,
  i1,
  i32,
  i64,
  tensorType,
  withElementType,
} from "../../ir/types.ts";
import { defineConversion } from "../../rewrites/conversion-types.ts";
import { convert } from "./convert.ts";
import { Elements } from "./elements.ts";

/** Up to here, finding the extreme k times is less work than sorting. */
const MOST_ROUNDS = 16;

/** The map between elements and keys. A lesser key comes earlier. */
class Keys {
  readonly #type: Type;
  readonly greatest: bigint;

  constructor(
    private readonly e: Elements,
    private readonly element: Type,
    private readonly descending: boolean,
  ) {
    this.#type = bitWidth(element) > 32 ? i64 : i32;
    this.greatest = 2n ** BigInt(bitWidth(this.#type) - 1) - 1n;
  }

  /** A float's bits are a sign and a magnitude. This turns them into two's complement, and back. */
  #flipNegatives(word: Value): Value {
    const signs = this.e.apply(arith.ShRSIOp, word, bitWidth(this.#type) - 1);
    return this.e.apply(arith.XOrIOp, word, this.e.apply(arith.AndIOp, signs, this.greatest));
  }

  #directed(keys: Value): Value {
    return this.descending ? this.e.apply(arith.XOrIOp, keys, -1) : keys;
  }

  get mayBeGreatest(): boolean {
    return !FloatType.is(this.element) && bitWidth(this.element) >= 32;
  }

  get #float(): Type {
    return this.#type === i64 ? f64 : f32;
  }

  of(source: Value): Value {
    const { e, element } = this;
    if (!FloatType.is(element))
      return this.#directed(
        e.cast(
          element === index ? arith.IndexCastOp : element === i1 ? arith.ExtUIOp : arith.ExtSIOp,
          source,
          this.#type,
        ),
      );
    const wide = convert(e.builder, source, this.#float);
    return this.#directed(
      e.select(
        e.isNaN(wide),
        this.greatest - 1n,
        this.#flipNegatives(e.cast(arith.BitcastOp, wide, this.#type)),
      ),
    );
  }

  elementsOf(directed: Value): Value {
    const { e, element } = this;
    const keys = this.#directed(directed);
    if (!FloatType.is(element))
      return e.cast(element === index ? arith.IndexCastOp : arith.TruncIOp, keys, element);
    return convert(e.builder, e.cast(arith.BitcastOp, this.#flipNegatives(keys), this.#float), element);
  }
}

/** A bitonic network in which every step puts the lesser key first, so that it sorts any length. */
function sorted(
  { builder }: Elements,
  keys: readonly Value[],
  dim: number,
  length: number,
): readonly Value[] {
  const masks: number[] = [];
  for (let half = 1; half < length; half *= 2) {
    masks.push(2 * half - 1);
    for (let mask = half >> 1; mask > 0; mask >>= 1) masks.push(mask);
  }
  return masks.length === 0 ? keys : builder.create(tile.CompareExchangeOp, { keys, dim, masks }).results;
}

function positionsAlong({ builder }: Elements, { type }: Value, dim: number): Value {
  return builder.create(tile.IotaOp, { dim, result: withElementType(type, i32) }).result;
}

/** The least keys and their positions, one in each round. */
function selected(
  e: Elements,
  all: Value,
  { greatest, mayBeGreatest }: Keys,
  dim: number,
  type: TensorType,
  length: number,
): Value[] {
  const { builder } = e;
  const least = (source: Value): Value =>
    builder.create(tile.ReduceOp, {
      kind: "min",
      source,
      dim,
      result: tensorType(type.shape.toSpliced(dim, 1), elementTypeOf(source.type)),
    }).result;
  const spread = (source: Value, result: Type): Value =>
    builder.create(tile.BroadcastOp, { source, dim, result }).result;
  let [keys, positions] = [all, positionsAlong(e, all, dim)];
  const columns: Value[][] = [[], []];
  for (let round = 0; round < type.shape[dim]; round++) {
    const key = least(keys);
    const position = least(
      e.select(e.compare("eq", keys, spread(key, keys.type)), positions, e.like(positions, length)),
    );
    const isTaken = e.compare("eq", positions, spread(position, positions.type));
    keys = e.select(isTaken, greatest, keys);
    // A taken element must not win a tie with one whose own key is the greatest.
    if (mayBeGreatest) positions = e.select(isTaken, length, positions);
    for (const [i, source] of [key, position].entries()) {
      const result = tensorType(type.shape.with(dim, 1), elementTypeOf(source.type));
      columns[i].push(builder.create(tile.ReshapeOp, { source, result }).result);
    }
  }
  return columns.map(
    (sources) =>
      builder.create(tile.ConcatOp, {
        sources,
        dim,
        result: withElementType(type, elementTypeOf(sources[0].type)),
      }).result,
  );
}

const expandSort = defineConversion({
  name: "expand-sort",
  root: tile.SortOp,
  rewrite({ source, dim, descending }, rewriter) {
    const e = new Elements(rewriter);
    const keys = new Keys(e, source.type.element, descending);
    return replaceWith(keys.elementsOf(sorted(e, [keys.of(source)], dim, source.type.shape[dim])[0]));
  },
});

const expandArgsort = defineConversion({
  name: "expand-argsort",
  root: tile.ArgsortOp,
  rewrite({ source, dim, descending }, rewriter) {
    const e = new Elements(rewriter);
    const keys = new Keys(e, source.type.element, descending).of(source);
    return replaceWith(sorted(e, [keys, positionsAlong(e, source, dim)], dim, source.type.shape[dim])[1]);
  },
});

const expandTopK = defineConversion({
  name: "expand-topk",
  root: tile.TopKOp,
  rewrite({ source, dim, smallest, values: { type } }, rewriter) {
    const e = new Elements(rewriter);
    const keys = new Keys(e, type.element, !smallest);
    const length = source.type.shape[dim];
    const firstOf = (all: Value): Value =>
      rewriter.create(tile.SliceOp, {
        source: all,
        offsets: type.shape.map(() => 0),
        result: withElementType(type, elementTypeOf(all.type)),
      }).result;
    const [best, positions] =
      type.shape[dim] <= MOST_ROUNDS
        ? selected(e, keys.of(source), keys, dim, type, length)
        : sorted(e, [keys.of(source), positionsAlong(e, source, dim)], dim, length).map(firstOf);
    return replaceWith([keys.elementsOf(best), positions]);
  },
});

export const sortingPatterns = [expandSort, expandArgsort, expandTopK];
