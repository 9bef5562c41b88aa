/** The modifiers that float instructions share. */
import {
  bf16,
  decodeTable,
  type FloatFormat,
  f16,
  f32,
  powerOfTwo,
  type Rounding,
} from "../../numerics/index.ts";
import type { Decoder } from "../program/decoder.ts";
import type { ScalarType } from "../ptx/syntax.ts";

export const ROUNDINGS: Readonly<Record<string, Rounding>> = {
  rn: "nearest",
  rz: "zero",
  rm: "down",
  rp: "up",
};

export function takeRounding(decoder: Decoder): Rounding {
  return decoder.choose(ROUNDINGS, "nearest");
}

/** The format of one element of an f16, bf16 or f32 type, packed or not. */
export function elementFormat({ name }: ScalarType): FloatFormat {
  return name.startsWith("f16") ? f16 : name.startsWith("bf16") ? bf16 : f32;
}

export type Unary = (value: number) => number;

export const identity: Unary = (value) => value;

/** Replaces the subnormals of a format by zeros of their sign. */
export function flushing(minExponent: number): Unary {
  const smallest = powerOfTwo(minExponent);
  return (value) => (Math.abs(value) < smallest ? value * 0 : value);
}

/** `.sat` clamps to [0, 1] and turns NaN into 0; `.relu` clamps at 0 and keeps NaN. */
export function takeClamp(decoder: Decoder): Unary {
  if (decoder.flag("sat")) return (value) => (value > 0 ? Math.min(value, 1) : 0);
  return decoder.flag("relu") ? (value) => Math.max(value, 0) : identity;
}

/** Reads the low 16 bits of a word. */
export function halfReader(format: FloatFormat): Unary {
  const table = decodeTable(format);
  return (word) => table[word & 0xffff];
}
