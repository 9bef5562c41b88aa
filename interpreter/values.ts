/** What SSA values hold while a program is interpreted. */

import { FloatType, IntegerType, integerType, type Type } from "../ir/index.ts";
import type { ScalarName } from "../numerics/index.ts";
import {
  countElements,
  type ElementName,
  elementCodec,
  isIntegerElement,
  isScalarName,
  rowMajorStrides,
  type Scalar,
} from "../numerics/index.ts";

/** Thrown by a rule when the program does something undefined. It becomes an error at the op. */
export class Fault extends Error {}

export function elementName(element: Type): ScalarName {
  const { text } = IntegerType.is(element) ? integerType(element.width) : element;
  if (isScalarName(text)) return text;
  throw new Fault(`has elements of type ${element}, which the interpreter does not model`);
}

/** A Float64Array of floats, or a BigInt64Array of integers. */
export interface Elements extends Iterable<Scalar> {
  readonly length: number;
  [position: number]: Scalar;
  fill(value: Scalar): this;
  slice(start: number, end: number): Elements;
}

/** In one tensor, buffer or copy. Each takes 8 bytes. */
const MAX_ELEMENTS = 2 ** 28;

export function zeros(integers: boolean, count: number): Elements {
  if (count > MAX_ELEMENTS)
    throw new Fault(`needs ${count} elements at once, above the interpreter's limit of ${MAX_ELEMENTS}`);
  return integers ? new BigInt64Array(count) : new Float64Array(count);
}

/** A tensor in registers, in row-major order. Never changed once it is an op's result. */
export class Tile {
  constructor(
    readonly shape: readonly number[],
    readonly elements: Elements,
  ) {}

  static zeros(type: { readonly shape: readonly number[]; readonly element: Type }): Tile {
    return new Tile(type.shape, zeros(!FloatType.is(type.element), countElements(type.shape)));
  }

  static generate(
    type: { readonly shape: readonly number[]; readonly element: Type },
    element: (i: number) => Scalar,
  ): Tile {
    const tile = Tile.zeros(type);
    const { elements } = tile;
    for (let i = 0; i < elements.length; i++) elements[i] = element(i);
    return tile;
  }
}

/** A caller's tensor. Strides and the offset count elements. */
export interface TensorInMemory {
  readonly type: ElementName;
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly offset: number;
  readonly storage: Uint8Array;
}

/** A mutable array in any memory. A run is `count` elements, `stride` apart from position `first` on. */
export abstract class Memory {
  freed = false;

  constructor(
    readonly type: ScalarName,
    readonly shape: readonly number[],
    readonly strides: readonly number[],
  ) {}

  abstract readRun(first: number, stride: number, count: number, into: Elements, at: number): void;
  abstract writeRun(first: number, stride: number, count: number, from: Elements, at: number): void;
}

export class CallerMemory extends Memory {
  readonly #view: DataView;

  constructor({ type, shape, strides, offset, storage }: TensorInMemory) {
    super(type, shape, strides);
    const start = Math.min(offset * elementCodec(type).bytes, storage.length);
    this.#view = new DataView(storage.buffer, storage.byteOffset + start, storage.length - start);
  }

  readRun(first: number, stride: number, count: number, into: Elements, at: number): void {
    const { read, bytes } = elementCodec(this.type);
    for (let i = 0; i < count; i++) into[at + i] = read(this.#view, (first + i * stride) * bytes);
  }

  writeRun(first: number, stride: number, count: number, from: Elements, at: number): void {
    const { write, bytes } = elementCodec(this.type);
    for (let i = 0; i < count; i++) write(this.#view, (first + i * stride) * bytes, from[at + i]);
  }
}

const UNDEFINED_INTEGER = 0x5a5a5a5a5a5a5a5an;

/** Row-major, and kept as plain values. */
export class ArrayMemory extends Memory {
  constructor(
    type: ScalarName,
    shape: readonly number[],
    private readonly elements: Elements,
  ) {
    super(type, shape, rowMajorStrides(shape));
  }

  /** Undefined contents are NaN or a conspicuous integer, so that reading them shows in the result. */
  static allocate(type: ScalarName, shape: readonly number[]): ArrayMemory {
    const integers = isIntegerElement(type);
    const poison = integers ? elementCodec(type).fit(UNDEFINED_INTEGER) : Number.NaN;
    return new ArrayMemory(type, shape, zeros(integers, countElements(shape)).fill(poison));
  }

  readRun(first: number, stride: number, count: number, into: Elements, at: number): void {
    const { elements } = this;
    for (let i = 0; i < count; i++) into[at + i] = elements[first + i * stride];
  }

  writeRun(first: number, stride: number, count: number, from: Elements, at: number): void {
    const { elements } = this;
    for (let i = 0; i < count; i++) elements[first + i * stride] = from[at + i];
  }
}

/** A plugin's types may hold any object. */
export type RuntimeValue = Scalar | object;
