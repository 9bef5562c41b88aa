/** The element types of a case's buffers, and how they are stored in .npy files. */
import {
  bf16,
  e4m3,
  e5m2,
  type FloatFormat,
  f16,
  f32,
  type NpyArray,
  type NpyDtype,
  npyItemBytes,
  npyValues,
} from "../../numerics/index.ts";
import type { TensorMapSpec } from "../machine/tensor-map.ts";

export interface CaseType {
  /** NumPy has no bf16 or fp8, so these are stored as their bits. */
  readonly stored: NpyDtype;
  readonly format?: FloatFormat;
  readonly inTensorMap: TensorMapSpec["dtype"];
}

export const CASE_TYPES = {
  f64: { stored: "f8", inTensorMap: "f64" },
  f32: { stored: "f4", format: f32, inTensorMap: "f32" },
  f16: { stored: "f2", format: f16, inTensorMap: "f16" },
  bf16: { stored: "u2", format: bf16, inTensorMap: "bf16" },
  f8e4m3: { stored: "u1", format: e4m3, inTensorMap: "u8" },
  f8e5m2: { stored: "u1", format: e5m2, inTensorMap: "u8" },
  i8: { stored: "i1", inTensorMap: "u8" },
  u8: { stored: "u1", inTensorMap: "u8" },
  i16: { stored: "i2", inTensorMap: "u16" },
  u16: { stored: "u2", inTensorMap: "u16" },
  i32: { stored: "i4", inTensorMap: "s32" },
  u32: { stored: "u4", inTensorMap: "u32" },
  i64: { stored: "i8", inTensorMap: "s64" },
  u64: { stored: "u8", inTensorMap: "u64" },
} as const satisfies Record<string, CaseType>;

export type CaseTypeName = keyof typeof CASE_TYPES;

export function elementBytes(dtype: CaseTypeName): number {
  return npyItemBytes(CASE_TYPES[dtype].stored);
}

/** The real values of a buffer's bytes. */
export function valuesOf(dtype: CaseTypeName, bytes: Uint8Array): Float64Array {
  const { stored, format }: CaseType = CASE_TYPES[dtype];
  const values = npyValues({ dtype: stored, shape: [], bytes });
  return format && stored[0] === "u" ? values.map(format.decode) : values;
}

/** A buffer's bytes from an array that holds them, or floats to round to its type. Undefined for any other array. */
export function bytesOf(dtype: CaseTypeName, array: NpyArray): Uint8Array | undefined {
  const { stored, format }: CaseType = CASE_TYPES[dtype];
  if (array.dtype === stored) return array.bytes;
  if (!format || array.dtype[0] !== "f") return undefined;
  const bits = npyValues(array).map((value) => format.encode(value));
  return new Uint8Array(
    (format.width === 8
      ? new Uint8Array(bits)
      : format.width === 16
        ? new Uint16Array(bits)
        : new Uint32Array(bits)
    ).buffer,
  );
}
