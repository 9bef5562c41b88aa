/** Tensors to and from NumPy's files. */
import {
  type ElementName,
  elementBits,
  elementBytes,
  formatNpy,
  isIntegerElement,
  type NpyArray,
  type NpyDtype,
  NpyError,
  npyItemBytes,
  npyValues,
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
export function tensorFromNpy(contents: Uint8Array, type: ElementName): HostTensor {
  const array = parseNpy(contents);
  const { shape } = array;
  if (hasSameBits(array, type)) {
    return new HostTensor(type, { shape, strides: rowMajorStrides(shape), offset: 0 }, array.bytes);
  }
  const values = npyValues(array);
  if (isIntegerElement(type)) {
    const half = 2 ** (elementBits(type) - 1);
    const wrong = values.findIndex((value) => !Number.isInteger(value) || value < -half || value >= 2 * half);
    if (wrong >= 0) throw new NpyError(`element ${wrong} is ${values[wrong]}, which ${type} cannot hold`);
  }
  return HostTensor.from(type, shape, values);
}

export function tensorToNpy(tensor: HostTensor): Uint8Array {
  const { shape } = tensor;
  const dtype = nativeTypes[tensor.type];
  const dense = HostTensor.from(dtype ? tensor.type : "f32", shape, tensor.reader());
  return formatNpy({ dtype: dtype ?? "f4", shape, bytes: dense.storage });
}
