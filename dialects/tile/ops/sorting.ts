/** Sorting and selection along an axis, and the op on integer keys that they become. */
import {
  attr,
  defineOp,
  i32,
  i64,
  Pure,
  sameShape,
  type TensorType,
  tensorType,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
  withoutEncoding,
} from "../../../ir/index.ts";
import { TileType } from "../types.ts";
import { Collective } from "./structure.ts";
import { DIM, requireAxis, requireResult, requireSignless, TYPED } from "./tensor.ts";

const traits = [Pure, Collective];

const ORDER =
  "Integers other than i1 are signed. Among floats, -0 is less than +0, and NaN is greater than all else. " +
  "Equal elements keep their order.";

function verifyLines(
  { source: { type }, dim }: { source: Value<TensorType>; dim: number },
  context: VerifyContext,
): void {
  requireAxis(dim, type, context);
  requireSignless(type.element, context);
}

const sorting = {
  description: ORDER,
  operands: { source: TileType },
  attributes: { dim: attr.int, descending: attr.flag },
  results: { result: TileType },
  traits,
  format: `$source ${DIM} ($descending^)? ${TYPED}`,
  verify: verifyLines,
};

export const SortOp = defineOp({
  ...sorting,
  name: "tile.sort",
  summary: "Sorts each line along an axis.",
  inferResults: ({ source }) => ({ result: source.type }),
});

export const ArgsortOp = defineOp({
  ...sorting,
  name: "tile.argsort",
  summary: "The positions, as i32, that the elements of each sorted line come from.",
  inferResults: ({ source }) => ({ result: tensorType(source.type.shape, i32) }),
});

export const TopKOp = defineOp({
  name: "tile.topk",
  summary: "The k largest elements of each line, the largest first, and their positions as i32.",
  description: `k is the results' extent on that axis. With \`smallest\`, the smallest come first instead. ${ORDER}`,
  operands: { source: TileType },
  attributes: { dim: attr.int, smallest: attr.flag },
  results: { values: TileType, positions: TileType },
  traits,
  format: `$source ${DIM} ($smallest^)? attr-dict \`:\` type($values) \`,\` type($positions)`,
  verify(view, context) {
    const { source, dim, values, positions } = view;
    verifyLines(view, context);
    const { shape, element } = source.type;
    const k = values.type.shape[dim] ?? 1;
    if (k > shape[dim]) context.error(`takes ${k} elements from axis ${dim}, which has extent ${shape[dim]}`);
    requireResult(values.type, shape.with(dim, k), element, context);
    requireResult(positions.type, shape.with(dim, k), i32, context);
  },
});

const KEYS = "The tensors together make one key for each element, the most significant first.";

/** Gives the keys' shape. */
function verifyKeys(
  keys: readonly Value<TensorType>[],
  dim: number,
  context: VerifyContext,
): readonly number[] {
  const { type: first } = keys[0] ?? context.error("needs at least one tensor");
  requireAxis(dim, first, context);
  for (const { type } of keys) {
    if ((type.element !== i32 && type.element !== i64) || !sameShape(type.shape, first.shape))
      context.error(`needs tensors of i32 or i64 with one shape, but got ${withoutEncoding(type)}`);
  }
  return first.shape;
}

export const CompareExchangeOp = defineOp({
  name: "tile.compare_exchange",
  summary:
    "Steps of a sorting network: for each mask, the lesser key of positions i and i xor mask goes first.",
  description: `${KEYS} An element whose partner lies beyond the axis stays.`,
  operands: { keys: variadic(TileType) },
  attributes: { dim: attr.int, masks: attr.ints },
  results: { results: variadic(TileType) },
  traits,
  inferResults: ({ keys }) => ({ results: typesOf(keys) }),
  format: `$keys ${DIM} \`masks\` $masks attr-dict \`:\` type($results)`,
  verify({ keys, dim, masks }, context) {
    const extent = verifyKeys(keys, dim, context)[dim];
    const wrong = masks.find((mask) => mask < 1 || mask >= 2 ** Math.ceil(Math.log2(extent)));
    if (wrong !== undefined) context.error(`has mask ${wrong}, which pairs no positions below ${extent}`);
  },
});

export const sortingOps = [SortOp, ArgsortOp, TopKOp, CompareExchangeOp];
