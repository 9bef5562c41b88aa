/** TileLang's element types, which have signs, and the types that hold their values. */
import { bitWidth, FloatType, f32, IntegerType, i1, i8, integerType, type Type, VectorType } from "tile-opt";
import type { Range } from "./affine.ts";

/** A vector's lanes are an axis, so only its element type is left. */
export const scalarOf = (type: Type): Type => (VectorType.is(type) ? type.element : type);
export const isInteger = (type: Type): boolean => IntegerType.is(type) && type !== i1;
export const isUnsigned = (type: Type): boolean => IntegerType.is(type) && type.signedness === "unsigned";
export const isFp4 = (type: Type): boolean => FloatType.is(type) && type.width === 4;
export const isTf32 = (type: Type): boolean => FloatType.is(type) && type.name === "tf32";

/** C leaves their overflow undefined, and TileLang's own simplifier relies on that. */
export const neverWraps = (type: Type): boolean =>
  isInteger(type) && !isUnsigned(type) && bitWidth(type) >= 32;

/** In registers. What is narrower than a byte is a byte: the value of an integer, or the bits of a float. */
export function heldAs(type: Type): Type {
  if (isTf32(type)) return f32;
  if (type === i1) return type;
  if (bitWidth(type) < 8) return i8;
  return IntegerType.is(type) ? integerType(type.width) : type;
}

export function bitsInMemory(type: Type): number {
  return type === i1 ? 8 : isTf32(type) ? 32 : bitWidth(type);
}

export const unsigned = (width: number): Type => integerType(width, "unsigned");

export function rangeOfType(type: Type): Range {
  const count = 1n << BigInt(bitWidth(type));
  return isUnsigned(type) ? { min: 0n, max: count - 1n } : { min: -count / 2n, max: count / 2n - 1n };
}
