/** Double-width integer results, and float conversions with a rounding mode or a scale. */

import type { RoundingMode } from "../../dialects/arith/index.ts";
import * as arith from "../../dialects/arith/index.ts";
import { MulHiOp } from "../../dialects/ptx/index.ts";
import {
  bf16,
  bitWidth,
  f8E8M0FNU,
  f32,
  f64,
  i64,
  type Operation,
  opError,
  type Type,
  type Value,
} from "../../ir/index.ts";
import type { ConversionPattern, ConversionRewriter } from "../../rewrites/index.ts";
import { isMinifloat, lowering } from "../llvm-builder/conversion.ts";
import { decodeBits, decoded, encoded } from "../llvm-builder/narrow-floats.ts";
import type { Scalars } from "../llvm-builder/scalars.ts";

function wideProduct(root: arith.WideProductOp, signed: boolean): ConversionPattern {
  return lowering(root, (s, [a, b], { op }) => {
    const width = bitWidth(a.type);
    if (width === 32 || width === 64)
      return [s.mul(a, b), s.builder.create(MulHiOp, { a, b, signed }).result];
    if (width > 32) throw opError(op, `cannot multiply ${a.type} in a kernel`);
    const product = s.mul(s.resize(a, i64, signed), s.resize(b, i64, signed));
    return [s.trunc(product, a.type), s.trunc(s.lshr(product, width), a.type)];
  });
}

/** Rounds to nearest first. Floats of one sign are ordered like their bits, so a neighbour is one step away. */
function rounded(s: Scalars, x: Value, type: Type, mode: RoundingMode | undefined, op: Operation): Value {
  if (mode === undefined || mode === "to_nearest_even") return encoded(s, x, type, op);
  if (type === f8E8M0FNU) throw opError(op, `cannot round ${mode} to ${type} in a kernel`);
  const nearest = encoded(s, x, type, op);
  const wide = x.type === f64 ? x : s.fpext(x, f32);
  const magnitudeOf = (bits: Value): Value => s.fabs(s.fpext(decodeBits(s, bits, type, op), wide.type));
  const magnitude = s.fabs(wide);
  const bits = s.bits(nearest);
  const below = s.sub(bits, s.zext(s.fcmp("ogt", magnitudeOf(bits), magnitude), bits.type));
  if (mode === "toward_zero") return s.bitcast(below, nearest.type);
  const above = s.add(below, 1);
  const gap = s.fsub(magnitude, magnitudeOf(below));
  const away =
    mode === "to_nearest_away"
      ? s.or(s.icmp("ne", bits, below), s.fcmp("oge", gap, s.fsub(magnitudeOf(above), magnitude)))
      : s.and(s.fcmp("ogt", gap, 0), s.fcmp(mode === "upward" ? "ogt" : "olt", wide, 0));
  const largest = isMinifloat(type) ? arith.rounderOf(type)?.(Infinity) : undefined;
  const unsaturated = largest ? s.and(away, s.fcmp("olt", magnitude, largest)) : away;
  return s.bitcast(s.select(unsaturated, above, below), nearest.type);
}

/** Source and scale in a type where applying the scale adds no rounding that could matter. */
function scaledOperands(
  s: Scalars,
  op: Operation,
  needsDouble: boolean,
  rewriter: ConversionRewriter,
): Value[] {
  const [, scale] = op.operands;
  if (scale.type !== f8E8M0FNU)
    throw opError(op, `needs a scale of type ${f8E8M0FNU} in a kernel, but got ${scale.type}`);
  return op.operands.map((value) => s.fpext(decoded(s, value, op, rewriter), needsDouble ? f64 : f32));
}

export const extendedPatterns = [
  lowering(arith.AddUIExtendedOp, (s, [a, b]) => {
    const sum = s.add(a, b);
    return [sum, s.icmp("ult", sum, a)];
  }),
  wideProduct(arith.MulSIExtendedOp, true),
  wideProduct(arith.MulUIExtendedOp, false),
  ...[arith.ExtFOp, arith.TruncFOp].map((root) =>
    lowering(root, (s, _, { op, source, result, roundingmode }, rewriter) =>
      rounded(s, decoded(s, source, op, rewriter), result.type, roundingmode, op),
    ),
  ),
  lowering(arith.ScalingExtFOp, (s, _, { op, result }, rewriter) => {
    const [x, scale] = scaledOperands(s, op, result.type === f64, rewriter);
    return encoded(s, s.fmul(x, scale), result.type, op);
  }),
  lowering(arith.ScalingTruncFOp, (s, _, { op, source, result, roundingmode }, rewriter) => {
    const needsDouble = source.type === f64 || result.type === bf16 || roundingmode !== undefined;
    const [x, scale] = scaledOperands(s, op, needsDouble, rewriter);
    return rounded(s, s.fdiv(x, scale), result.type, roundingmode, op);
  }),
];
