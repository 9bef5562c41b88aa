/** The launch format: a JSON description of one launch, its buffers and the results to expect. */

import { floatToBits, NpyError, parseNpy } from "../../numerics/index.ts";
import type { FileParts } from "../../numerics/npy.ts";
import type { LaunchOptions } from "../launch.ts";
import { LIMITS } from "../limits.ts";
import { TENSOR_MAP_SWIZZLES, type TensorMapSpec } from "../machine/tensor-map.ts";
import { bytesOf, CASE_TYPES, type CaseType, type CaseTypeName, elementBytes } from "./dtypes.ts";
import { CaseError, Field } from "./json-fields.ts";

export interface CaseBuffer {
  readonly dtype: CaseTypeName;
  readonly shape: readonly number[];
  readonly bytes: number;
  readonly input?: Uint8Array;
  readonly expected?: Uint8Array;
  readonly rtol: number;
  readonly atol: number;
}

export type CaseParameter =
  | { readonly bytes: Uint8Array }
  | { readonly struct: readonly CaseParameter[] }
  | { readonly buffer: string; readonly offset: number; readonly tensorMap?: Omit<TensorMapSpec, "address"> };

export interface LaunchCase
  extends Pick<
    LaunchOptions,
    "grid" | "block" | "cluster" | "dynamicSharedBytes" | "cooperative" | "multiprocessors"
  > {
  /** May be left out if the PTX has only one. */
  readonly kernel?: string;
  readonly buffers: ReadonlyMap<string, CaseBuffer>;
  readonly params: readonly CaseParameter[];
}

const MAP_TYPES: Readonly<Record<string, TensorMapSpec["dtype"]>> = {
  ...Object.fromEntries(Object.entries(CASE_TYPES).map(([name, { inTensorMap }]) => [name, inTensorMap])),
  "16u4_align8b": "b4x16",
  "16u4_align16b": "b4x16_p64",
  "16u6_align16b": "b6x16_p32",
};

type ReadFile = (name: string) => Uint8Array | FileParts;

function readArray(
  field: Field,
  dtype: CaseTypeName,
  shape: readonly number[],
  readFile: ReadFile,
): Uint8Array {
  const name = field.string();
  try {
    const array = parseNpy(readFile(name));
    const count = (extents: readonly number[]): number => extents.reduce((a, b) => a * b, 1);
    const isFlat = (array.shape.length === 1 || shape.length === 1) && count(array.shape) === count(shape);
    if (!isFlat && array.shape.join() !== shape.join())
      field.fail(
        `names '${name}', which has the shape [${array.shape.join(", ")}], not [${shape.join(", ")}]`,
      );
    return (
      bytesOf(dtype, array) ??
      field.fail(
        `names '${name}', which holds ${array.dtype}; ${dtype} is stored as ${CASE_TYPES[dtype].stored}`,
      )
    );
  } catch (error) {
    throw error instanceof NpyError ? new CaseError(`${name}: ${error.message}`) : error;
  }
}

function parseBuffer(field: Field, readFile: ReadFile): CaseBuffer {
  field.members(["dtype", "shape", "input", "expect", "rtol", "atol"]);
  const dtype = field.get("dtype").keyOf(CASE_TYPES);
  const shape = field.get("shape").counts();
  const bytes = shape.reduce((a, b) => a * b, elementBytes(dtype));
  if (!(bytes <= LIMITS.allocationBytes))
    field.fail(`has ${bytes} bytes; the limit is ${LIMITS.allocationBytes}`);
  const [input, expected] = [field.optional("input"), field.optional("expect")].map(
    (file) => file && readArray(file, dtype, shape, readFile),
  );
  return {
    dtype,
    shape,
    bytes,
    input,
    expected,
    rtol: field.optional("rtol")?.number() ?? 0,
    atol: field.optional("atol")?.number() ?? 0,
  };
}

export function littleEndian(value: bigint, bytes: number): Uint8Array {
  return Uint8Array.from({ length: bytes }, (_, index) =>
    Number(BigInt.asUintN(8, value >> BigInt(8 * index))),
  );
}

function parseScalar(field: Field, dtype: CaseTypeName): Uint8Array {
  const { format }: CaseType = CASE_TYPES[dtype];
  const bytes = elementBytes(dtype);
  if (format) return littleEndian(BigInt(format.encode(field.number())), bytes);
  if (dtype === "f64") return littleEndian(floatToBits(dtype, field.number()), bytes);
  const values = 1n << BigInt(8 * bytes);
  return littleEndian(field.bigInteger(-values / 2n, values - 1n), bytes);
}

function parseParameter(field: Field, buffers: ReadonlyMap<string, CaseBuffer>): CaseParameter {
  const pointer = (holder: Field): { buffer: string; offset: number } => ({
    buffer: holder.get("buffer").keyOf(Object.fromEntries(buffers)),
    offset: holder.optional("offset")?.integer() ?? 0,
  });
  if (field.optional("buffer")) {
    field.members(["buffer", "offset"]);
    return pointer(field);
  }
  const members = field.members(["buffer", "null", "tensorMap", "struct", ...Object.keys(CASE_TYPES)]);
  if (members.length !== 1) field.fail('must have one member, such as {"buffer": "a"} or {"i32": 1}');
  const [[kind, value]] = members;
  if (kind === "null") return { bytes: new Uint8Array(8) };
  if (kind === "struct") return { struct: value.items().map((member) => parseParameter(member, buffers)) };
  if (kind !== "tensorMap") return { bytes: parseScalar(value, new Field(kind, "").keyOf(CASE_TYPES)) };
  value.members([
    "buffer",
    "offset",
    "dtype",
    "dims",
    "strideBytes",
    "box",
    "swizzle",
    "elementStrides",
    "oobFill",
    "im2col",
  ]);
  const im2col = value.optional("im2col");
  im2col?.members(["lowerCorner", "upperCorner"]);
  const corner = (holder: Field, name: string): number[] =>
    holder
      .get(name)
      .items()
      .map((item) => item.integer(-(2 ** 15), 2 ** 15 - 1));
  const tensorMap = {
    dtype: MAP_TYPES[value.get("dtype").keyOf(MAP_TYPES)],
    dims: value.get("dims").counts(),
    strideBytes: value.get("strideBytes").counts(),
    box: value.get("box").counts(),
    swizzle: value.optional("swizzle")?.keyOf(TENSOR_MAP_SWIZZLES) ?? "none",
    elementStrides: value.optional("elementStrides")?.counts(),
    oobFill: value.optional("oobFill")?.keyOf({ zero: true, nan: true }),
    im2col: im2col && {
      lowerCorner: corner(im2col, "lowerCorner"),
      upperCorner: corner(im2col, "upperCorner"),
    },
  };
  return { ...pointer(value), tensorMap };
}

/** `readFile` gives the contents of a file that the description names. Throws CaseError. */
export function parseLaunchCase(text: string, file: string, readFile: ReadFile): LaunchCase {
  let json: unknown;
  try {
    // Quoting long integers keeps their last digits.
    json = JSON.parse(text.replace(/("[iu]64"\s*:\s*)(-?\d{16,})(?=\s*\})/g, '$1"$2"'));
  } catch (error) {
    throw new CaseError(`${file} is not valid JSON: ${error instanceof Error ? error.message : error}`);
  }
  const root = new Field(json, file);
  const buffers = new Map(
    (root.optional("buffers")?.members() ?? []).map(([name, field]) => [name, parseBuffer(field, readFile)]),
  );
  return {
    kernel: root.optional("kernel")?.string(),
    grid: root.get("grid").counts(),
    block: root.get("block").counts(),
    cluster: root.optional("cluster")?.counts(),
    dynamicSharedBytes: root.optional("dynamicSharedBytes")?.integer(),
    cooperative: root.optional("cooperative")?.boolean(),
    multiprocessors: root.optional("multiprocessors")?.integer(1),
    buffers,
    params: (root.optional("params")?.items() ?? []).map((field) => parseParameter(field, buffers)),
  };
}
