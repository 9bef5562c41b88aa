/** The formats of `ptx.cvt`. A pair is named after its number format, which is how lowerings find it. */

import { f32, i8, i16, i32, type Type } from "../../ir/index.ts";
import { type FloatFormat, floatFormats, formatOfType } from "../../numerics/index.ts";

/** The register that holds each. */
export const carriers = {
  f32,
  tf32: i32,
  f16x2: i32,
  bf16x2: i32,
  e4m3x2: i16,
  e5m2x2: i16,
  e2m1x2: i8,
} satisfies Record<string, Type>;
export type CvtFormat = keyof typeof carriers;
export const cvtFormats = Object.keys(carriers) as CvtFormat[];

/** As the instruction spells them: the result's format, then the source's. */
export const conversions = [
  ...["tf32.f32", "f16x2.f32", "bf16x2.f32", "e4m3x2.f32", "e5m2x2.f32", "e2m1x2.f32"],
  ...["e4m3x2.f16x2", "e5m2x2.f16x2", "f16x2.e4m3x2", "f16x2.e5m2x2", "f16x2.e2m1x2"],
];

/** The format of two floats of this type, if `cvt` has one. */
export function pairFormatOf(type: Type): CvtFormat | undefined {
  const pair = `${formatOfType(type.text)}x2`;
  return cvtFormats.find((format) => format === pair);
}

/** The number format of a pair of fp8 or fp4 values. */
export function minifloatFormatOf(pair: CvtFormat): FloatFormat | undefined {
  return Object.entries(floatFormats).find(([name, { width }]) => `${name}x2` === pair && width <= 8)?.[1];
}
