/** Matrix elements as the bits that registers and memory hold. */
import { bf16, e2m1, e2m3, e3m2, e4m3, e5m2, f16, f32, floatToBits } from "../../../numerics/index.ts";
import type { CaseBuffer } from "../../../simulator/cases/index.ts";
import { output } from "./cases.ts";

const FORMATS = { f16, bf16, f32, tf32: f32, e4m3, e5m2, e2m3, e3m2, e2m1 };

export function widthOf(type: string): number {
  return FORMATS[type]?.width ?? Number(type.slice(1));
}

export function encode(type: string, value: number): bigint {
  if (type === "f64") return floatToBits("f64", value);
  return BigInt.asUintN(widthOf(type), BigInt(FORMATS[type]?.encode(value) ?? value));
}

/** A buffer of bytes with these fields of `bits` bits each, the first one lowest. */
export function packed(bits: number, fields: readonly bigint[]): CaseBuffer {
  const bytes = new Uint8Array((fields.length * bits) / 8);
  for (let at = 0; at < 8 * bytes.length; at++)
    bytes[at >> 3] |= Number((fields[Math.floor(at / bits)] >> BigInt(at % bits)) & 1n) << (at & 7);
  return { ...output("u8", bytes.length), input: bytes };
}

export function packedValues(type: string, values: readonly number[]): CaseBuffer {
  return packed(
    widthOf(type),
    values.map((value) => encode(type, value)),
  );
}
