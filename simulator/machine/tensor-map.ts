/** Tiled tensor maps. The hardware's 128 bytes are opaque, so these have a layout of the simulator's own. */
import { SimulatorError } from "../diagnostics.ts";

export const TENSOR_MAP_BYTES = 128;

/** Element types and their sizes. */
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
} as const;
/** Swizzles and their widths in bytes. */
export const TENSOR_MAP_SWIZZLES = {
  none: 16,
  "32B": 32,
  "64B": 64,
  "128B": 128,
  "128B_ATOM_32B": 128,
} as const;

/** The arguments of `cuTensorMapEncodeTiled`. Axes are innermost first. */
export interface TensorMapSpec {
  readonly address: number;
  readonly dtype: keyof typeof TENSOR_MAP_TYPES;
  readonly dims: readonly number[];
  /** For every axis but the innermost. */
  readonly strideBytes: readonly number[];
  readonly box: readonly number[];
  readonly swizzle: keyof typeof TENSOR_MAP_SWIZZLES;
  readonly elementStrides?: readonly number[];
  readonly oobFill?: "zero" | "nan";
}

const MAGIC = 0x70616d74;
const AT = {
  magic: 0,
  dtype: 4,
  swizzle: 5,
  rank: 6,
  oobFill: 7,
  address: 8,
  dims: 16,
  strides: 56,
  box: 88,
  steps: 98,
} as const;

function keysOf<Key extends string>(table: Readonly<Record<Key, number>>): Key[] {
  return Object.keys(table).filter((key): key is Key => key in table);
}

const TYPE_CODES = keysOf(TENSOR_MAP_TYPES);
const SWIZZLE_CODES = keysOf(TENSOR_MAP_SWIZZLES);

function allWithin(
  values: readonly number[],
  minimum: number,
  maximum: number,
  multiple: number = 1,
): boolean {
  return values.every((value) => value >= minimum && value <= maximum && value % multiple === 0);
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
}: TensorMapSpec): string | undefined {
  const rank = dims.length;
  if (!TYPE_CODES.includes(dtype)) return `the element type ${dtype} is not modelled`;
  if (!SWIZZLE_CODES.includes(swizzle)) return `the swizzle ${swizzle} is not modelled`;
  if (rank < 1 || rank > 5) return `the rank is ${rank}, not 1 to 5`;
  if (box.length !== rank || strideBytes.length !== rank - 1 || (elementStrides?.length ?? rank) !== rank) {
    return `rank ${rank} needs ${rank} box extents and ${rank - 1} strides`;
  }
  if (!allWithin([address], 0, Number.MAX_SAFE_INTEGER, 16)) return "the address is not aligned to 16 bytes";
  if (!allWithin(dims, 1, 2 ** 32)) return `the extents [${dims.join(", ")}] are not all from 1 to 2^32`;
  if (!allWithin(strideBytes, 0, 2 ** 40 - 1, 16))
    return `the strides [${strideBytes.join(", ")}] are not all multiples of 16 below 2^40`;
  if (!allWithin(box, 1, 256)) return `the box [${box.join(", ")}] has an extent outside 1 to 256`;
  if (!allWithin(elementStrides ?? [], 1, 8)) return "an element stride is outside 1 to 8";
  if (oobFill === "nan" && !dtype.includes("f")) return `${dtype} cannot be filled with NaN`;
  const rowBytes = box[0] * TENSOR_MAP_TYPES[dtype];
  if (rowBytes % 16 !== 0) return `a row of the box has ${rowBytes} bytes, which is no multiple of 16`;
  if (swizzle !== "none" && rowBytes > TENSOR_MAP_SWIZZLES[swizzle])
    return `a row of the box has ${rowBytes} bytes, more than the ${swizzle} swizzle spans`;
  return undefined;
}

/** The bytes to pass as a parameter or to put in global memory. Throws SimulatorError where the driver would refuse. */
export function encodeTensorMap(spec: TensorMapSpec): Uint8Array {
  const problem = objection(spec);
  if (problem) throw new SimulatorError("launch", `invalid tensor map: ${problem}`);
  const view = new DataView(new ArrayBuffer(TENSOR_MAP_BYTES));
  view.setUint32(AT.magic, MAGIC);
  view.setUint8(AT.dtype, TYPE_CODES.indexOf(spec.dtype));
  view.setUint8(AT.swizzle, SWIZZLE_CODES.indexOf(spec.swizzle));
  view.setUint8(AT.rank, spec.dims.length);
  view.setUint8(AT.oobFill, spec.oobFill === "nan" ? 1 : 0);
  view.setFloat64(AT.address, spec.address);
  for (const [axis, extent] of spec.dims.entries()) {
    view.setFloat64(AT.dims + 8 * axis, extent);
    if (axis > 0) view.setFloat64(AT.strides + 8 * (axis - 1), spec.strideBytes[axis - 1]);
    view.setUint16(AT.box + 2 * axis, spec.box[axis]);
    view.setUint8(AT.steps + axis, spec.elementStrides?.[axis] ?? 1);
  }
  return new Uint8Array(view.buffer);
}

/** Undefined if the bytes are no tensor map. */
export function decodeTensorMap(bytes: Uint8Array, offset: number): Required<TensorMapSpec> | undefined {
  const view = new DataView(bytes.buffer, bytes.byteOffset + offset, TENSOR_MAP_BYTES);
  if (view.getUint32(AT.magic) !== MAGIC) return undefined;
  const axes = [0, 1, 2, 3, 4].slice(0, view.getUint8(AT.rank));
  const spec: Required<TensorMapSpec> = {
    address: view.getFloat64(AT.address),
    dtype: TYPE_CODES[view.getUint8(AT.dtype)],
    swizzle: SWIZZLE_CODES[view.getUint8(AT.swizzle)],
    oobFill: view.getUint8(AT.oobFill) ? "nan" : "zero",
    dims: axes.map((axis) => view.getFloat64(AT.dims + 8 * axis)),
    strideBytes: axes.slice(1).map((axis) => view.getFloat64(AT.strides + 8 * (axis - 1))),
    box: axes.map((axis) => view.getUint16(AT.box + 2 * axis)),
    elementStrides: axes.map((axis) => view.getUint8(AT.steps + axis)),
  };
  return objection(spec) ? undefined : spec;
}
