/** Tensors to and from NumPy's files. */
import { countElements } from "../numerics/elements.ts";
import {
  type ElementName,
  elementBits,
  elementBytes,
  type FileParts,
  formatNpy,
  isIntegerElement,
  type NpyArray,
  type NpyDtype,
  NpyError,
  npyItemBytes,
  npyReader,
  parseNpy,
  rowMajorStrides,
} from "../numerics/index.ts";
import { HostTensor } from "./tensor.ts";

/** NumPy has no bf16 or fp8; those are saved as float32. */
const nativeTypes: Partial<Record<ElementName, NpyDtype>> = {
  i1: "b1",
  i8: "i1",
  i16: "i2",
  i32: "i4",
  i64: "i8",
  index: "i8",
  f16: "f2",
  f32: "f4",
  f64: "f8",
};

function hasSameBits({ dtype }: NpyArray, type: ElementName): boolean {
  if (dtype === nativeTypes[type]) return true;
  // Unsigned arrays carry the bits of signless integers, and of the floats that NumPy lacks.
  const carriesBits = isIntegerElement(type) ? type !== "i1" : nativeTypes[type] === undefined;
  return carriesBits && dtype.startsWith("u") && npyItemBytes(dtype) === elementBytes(type);
}

/** Floats are rounded to `type`. Throws NpyError, also for a value that an integer type cannot hold. */
export function tensorFromNpy(contents: Uint8Array | FileParts, type: ElementName): HostTensor {
  const array = parseNpy(contents);
  const { shape } = array;
  if (hasSameBits(array, type)) {
    return new HostTensor(type, { shape, strides: rowMajorStrides(shape), offset: 0 }, array.bytes);
  }
  const read = npyReader(array);
  if (!isIntegerElement(type)) return HostTensor.from(type, shape, read);
  const half = 2 ** (elementBits(type) - 1);
  return HostTensor.from(type, shape, (i) => {
    const value = read(i);
    if (Number.isInteger(value) && value >= -half && value < 2 * half) return value;
    throw new NpyError(`element ${i} is ${value}, which ${type} cannot hold`);
  });
}

export function tensorToNpy(tensor: HostTensor): Uint8Array {
  const { shape } = tensor;
  const dtype = nativeTypes[tensor.type];
  const isWhole =
    tensor.storage.length === countElements(shape) * elementBytes(tensor.type) &&
    rowMajorStrides(shape).every((stride, axis) => stride === tensor.strides[axis]);
  const dense =
    dtype && isWhole ? tensor : HostTensor.from(dtype ? tensor.type : "f32", shape, tensor.reader());
  return formatNpy({ dtype: dtype ?? "f4", shape, bytes: dense.storage });
}
