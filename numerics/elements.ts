/** The element types of tensors in memory, under their names in the IR, and how to read and write them. */
import { type FloatName, floatFormats } from "./float-formats.ts";

const integerWidths = { i1: 1, i4: 4, i8: 8, i16: 16, i32: 32, i64: 64, index: 64 } as const;
const floatNames = {
  f16: "f16",
  bf16: "bf16",
  f32: "f32",
  f64: "f64",
  f8E4M3FN: "e4m3",
  f8E5M2: "e5m2",
  f8E8M0FNU: "e8m0",
  f4E2M1FN: "e2m1",
} as const satisfies Record<string, FloatName>;

/** Also the 4-bit types, which only registers hold one by one. Memory holds their bytes. */
export type ScalarName = keyof typeof integerWidths | keyof typeof floatNames;
export const scalarNames: readonly string[] = Object.keys({ ...integerWidths, ...floatNames });
export type IntegerElement = Exclude<keyof typeof integerWidths, "i4">;
export type FloatElement = Exclude<keyof typeof floatNames, "f4E2M1FN">;
export type ElementName = IntegerElement | FloatElement;

/** Floats are numbers. Integers are bigints: signed, except that an i1 is 0 or 1. */
export type Scalar = number | bigint;

export function isIntegerElement(name: string): name is keyof typeof integerWidths {
  return Object.hasOwn(integerWidths, name);
}

export function isScalarName(name: string): name is ScalarName {
  return isIntegerElement(name) || Object.hasOwn(floatNames, name);
}

export function isElementName(name: string): name is ElementName {
  return isScalarName(name) && elementBits(name) !== 4;
}

/** The number format of a float type of the IR, if there is one here. */
export function formatOfType(name: string): FloatName | undefined {
  if (name === "tf32") return name;
  return isScalarName(name) && !isIntegerElement(name) ? floatNames[name] : undefined;
}

export function elementFloatName(name: FloatElement): FloatName {
  return floatNames[name];
}

export function elementBits(name: ScalarName): number {
  if (isIntegerElement(name)) return integerWidths[name];
  const format = floatNames[name];
  return format === "f64" ? 64 : floatFormats[format].width;
}

/** An i1 takes a whole byte. */
export function elementBytes(name: ScalarName): number {
  return Math.ceil(elementBits(name) / 8);
}

export interface ElementCodec {
  readonly bytes: number;
  read(view: DataView, at: number): Scalar;
  write(view: DataView, at: number, value: Scalar): void;
  /** The value that writing and reading back would give: integers wrap and floats round. */
  fit(value: Scalar): Scalar;
}

function integerCodec(name: keyof typeof integerWidths): ElementCodec {
  const bits = integerWidths[name];
  const fit = (value: Scalar): bigint =>
    bits === 1 ? BigInt(value) & 1n : BigInt.asIntN(bits, BigInt(value));
  const narrow = (
    read: (view: DataView, at: number) => number,
    write: (view: DataView, at: number, value: number) => void,
  ): ElementCodec => ({
    bytes: elementBytes(name),
    read: (view, at) => BigInt(read(view, at)),
    write: (view, at, value) => write(view, at, Number(fit(value))),
    fit,
  });
  switch (bits) {
    case 1:
      return narrow(
        (view, at) => view.getUint8(at) & 1,
        (view, at, value) => view.setUint8(at, value),
      );
    case 4:
      return narrow(
        (view, at) => (view.getInt8(at) << 28) >> 28,
        (view, at, value) => view.setUint8(at, value & 15),
      );
    case 8:
      return narrow(
        (view, at) => view.getInt8(at),
        (view, at, value) => view.setInt8(at, value),
      );
    case 16:
      return narrow(
        (view, at) => view.getInt16(at, true),
        (view, at, value) => view.setInt16(at, value, true),
      );
    case 32:
      return narrow(
        (view, at) => view.getInt32(at, true),
        (view, at, value) => view.setInt32(at, value, true),
      );
    case 64:
      return {
        bytes: 8,
        read: (view, at) => view.getBigInt64(at, true),
        write: (view, at, value) => view.setBigInt64(at, BigInt(value), true),
        fit,
      };
  }
}

function floatCodec(name: FloatName): ElementCodec {
  if (name === "f64") {
    return {
      bytes: 8,
      read: (view, at) => view.getFloat64(at, true),
      write: (view, at, value) => view.setFloat64(at, Number(value), true),
      fit: Number,
    };
  }
  const { width, encode, decode, round } = floatFormats[name];
  const fit = (value: Scalar): number => round(Number(value));
  if (width === 32) {
    return {
      bytes: 4,
      read: (view, at) => view.getFloat32(at, true),
      write: (view, at, value) => view.setFloat32(at, Number(value), true),
      fit,
    };
  }
  if (width === 16) {
    return {
      bytes: 2,
      read: (view, at) => decode(view.getUint16(at, true)),
      write: (view, at, value) => view.setUint16(at, encode(Number(value)), true),
      fit,
    };
  }
  return {
    bytes: 1,
    read: (view, at) => decode(view.getUint8(at)),
    write: (view, at, value) => view.setUint8(at, encode(Number(value))),
    fit,
  };
}

const codecs = new Map<ScalarName, ElementCodec>();

export function elementCodec(name: ScalarName): ElementCodec {
  let codec = codecs.get(name);
  if (!codec) {
    codec = isIntegerElement(name) ? integerCodec(name) : floatCodec(floatNames[name]);
    codecs.set(name, codec);
  }
  return codec;
}

/** The strides, in elements, of a dense array whose last axis is contiguous. */
export function rowMajorStrides(shape: readonly number[]): number[] {
  const strides = shape.map(() => 1);
  for (let axis = shape.length - 2; axis >= 0; axis--) strides[axis] = strides[axis + 1] * shape[axis + 1];
  return strides;
}

export function countElements(shape: readonly number[]): number {
  return shape.reduce((count, extent) => count * extent, 1);
}

/** The position of each element of a strided array, in row-major order of its indices. */
export function stridedPositions(
  shape: readonly number[],
  strides: readonly number[],
  first = 0,
): Float64Array {
  const positions = new Float64Array(countElements(shape));
  if (positions.length === 0) return positions;
  positions[0] = first;
  let filled = 1;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    const total = filled * shape[axis];
    const stride = strides[axis];
    for (let i = filled; i < total; i++) positions[i] = positions[i - filled] + stride;
    filled = total;
  }
  return positions;
}

/** The indices of the element at a row-major position. */
export function unflatten(position: number, shape: readonly number[]): number[] {
  return rowMajorStrides(shape).map((stride, axis) => Math.floor(position / stride) % shape[axis]);
}
