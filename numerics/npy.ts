/** NumPy's .npy files, for arrays of plain numbers. */
import { f16 } from "./float-formats.ts";

const DTYPES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"] as const;

/** NumPy's kind letter and size in bytes. */
export type NpyDtype = (typeof DTYPES)[number];

export interface NpyArray {
  readonly dtype: NpyDtype;
  readonly shape: readonly number[];
  /** Little-endian and in C order, whatever the file used. */
  readonly bytes: Uint8Array;
}

/** A file that is read in parts, since with its header it may be longer than the longest array of bytes. */
export interface FileParts {
  readonly length: number;
  /** Gives new bytes, which the caller may keep. */
  read(start: number, end: number): Uint8Array;
}

/** The file is not an array that we read. The message gives the cause, without the file's name. */
export class NpyError extends Error {}

const MAGIC = "\x93NUMPY";
const MAX_RANK = 64;
const MAX_HEADER_BYTES = 1 << 16;
const MAX_DATA_BYTES = 2 ** 32;

export function npyItemBytes(dtype: NpyDtype): number {
  return Number(dtype[1]);
}

function readHeader(parts: FileParts): { header: string; dataOffset: number } {
  const file = Buffer.from(parts.read(0, Math.min(parts.length, 12 + MAX_HEADER_BYTES)));
  if (file.toString("latin1", 0, 2) === "PK") {
    throw new NpyError("this is an .npz archive; save one array with numpy.save");
  }
  if (file.length < 12 || file.toString("latin1", 0, 6) !== MAGIC) {
    throw new NpyError("not a .npy file: it does not start with NumPy's magic string and a header");
  }
  const major = file[6];
  if (major < 1 || major > 3) throw new NpyError(`unknown .npy format version ${major}.${file[7]}`);
  const [start, length] = major === 1 ? [10, file.readUInt16LE(8)] : [12, file.readUInt32LE(8)];
  if (start + length > parts.length) throw new NpyError("the file ends inside its header");
  if (length > MAX_HEADER_BYTES) {
    throw new NpyError(`the header has ${length} bytes; the limit is ${MAX_HEADER_BYTES}`);
  }
  return { header: file.toString("latin1", start, start + length), dataOffset: start + length };
}

function headerField(header: string, key: string, value: RegExp): string {
  const match = new RegExp(`['"]${key}['"]\\s*:\\s*${value.source}`).exec(header);
  if (!match) throw new NpyError(`the header has no valid '${key}' entry`);
  return match[1];
}

function parseDtype(header: string): { dtype: NpyDtype; bigEndian: boolean } {
  if (/['"]descr['"]\s*:\s*\[/.test(header)) throw new NpyError("structured dtypes are not supported");
  const descr = headerField(header, "descr", /['"]([^'"]*)['"]/);
  const dtype = DTYPES.find((known) => known === descr.replace(/^[<>|=]/, ""));
  if (!dtype) {
    const remedy = descr.includes("V")
      ? "convert it to float32, or view its bits as an unsigned integer"
      : "use a bool, integer or float dtype of at most 64 bits";
    throw new NpyError(`dtype ${JSON.stringify(descr)} is not supported; ${remedy}`);
  }
  return { dtype, bigEndian: descr.startsWith(">") };
}

function parseShape(header: string): number[] {
  const parts = headerField(header, "shape", /\(([^)]*)\)/)
    .split(",")
    .map((part) => part.trim());
  if (parts.at(-1) === "") parts.pop();
  if (parts.length > MAX_RANK)
    throw new NpyError(`the array has ${parts.length} axes; the limit is ${MAX_RANK}`);
  return parts.map((part) => {
    if (!/^\d{1,15}L?$/.test(part))
      throw new NpyError(`${JSON.stringify(part)} in the shape is not an extent`);
    return Number.parseInt(part, 10);
  });
}

function fortranToC(source: Uint8Array, shape: readonly number[], itemBytes: number): Uint8Array {
  const result = new Uint8Array(source.length);
  const strides = shape.map((_, axis) => shape.slice(0, axis).reduce((a, b) => a * b, itemBytes));
  const index = shape.map(() => 0);
  for (let to = 0, from = 0; to < result.length; to += itemBytes) {
    for (let byte = 0; byte < itemBytes; byte++) result[to + byte] = source[from + byte];
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

/** Reads any version of the format, in either byte order and either axis order. Throws NpyError. */
export function parseNpy(contents: Uint8Array | FileParts): NpyArray {
  const file: FileParts =
    "read" in contents
      ? contents
      : { length: contents.length, read: (start, end) => new Uint8Array(contents.subarray(start, end)) };
  const { header, dataOffset } = readHeader(file);
  const { dtype, bigEndian } = parseDtype(header);
  const fortran = headerField(header, "fortran_order", /(True|False)/) === "True";
  const shape = parseShape(header);
  const itemBytes = npyItemBytes(dtype);
  const size = shape.includes(0) ? 0 : shape.reduce((a, b) => a * b, itemBytes);
  const held = file.length - dataOffset;
  if (held < size) {
    throw new NpyError(
      `the file is cut short: shape (${shape.join(", ")}) needs ${size} bytes of data, and it has ${held}`,
    );
  }
  if (size > MAX_DATA_BYTES)
    throw new NpyError(`the array has ${size} bytes; the limit is ${MAX_DATA_BYTES}`);
  const bytes = file.read(dataOffset, dataOffset + size);
  if (bigEndian && itemBytes > 1) {
    const view = Buffer.from(bytes.buffer);
    if (itemBytes === 2) view.swap16();
    else if (itemBytes === 4) view.swap32();
    else view.swap64();
  }
  return { dtype, shape, bytes: fortran ? fortranToC(bytes, shape, itemBytes) : bytes };
}

/** The contents of a version 1.0 file. */
export function formatNpy({ dtype, shape, bytes }: NpyArray): Uint8Array {
  const order = npyItemBytes(dtype) === 1 ? "|" : "<";
  const extents = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  const dictionary = `{'descr': '${order}${dtype}', 'fortran_order': False, 'shape': (${extents}), }`;
  const header = `${dictionary.padEnd(Math.ceil((dictionary.length + 11) / 64) * 64 - 11)}\n`;
  const prefix = Buffer.from(`${MAGIC}\x01\x00\x00\x00${header}`, "latin1");
  prefix.writeUInt16LE(header.length, 8);
  return Buffer.concat([prefix, bytes]);
}

const READERS: Record<NpyDtype, (view: DataView, at: number) => number> = {
  b1: (view, at) => (view.getUint8(at) ? 1 : 0),
  i1: (view, at) => view.getInt8(at),
  u1: (view, at) => view.getUint8(at),
  i2: (view, at) => view.getInt16(at, true),
  u2: (view, at) => view.getUint16(at, true),
  i4: (view, at) => view.getInt32(at, true),
  u4: (view, at) => view.getUint32(at, true),
  i8: (view, at) => Number(view.getBigInt64(at, true)),
  u8: (view, at) => Number(view.getBigUint64(at, true)),
  f2: (view, at) => f16.decode(view.getUint16(at, true)),
  f4: (view, at) => view.getFloat32(at, true),
  f8: (view, at) => view.getFloat64(at, true),
};

/** Reads the element at a flat index in C order. Exact, except for 64-bit integers beyond 2 ** 53. */
export function npyReader({ dtype, bytes }: NpyArray): (index: number) => number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const [itemBytes, read] = [npyItemBytes(dtype), READERS[dtype]];
  return (index) => read(view, index * itemBytes);
}

export function npyValues(array: NpyArray): Float64Array {
  const read = npyReader(array);
  const values = new Float64Array(array.bytes.length / npyItemBytes(array.dtype));
  for (let i = 0; i < values.length; i++) values[i] = read(i);
  return values;
}
