/** Minifloats, which LLVM holds as integers, and the conversions that handle two floats at once. */

import * as arith from "../../dialects/arith/index.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import { pairFormatOf } from "../../dialects/ptx/cvt-formats.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import {
  bitWidth,
  f8E8M0FNU,
  f16,
  f32,
  f64,
  i8,
  i32,
  integerType,
  noMatch,
  type Operation,
  opError,
  replaceWith,
  type Type,
  type Value,
} from "../../ir/index.ts";
import { type ConversionRewriter, defineConversion } from "../../rewrites/index.ts";
import { isMinifloat } from "./conversion.ts";
import { floatToOddSingle } from "./rounding.ts";
import { Scalars } from "./scalars.ts";

const pairType = (type: Type): Type => integerType(2 * bitWidth(type));

function pairFormat(type: Type, op: Operation): ptx.CvtFormat {
  const format = pairFormatOf(type);
  if (!format) throw opError(op, `cannot compute with ${type} in a kernel`);
  return format;
}

function scaleToSingle(s: Scalars, byte: Value): Value {
  const bits = s.binary(llvm.UMaxOp, s.shl(s.zext(byte, i32), 23), 1 << 22);
  return s.select(s.icmp("eq", bits, 0xff << 23), Number.NaN, s.bitcast(bits, f32));
}

function singleToScale(s: Scalars, x: Value): Value {
  const magnitude = s.bits(s.fabs(x));
  // 2^-127 is subnormal in f32, so the tie above it is not where the others are.
  const rounded = s.select(s.icmp("ult", magnitude, 3 << 21), 0, s.lshr(s.add(magnitude, 1 << 22), 23));
  return s.trunc(s.select(s.fcmp("uno", x, x), 0xff, s.binary(llvm.UMinOp, rounded, 0xfe)), i8);
}

function decodePair(s: Scalars, pair: Value, type: Type, op: Operation): readonly Value[] {
  const both = s.builder.create(ptx.CvtOp, { sources: [pair], from: pairFormat(type, op), to: "f16x2" });
  return s.unpack(both.result, f16);
}

/** The float of any type that has these bits, in a type that LLVM has: its own, or else f16 or f32. */
export function decodeBits(s: Scalars, bits: Value, type: Type, op: Operation): Value {
  if (!isMinifloat(type)) return s.bitcast(bits, type);
  return type === f8E8M0FNU
    ? scaleToSingle(s, bits)
    : decodePair(s, s.zext(bits, pairType(type)), type, op)[0];
}

/** The same for an operand that still has its own type. */
export function decoded(s: Scalars, x: Value, op: Operation, rewriter: ConversionRewriter): Value {
  if (!isMinifloat(x.type)) return x;
  const unpack = x.type === f8E8M0FNU ? undefined : rewriter.producer(x, ptx.UnpackOp);
  const position = unpack?.parts.indexOf(x) ?? -1;
  if (!unpack || position < 0) return decodeBits(s, rewriter.convertedOne(x), x.type, op);
  // Neighbours in a word are converted together, once common subexpressions have been merged.
  return decodePair(s, s.unpack(unpack.word, pairType(x.type))[position >> 1], x.type, op)[position & 1];
}

/** Rounds an LLVM float to any float type, and gives it in that type's LLVM form. */
export function encoded(s: Scalars, x: Value, type: Type, op: Operation): Value {
  if (x.type === type) return x;
  if (type === f64) return s.fpext(x, type);
  if (!isMinifloat(type)) return s.fptrunc(x.type === f64 ? x : s.fpext(x, f32), type);
  const single = floatToOddSingle(s, x);
  if (type === f8E8M0FNU) return singleToScale(s, single);
  const pair = s.builder.create(ptx.CvtOp, {
    sources: [single, single],
    from: "f32",
    to: pairFormat(type, op),
  });
  return s.trunc(pair.result, integerType(bitWidth(type)));
}

/** One conversion for each two truncations that end up side by side in a word. */
export const truncatePairs = defineConversion({
  name: "truncate-pairs",
  root: ptx.PackOp,
  benefit: 2,
  rewrite({ op, parts }, rewriter) {
    const to = pairFormatOf(parts[0].type);
    const sources = parts.flatMap((part) => {
      const truncation = part.type === parts[0].type ? rewriter.definingOp(part) : undefined;
      const exact =
        llvm.FPTruncOp.is(truncation) ||
        (arith.TruncFOp.is(truncation) && !truncation?.attributes.roundingmode);
      return exact && truncation && truncation.operands[0].type !== f64 ? truncation.operands : [];
    });
    if (!to || sources.length < parts.length) return noMatch("not all parts are truncations");
    const s = new Scalars(rewriter);
    const singles = sources.map((source) => s.fpext(decoded(s, source, op, rewriter), f32));
    const pairs = Array.from({ length: parts.length / 2 }, (_, i) => singles.slice(2 * i, 2 * i + 2));
    return replaceWith(
      s.pack(pairs.map((pair) => rewriter.create(ptx.CvtOp, { sources: pair, from: "f32", to }).result)),
    );
  },
});
