/** `ptx.cvt` to and from fp8 and fp4, bit for bit, on chips that lack the instruction. */

import * as llvm from "../../dialects/llvm/index.ts";
import { minifloatFormatOf } from "../../dialects/ptx/cvt-formats.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import type { Value } from "../../ir/index.ts";
import { f16, f32, i32 } from "../../ir/index.ts";
import { type FloatFormat, floatFormats } from "../../numerics/index.ts";
import { lowering } from "../llvm-builder/conversion.ts";
import type { Scalars } from "../llvm-builder/scalars.ts";

const { f16: half, f32: single } = floatFormats;
const inBothHalves = (bits: number): number => (bits * 0x10001) | 0;

/** Moves each field to its place in an f16, where subnormals stay subnormal, and then mends the exponent's bias. */
function toHalves(s: Scalars, pair: Value, format: FloatFormat): Value {
  const { width, fractionBits, minExponent } = format;
  const sign = 2 ** (width - 1);
  const word = s.zext(pair, i32);
  const spread = s.or(s.and(word, 2 * sign - 1), s.shl(s.lshr(word, width), 16));
  if (minExponent === half.minExponent) return s.shl(spread, 16 - width);
  const magnitudes = s.and(spread, inBothHalves(sign - 1));
  let moved = s.or(
    s.shl(magnitudes, half.fractionBits - fractionBits),
    s.shl(s.and(spread, inBothHalves(sign)), 16 - width),
  );
  if (Number.isNaN(format.decode(sign - 1))) {
    // Only a magnitude of all ones carries into the sign's place. From there it sets the exponent's missing top bit.
    moved = s.or(moved, s.shl(s.and(s.add(magnitudes, inBothHalves(1)), inBothHalves(sign)), 15 - width));
  }
  return s.pack(s.unpack(moved, f16).map((x) => s.fmul(x, 2 ** (minExponent - half.minExponent))));
}

/** The nearest code, ties to even, in the low bits of an i32. */
function encode(s: Scalars, x: Value, { width, fractionBits, minExponent, maxFinite }: FloatFormat): Value {
  const dropped = single.fractionBits - fractionBits;
  const magnitude = s.binary(llvm.MinNumOp, s.fabs(x), maxFinite);
  const bits = s.bits(magnitude);
  const rounded = s.lshr(
    s.add(s.add(bits, 2 ** (dropped - 1) - 1), s.and(s.lshr(bits, dropped), 1)),
    dropped,
  );
  const normal = s.sub(rounded, (minExponent - single.minExponent) * 2 ** fractionBits);
  // Beside this number, an f32's last place is the format's smallest step.
  const anchor = 2 ** (minExponent + dropped);
  const subnormal = s.sub(s.bits(s.fadd(magnitude, anchor)), single.encode(anchor));
  const code = s.select(s.fcmp("olt", magnitude, 2 ** minExponent), subnormal, normal);
  const sign = 2 ** (width - 1);
  return s.select(s.fcmp("uno", x, x), sign - 1, s.or(code, s.and(s.lshr(s.bits(x), 32 - width), sign)));
}

export const convertMinifloats = lowering(ptx.CvtOp, (s, sources, { from, to, result }) => {
  const [source, target] = [from, to].map(minifloatFormatOf);
  if (source) return toHalves(s, sources[0], source);
  if (!target) throw new Error(`every chip converts ${from} to ${to}`);
  const singles = from === "f32" ? sources : s.unpack(sources[0], f16).map((x) => s.fpext(x, f32));
  const [low, high] = singles.map((x) => encode(s, x, target));
  return s.trunc(s.or(low, s.shl(high, target.width)), result.type);
});
