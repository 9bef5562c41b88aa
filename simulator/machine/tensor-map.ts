/** Tiled and im2col tensor maps, in the 128 bytes that the hardware reads. */
import { SimulatorError } from "../diagnostics.ts";

export const TENSOR_MAP_BYTES = 128;

/** Element types and their sizes in global memory. */
export const TENSOR_MAP_TYPES = {
  u8: 1,
  u16: 2,
  u32: 4,
  s32: 4,
  u64: 8,
  s64: 8,
  f16: 2,
  f32: 4,
  f64: 8,
  bf16: 2,
  tf32: 4,
  b4x16: 0.5,
  b4x16_p64: 0.5,
  b6x16_p32: 0.75,
} as const;
/** Swizzles and their widths in bytes. */
export const TENSOR_MAP_SWIZZLES = {
  none: 16,
  "32B": 32,
  "64B": 64,
  "128B": 128,
  "128B_ATOM_32B": 128,
} as const;

/** The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`. Axes are innermost first. */
export interface TensorMapSpec {
  readonly address: number;
  readonly dtype: keyof typeof TENSOR_MAP_TYPES;
  readonly dims: readonly number[];
  /** For every axis but the innermost. */
  readonly strideBytes: readonly number[];
  /** For im2col, the channels of a pixel and the pixels of a column. */
  readonly box: readonly number[];
  readonly swizzle: keyof typeof TENSOR_MAP_SWIZZLES;
  readonly elementStrides?: readonly number[];
  readonly oobFill?: "zero" | "nan";
  /** The bounds of the filter's base, from the first and from the last pixel along W, H and D. */
  readonly im2col?: { readonly lowerCorner: readonly number[]; readonly upperCorner: readonly number[] };
}

export type DecodedTensorMap = TensorMapSpec & Required<Pick<TensorMapSpec, "elementStrides" | "oobFill">>;

type Dtype = TensorMapSpec["dtype"];

/** Each 16 elements are followed in shared memory by a gap that fills 16 bytes. */
export function isPadded(dtype: Dtype): boolean {
  return dtype === "b4x16_p64" || dtype === "b6x16_p32";
}

export function sharedElementBytes(dtype: Dtype): number {
  return isPadded(dtype) ? 1 : TENSOR_MAP_TYPES[dtype];
}

/** The first bit and the width of each field. Those of the axes follow each other. */
const FIELDS = {
  address: [0, 64],
  im2col: [64, 1],
  lastAxis: [68, 3],
  type: [71, 4],
  interleave: [75, 2],
  swizzle: [77, 2],
  nanFill: [79, 1],
  tf32: [80, 1],
  atomicity: [83, 2],
  strideLow: [96, 32],
  strideHigh: [224, 4],
  lastIndex: [256, 32],
  lastStep: [416, 3],
  lastInBox: [440, 8],
  // An im2col map has these in the place of the box's outer axes.
  lowerCorner: [448, 16],
  upperCorner: [464, 16],
  lastPixel: [480, 10],
} as const;
type FieldName = keyof typeof FIELDS;
type CornerName = "lowerCorner" | "upperCorner";

/** Those of one axis in an im2col corner or offset. */
export function cornerBits(rank: number): number {
  return Math.floor(16 / (rank - 2));
}

/** By their codes. Code 8 flushes subnormals, and is not modelled. */
const TYPE_CODES: readonly (Dtype | null)[] = [
  "u8",
  "u16",
  "u32",
  "s32",
  "u64",
  "s64",
  "f16",
  "f32",
  null,
  "f64",
  "bf16",
  "b4x16",
  "b4x16_p64",
  "b6x16_p32",
];
const SWIZZLE_CODES = ["none", "32B", "64B", "128B"] as const;
const STRIDE_UNIT = 16;

/** A view of a map's bytes. */
export class TensorMapBits {
  private readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array, offset: number = 0) {
    this.bytes = bytes.subarray(offset, offset + TENSOR_MAP_BYTES);
  }

  get(name: FieldName, axis: number = 0): number {
    const [first, width] = FIELDS[name];
    let value = 0;
    for (let bit = first + width * (axis + 1) - 1; bit >= first + width * axis; bit--)
      value = 2 * value + ((this.bytes[bit >> 3] >> (bit & 7)) & 1);
    return value;
  }

  set(name: FieldName, value: number, axis: number = 0): void {
    const [first, width] = FIELDS[name];
    for (let index = 0, bit = first + width * axis; index < width; index++, bit++) {
      const one = Math.floor(value / 2 ** index) & 1;
      this.bytes[bit >> 3] = (this.bytes[bit >> 3] & ~(1 << (bit & 7))) | (one << (bit & 7));
    }
  }

  setType(dtype: Dtype): void {
    this.set("type", TYPE_CODES.indexOf(dtype === "tf32" ? "f32" : dtype));
    this.set("tf32", Number(dtype === "tf32"));
  }

  /** The spatial axes share a corner's field, in signed parts. */
  corner(name: CornerName, rank: number): number[] {
    const width = cornerBits(rank);
    return Array.from(
      { length: rank - 2 },
      (_, axis) => (this.get(name) << (32 - width * (axis + 1))) >> (32 - width),
    );
  }

  setCorner(name: CornerName, corner: readonly number[]): void {
    const width = cornerBits(corner.length + 2);
    this.set(
      name,
      corner.reduce((field, value, axis) => field | ((value & (2 ** width - 1)) << (width * axis)), 0),
    );
  }

  /** Index 0 is the stride of the second axis. */
  setStride(bytes: number, index: number): void {
    this.set("strideLow", bytes / STRIDE_UNIT, index);
    this.set("strideHigh", bytes / STRIDE_UNIT / 2 ** 32, index);
  }
}

function allWithin(
  values: readonly number[],
  minimum: number,
  maximum: number,
  multiple: number = 1,
): boolean {
  return values.every((value) => value >= minimum && value <= maximum && value % multiple === 0);
}

function im2colObjection(
  { lowerCorner, upperCorner }: NonNullable<TensorMapSpec["im2col"]>,
  dims: readonly number[],
  box: readonly number[],
): string | undefined {
  const rank = dims.length;
  if (rank < 3) return `im2col needs a rank of 3 to 5, not ${rank}`;
  if (box.length !== 2 || lowerCorner.length !== rank - 2 || upperCorner.length !== rank - 2)
    return `im2col at rank ${rank} needs a box of [channels, pixels], and ${rank - 2} offsets in each corner`;
  const bound = 2 ** (cornerBits(rank) - 1);
  if (!allWithin([...lowerCorner, ...upperCorner], -bound, bound - 1))
    return `a corner is outside ${-bound} to ${bound - 1}`;
  if (lowerCorner.some((lower, axis) => lower >= dims[axis + 1] + upperCorner[axis]))
    return "the corners leave no pixel between them";
  return allWithin([box[1]], 1, 1024) ? undefined : `${box[1]} pixels to a column is outside 1 to 1024`;
}

/** Why the driver would refuse the map, if it would. */
function objection({
  address,
  dtype,
  dims,
  strideBytes,
  box,
  swizzle,
  elementStrides,
  oobFill,
  im2col,
}: TensorMapSpec): string | undefined {
  const rank = dims.length;
  if (!Object.hasOwn(TENSOR_MAP_TYPES, dtype)) return `the element type ${dtype} is not modelled`;
  if (!Object.hasOwn(TENSOR_MAP_SWIZZLES, swizzle)) return `the swizzle ${swizzle} is not modelled`;
  if (rank < 1 || rank > 5) return `the rank is ${rank}, not 1 to 5`;
  const problem = im2col && im2colObjection(im2col, dims, box);
  if (problem) return problem;
  if (
    (!im2col && box.length !== rank) ||
    strideBytes.length !== rank - 1 ||
    (elementStrides?.length ?? rank) !== rank
  ) {
    return `rank ${rank} needs ${rank} box extents and ${rank - 1} strides`;
  }
  if (!allWithin([address], 0, Number.MAX_SAFE_INTEGER, 16)) return "the address is not aligned to 16 bytes";
  if (!allWithin(dims, 1, 2 ** 32)) return `the extents [${dims.join(", ")}] are not all from 1 to 2^32`;
  if (!allWithin(strideBytes, 0, 2 ** 40 - 1, 16))
    return `the strides [${strideBytes.join(", ")}] are not all multiples of 16 below 2^40`;
  if (!allWithin(im2col ? [box[0]] : box, 1, 256))
    return `the box [${box.join(", ")}] has an extent outside 1 to 256`;
  if (!allWithin(elementStrides ?? [], 1, 8)) return "an element stride is outside 1 to 8";
  if (oobFill === "nan" && !dtype.includes("f")) return `${dtype} cannot be filled with NaN`;
  if (isPadded(dtype) && (box[0] !== 128 || dims[0] % 128 !== 0))
    return `${dtype} needs rows of 128 elements in the box, and of a multiple of that in the tensor`;
  if (dtype === "b4x16" && dims[0] % 2 !== 0) return `a row of ${dims[0]} elements ends inside a byte`;
  const rowBytes = box[0] * sharedElementBytes(dtype);
  if (rowBytes % 16 !== 0) return `a row of the box has ${rowBytes} bytes, which is no multiple of 16`;
  if (swizzle !== "none" && rowBytes > TENSOR_MAP_SWIZZLES[swizzle])
    return `a row of the box has ${rowBytes} bytes, more than the ${swizzle} swizzle spans`;
  return undefined;
}

/** The bytes to pass as a parameter or to put in global memory. Throws SimulatorError where the driver would refuse. */
export function encodeTensorMap(spec: TensorMapSpec): Uint8Array {
  const problem = objection(spec);
  if (problem) throw new SimulatorError("launch", `invalid tensor map: ${problem}`);
  const bytes = new Uint8Array(TENSOR_MAP_BYTES);
  const bits = new TensorMapBits(bytes);
  bits.set("address", spec.address);
  bits.set("lastAxis", spec.dims.length - 1);
  bits.setType(spec.dtype);
  bits.set("swizzle", SWIZZLE_CODES.indexOf(spec.swizzle === "128B_ATOM_32B" ? "128B" : spec.swizzle));
  bits.set("atomicity", Number(spec.swizzle === "128B_ATOM_32B"));
  bits.set("nanFill", Number(spec.oobFill === "nan"));
  for (const [axis, extent] of spec.dims.entries()) {
    bits.set("lastIndex", extent - 1, axis);
    if (axis === 0 || !spec.im2col) bits.set("lastInBox", spec.box[axis] - 1, axis);
    bits.set("lastStep", (spec.elementStrides?.[axis] ?? 1) - 1, axis);
    if (axis > 0) bits.setStride(spec.strideBytes[axis - 1], axis - 1);
  }
  if (spec.im2col) {
    bits.set("im2col", 1);
    bits.setCorner("lowerCorner", spec.im2col.lowerCorner);
    bits.setCorner("upperCorner", spec.im2col.upperCorner);
    bits.set("lastPixel", spec.box[1] - 1);
  }
  return bytes;
}

/** The map, or why the bytes are none that is modelled. */
export function decodeTensorMap(bytes: Uint8Array, offset: number): DecodedTensorMap | string {
  const bits = new TensorMapBits(bytes, offset);
  const dtype = TYPE_CODES[bits.get("type")];
  const swizzle = SWIZZLE_CODES[bits.get("swizzle")];
  const atomicity = swizzle === "128B" ? bits.get("atomicity") : 0;
  if (!dtype || bits.get("interleave") !== 0 || atomicity > 1)
    return "its element type, interleave or swizzle is not modelled";
  const axes = Array.from({ length: bits.get("lastAxis") + 1 }, (_, axis) => axis);
  const counts = (name: FieldName): number[] => axes.map((axis) => bits.get(name, axis) + 1);
  const tiled: DecodedTensorMap = {
    address: bits.get("address"),
    dtype: dtype === "f32" && bits.get("tf32") ? "tf32" : dtype,
    swizzle: atomicity ? "128B_ATOM_32B" : swizzle,
    oobFill: bits.get("nanFill") ? "nan" : "zero",
    dims: counts("lastIndex"),
    strideBytes: axes
      .slice(0, -1)
      .map((axis) => (bits.get("strideLow", axis) + bits.get("strideHigh", axis) * 2 ** 32) * STRIDE_UNIT),
    box: counts("lastInBox"),
    elementStrides: counts("lastStep"),
  };
  const corner = (name: CornerName): number[] => (axes.length < 3 ? [] : bits.corner(name, axes.length));
  const spec = bits.get("im2col")
    ? {
        ...tiled,
        box: [tiled.box[0], bits.get("lastPixel") + 1],
        im2col: { lowerCorner: corner("lowerCorner"), upperCorner: corner("upperCorner") },
      }
    : tiled;
  return objection(spec) ?? spec;
}
