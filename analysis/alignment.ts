/** How well the rows of a global tensor are aligned. */
import {
  ArrayAttr,
  type Attribute,
  byteWidth,
  DictionaryAttr,
  DYNAMIC,
  IntegerAttr,
  MemRefType,
  type Operation,
  StridedLayoutAttr,
  type Value,
} from "../ir/index.ts";
import { gcd } from "../numerics/integers.ts";

export const ALIGN_ATTRIBUTE = "tile.align";
const DEFAULT_ALIGNMENT = 16;

/** The `tile.align` on an argument of `func`, as it was written. */
export function alignmentPromise(func: Operation, argument: Value): Attribute | undefined {
  const position = func.regions[0]?.blocks[0]?.arguments.indexOf(argument) ?? -1;
  const all = func.attributes.arg_attrs;
  const attributes = ArrayAttr.is(all) ? all.elements[position] : undefined;
  return DictionaryAttr.is(attributes) ? attributes.entries[ALIGN_ATTRIBUTE] : undefined;
}

/** For each outer stride, and for a layout's offset, a number of elements that it is a multiple of. */
function provenMultiples({ shape, layout }: MemRefType): number[] {
  const known = (value: number): number => (value === DYNAMIC ? 1 : value);
  if (StridedLayoutAttr.is(layout)) return [...layout.strides.slice(0, -1), layout.offset].map(known);
  // Each row-major stride is a multiple of the innermost one.
  return shape.length < 2 ? [] : shape.slice(-1).map(known);
}

/** A number of bytes that the base and the outer strides of a memref in `func` are multiples of. */
export function memrefAlignment(func: Operation, memref: Value): number {
  const { type } = memref;
  if (!MemRefType.is(type)) throw new TypeError(`${type} is not a memref`);
  const bytes = byteWidth(type.element);
  const promise = alignmentPromise(func, memref);
  if (IntegerAttr.is(promise)) return Math.max(bytes, Number(promise.value));
  return provenMultiples(type).reduce(
    (alignment, elements) => gcd(alignment, elements * bytes),
    DEFAULT_ALIGNMENT,
  );
}
