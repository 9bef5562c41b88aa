/**
 * Two roundings to nearest can differ from one. Rounding to odd first, which only records that something
 * was lost, makes the second rounding give what a direct one would.
 */

import * as llvm from "../../dialects/llvm/index.ts";
import { bitWidth, f32, f64, i32, type Value } from "../../ir/index.ts";
import type { Scalars } from "./scalars.ts";

/** Any float as an f32 that can be rounded again. */
export function floatToOddSingle(s: Scalars, x: Value): Value {
  if (x.type !== f64) return s.fpext(x, f32);
  const nearest = s.fptrunc(x, f32);
  const back = s.fpext(nearest, f64);
  const towardZero = s.sub(s.bits(nearest), s.zext(s.fcmp("ogt", s.fabs(back), s.fabs(x)), i32));
  return s.bitcast(s.or(towardZero, s.zext(s.fcmp("one", back, x), i32)), f32);
}

/** Any integer as an f32 that can be rounded again. */
export function integerToOddSingle(s: Scalars, x: Value, signed: boolean): Value {
  const convert = signed ? llvm.SIToFPOp : llvm.UIToFPOp;
  const width = bitWidth(x.type);
  if (width <= 24) return s.cast(convert, x, f32);
  if (width <= 53) return floatToOddSingle(s, s.cast(convert, x, f64));
  const small = s.icmp("ult", signed ? s.add(x, 2 ** 52) : x, 2 ** 53);
  const sticky = s.and(s.or(x, s.add(s.and(x, 0x7ff), 0x7ff)), -0x800);
  return floatToOddSingle(s, s.cast(convert, s.select(small, x, sticky), f64));
}
