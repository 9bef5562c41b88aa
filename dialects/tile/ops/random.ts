/** Counter-based random numbers, and rounding by them. */
import {
  anyOf,
  defineOp,
  Elementwise,
  elementTypeOf,
  exactly,
  FloatType,
  f8E8M0FNU,
  f32,
  i32,
  i64,
  index,
  Pure,
  ScalarType,
} from "../../../ir/index.ts";
import { TileType } from "../types.ts";
import { TYPED } from "./tensor.ts";

const ScalarOrTile = anyOf(TileType, ScalarType);
const COUNTERS = [i32, i64, index];

export const RandomOp = defineOp({
  name: "tile.random",
  summary:
    "For each offset, 32 random bits as i32 or a uniform f32 in [0, 1), from the seed and that offset alone.",
  description:
    "The bits are word `offset % 4` of Philox4x32-10, with the seed as its key and `offset / 4` as its counter. " +
    "The f32 is their top 24 times 2^-24. Seeds and offsets are read as unsigned.",
  operands: { seed: anyOf(...COUNTERS.map((type) => exactly(type))), offsets: ScalarOrTile },
  results: { result: ScalarOrTile },
  traits: [Pure, Elementwise],
  format: `$seed \`,\` $offsets ${TYPED}`,
  verify({ offsets, result }, context) {
    const [counter, element] = [elementTypeOf(offsets.type), elementTypeOf(result.type)];
    if (!COUNTERS.some((type) => type === counter))
      context.error(`takes offsets of i32, i64 or index, but got ${counter}`);
    if (element !== i32 && element !== f32) context.error(`gives i32 or f32, but got ${element}`);
  },
});

export const StochasticRoundOp = defineOp({
  name: "tile.stochastic_round",
  summary: "Rounds f32 to a narrower float, up or down by random bits, so that the expected result is exact.",
  description:
    "The result has d fewer fraction bits than f32. The low d of `bits`, as a fraction of the result's last " +
    "place, are added to the magnitude, which is then rounded toward zero. Overflow is as for `arith.truncf`.",
  operands: { source: ScalarOrTile, bits: ScalarOrTile },
  results: { result: ScalarOrTile },
  traits: [Pure, Elementwise],
  format: `$source \`,\` $bits ${TYPED}`,
  verify({ source, bits, result }, context) {
    const [from, noise, to] = [source, bits, result].map(({ type }) => elementTypeOf(type));
    if (from !== f32 || noise !== i32) context.error(`takes f32 and i32, but got ${from} and ${noise}`);
    if (TileType.is(source.type) !== TileType.is(bits.type))
      context.error(`needs random bits for each element, but got ${source.type} and ${bits.type}`);
    if (!FloatType.is(to) || to.width > 16 || to === f8E8M0FNU)
      context.error(`rounds to a signed float of at most 16 bits, but got ${to}`);
  },
});

export const randomOps = [RandomOp, StochasticRoundOp];
