/** Philox and stochastic rounding, in plain arithmetic. */

import * as arith from "../../dialects/arith/index.ts";
import * as math from "../../dialects/math/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { TensorType, type Type, type Value } from "../../ir/index.ts";
import { noMatch, replaceWith } from "../../ir/pattern.ts";
import { elementTypeOf, f32, i32, i64 } from "../../ir/types.ts";
import { philox, precisionOf } from "../../numerics/random.ts";
import { defineConversion } from "../../rewrites/conversion-types.ts";
import { convert } from "./convert.ts";
import { Elements } from "./elements.ts";

/** The low and high words of a scalar that is read as unsigned. */
function wordsOf(e: Elements, value: Value): Value[] {
  if (value.type === i32) return [value, e.like(value, 0)];
  const wide = e.cast(arith.IndexCastOp, value, i64);
  return [wide, e.apply(arith.ShRUIOp, wide, 32)].map((word) => e.cast(arith.TruncIOp, word, i32));
}

/** The four words that `offset` is one of. */
export function philoxBlock(e: Elements, seed: Value, offset: Value): Value[] {
  let keys = wordsOf(e, seed);
  const zero = e.like(keys[0], 0);
  let words = [...wordsOf(e, e.apply(arith.ShRUIOp, offset, 2)), zero, zero];
  for (let round = 0; round < philox.rounds; round++) {
    const [first, second] = philox.multipliers.map((factor, i) =>
      e.builder.create(arith.MulUIExtendedOp, { lhs: words[2 * i], rhs: e.like(zero, factor | 0) }),
    );
    const mixed = (high: Value, i: number): Value =>
      e.apply(arith.XOrIOp, e.apply(arith.XOrIOp, high, words[2 * i + 1]), keys[i]);
    words = [mixed(second.high, 0), second.low, mixed(first.high, 1), first.low];
    keys = keys.map((key, i) => e.apply(arith.AddIOp, key, philox.keySteps[i] | 0));
  }
  return words;
}

export function philoxWord(e: Elements, seed: Value, offset: Value): Value {
  const place = e.apply(arith.AndIOp, offset, 3);
  return philoxBlock(e, seed, offset).reduce((chosen, word, i) =>
    e.select(e.compare("eq", place, i), word, chosen),
  );
}

export function randomOfType(e: Elements, word: Value, element: Type): Value {
  if (element !== f32) return word;
  return e.apply(arith.MulFOp, e.cast(arith.UIToFPOp, e.apply(arith.ShRUIOp, word, 8), f32), 2 ** -24);
}

const expandScalarRandom = defineConversion({
  name: "expand-random",
  root: tile.RandomOp,
  rewrite({ seed, offsets, result }, rewriter) {
    if (TensorType.is(result.type))
      return noMatch("the registers of a tensor share blocks, once it has a layout");
    const e = new Elements(rewriter);
    return replaceWith(randomOfType(e, philoxWord(e, seed, offsets), result.type));
  },
});

const F32_FRACTION_BITS = 23;
const F32_BIAS = 127;

/** An f32 that the narrow type holds exactly, unless it overflows. */
function roundedByNoise(e: Elements, source: Value, bits: Value, element: Type): Value {
  const { fractionBits, leastExponent } = precisionOf(element.text);
  const dropped = F32_FRACTION_BITS - fractionBits;
  const noise = e.apply(arith.AndIOp, bits, 2 ** dropped - 1);
  const word = e.cast(arith.BitcastOp, source, i32);
  const asFloat = (value: Value): Value => e.cast(arith.BitcastOp, value, f32);
  // With f32's own exponents, even subnormals lose the same bits.
  if (leastExponent === 1 - F32_BIAS)
    return e.select(
      e.isNaN(source),
      source,
      asFloat(e.apply(arith.AndIOp, e.apply(arith.AddIOp, word, noise), -(2 ** dropped))),
    );

  const unit = 2 ** F32_FRACTION_BITS;
  const exponent = e.apply(
    arith.MaxSIOp,
    e.apply(arith.AndIOp, word, 255 * unit),
    (F32_BIAS + leastExponent) * unit,
  );
  const lastPlace = e.apply(arith.SubIOp, exponent, fractionBits * unit);
  const inverse = e.apply(arith.SubIOp, e.like(word, 2 * F32_BIAS * unit), lastPlace);
  const places = e.apply(arith.MulFOp, asFloat(e.apply(arith.AndIOp, word, 2 ** 31 - 1)), asFloat(inverse));
  const whole = e.builder.create(math.FloorOp, { operand: places }).result;
  const needed = e.apply(
    arith.MulFOp,
    e.cast(arith.SIToFPOp, e.apply(arith.SubIOp, e.like(noise, 2 ** dropped), noise), f32),
    2 ** -dropped,
  );
  const carries = e.builder.create(arith.CmpFOp, {
    predicate: "oge",
    lhs: e.apply(arith.SubFOp, places, whole),
    rhs: needed,
  }).result;
  const magnitude = e.apply(
    arith.MulFOp,
    e.select(carries, e.apply(arith.AddFOp, whole, 1), whole),
    asFloat(lastPlace),
  );
  return asFloat(
    e.apply(arith.OrIOp, e.cast(arith.BitcastOp, magnitude, i32), e.apply(arith.AndIOp, word, -(2 ** 31))),
  );
}

const expandStochasticRound = defineConversion({
  name: "expand-stochastic-round",
  root: tile.StochasticRoundOp,
  rewrite({ source, bits, result }, rewriter) {
    const element = elementTypeOf(result.type);
    return replaceWith(
      convert(rewriter, roundedByNoise(new Elements(rewriter), source, bits, element), element),
    );
  },
});

export const randomPatterns = [expandScalarRandom, expandStochasticRound];
