/** The builtin types. */
import { type FloatName, floatWidth } from "./floats.ts";
import { type Attribute, anyOf, type Type, type TypeOf, typeFamily } from "./interned.ts";
import { DYNAMIC, extentText, StridedLayoutAttr } from "./strided-layout.ts";

export type Signedness = "signless" | "signed" | "unsigned";
const INTEGER_PREFIX = { signless: "i", signed: "si", unsigned: "ui" } as const;

export const IntegerType = typeFamily<{ width: number; signedness: Signedness }>(
  "integer",
  "an integer",
  ({ width, signedness }) => `${INTEGER_PREFIX[signedness]}${width}`,
);
export type IntegerType = TypeOf<typeof IntegerType>;

export const IndexType = typeFamily<{ isIndex: true }>("index", "index", () => "index");
export type IndexType = TypeOf<typeof IndexType>;

export const FloatType = typeFamily<{ name: FloatName; width: number }>(
  "float",
  "a float",
  ({ name }) => name,
);
export type FloatType = TypeOf<typeof FloatType>;

export const NoneType = typeFamily<{ isNone: true }>("none", "none", () => "none");

/** `128x?x`, as it stands before an element type. */
export function shapeText(shape: readonly number[]): string {
  let text = "";
  for (const extent of shape) text += `${extentText(extent)}x`;
  return text;
}

function suffix(attribute: Attribute | undefined): string {
  return attribute ? `, ${attribute.text.replace(/^(-?\d+) : i64$/, "$1")}` : "";
}

export interface Shaped {
  shape: readonly number[];
  element: Type;
}

export const TensorType = typeFamily<Shaped & { encoding?: Attribute }>(
  "tensor",
  "a tensor",
  ({ shape, element, encoding }) =>
    `tensor<${shapeText(shape)}${element.text}${encoding ? `, ${encoding}` : ""}>`,
);
export type TensorType = TypeOf<typeof TensorType>;

export const MemRefType = typeFamily<Shaped & { layout?: Attribute; memorySpace?: Attribute }>(
  "memref",
  "a memref",
  ({ shape, element, layout, memorySpace }) =>
    `memref<${shapeText(shape)}${element.text}${suffix(layout)}${suffix(memorySpace)}>`,
);
export type MemRefType = TypeOf<typeof MemRefType>;

/** `scalable` lists the axes written in brackets. */
export const VectorType = typeFamily<Shaped & { scalable?: readonly number[] }>(
  "vector",
  "a vector",
  ({ shape, element, scalable }) => {
    const extents = shape.map((extent, axis) => (scalable?.includes(axis) ? `[${extent}]x` : `${extent}x`));
    return `vector<${extents.join("")}${element.text}>`;
  },
);
export type VectorType = TypeOf<typeof VectorType>;

export const UnrankedTensorType = typeFamily<{ element: Type }>(
  "unranked_tensor",
  "an unranked tensor",
  ({ element }) => `tensor<*x${element}>`,
);

export const UnrankedMemRefType = typeFamily<{ element: Type; memorySpace?: Attribute }>(
  "unranked_memref",
  "an unranked memref",
  ({ element, memorySpace }) => `memref<*x${element}${suffix(memorySpace)}>`,
);

export const ComplexType = typeFamily<{ part: Type }>(
  "complex",
  "a complex number",
  ({ part }) => `complex<${part}>`,
);

export const TupleType = typeFamily<{ members: readonly Type[] }>(
  "tuple",
  "a tuple",
  ({ members }) => `tuple<${members.join(", ")}>`,
);

/** What follows an arrow: one type bare, any other number in parentheses. */
export function resultTypesText(results: readonly Type[]): string {
  return results.length === 1 && results[0].kind !== "function" ? results[0].text : `(${results.join(", ")})`;
}

export const FunctionType = typeFamily<{ inputs: readonly Type[]; results: readonly Type[] }>(
  "function",
  "a function type",
  ({ inputs, results }) => `(${inputs.join(", ")}) -> ${resultTypesText(results)}`,
);
export type FunctionType = TypeOf<typeof FunctionType>;

/** A type of an unregistered dialect, kept as it was written. */
export const OpaqueType = typeFamily<{ spelling: string }>(
  "opaque",
  "an opaque type",
  ({ spelling }) => spelling,
);

export function integerType(width: number, signedness: Signedness = "signless"): IntegerType {
  return IntegerType.get({ width, signedness });
}

export function floatType(name: FloatName): FloatType {
  return FloatType.get({ name, width: floatWidth(name) });
}

export function tensorType(shape: readonly number[], element: Type, encoding?: Attribute): TensorType {
  return TensorType.get({ shape, element, encoding });
}

export function memrefType(shape: readonly number[], element: Type, layout?: Attribute): MemRefType {
  return MemRefType.get({ shape, element, layout, memorySpace: undefined });
}

export function vectorType(shape: readonly number[], element: Type): VectorType {
  return VectorType.get({ shape, element });
}

export function functionType(inputs: readonly Type[], results: readonly Type[]): FunctionType {
  return FunctionType.get({ inputs, results });
}

export const i1 = integerType(1);
export const i4 = integerType(4);
export const i8 = integerType(8);
export const i16 = integerType(16);
export const i32 = integerType(32);
export const i64 = integerType(64);
export const index = IndexType.get({ isIndex: true });
export const none = NoneType.get({ isNone: true });
export const f16 = floatType("f16");
export const bf16 = floatType("bf16");
export const f32 = floatType("f32");
export const f64 = floatType("f64");
export const f8E4M3FN = floatType("f8E4M3FN");
export const f8E5M2 = floatType("f8E5M2");
export const f8E8M0FNU = floatType("f8E8M0FNU");
export const f4E2M1FN = floatType("f4E2M1FN");

export const IntegerOrIndexType = anyOf(IntegerType, IndexType);
export const ScalarType = anyOf(IntegerType, IndexType, FloatType);
export type ScalarType = TypeOf<typeof ScalarType>;
export const ShapedType = anyOf(TensorType, VectorType, MemRefType);
export type ShapedType = TypeOf<typeof ShapedType>;

/** The element type of a builtin shaped type; any other type is its own element. */
export function elementTypeOf(type: Type): Type {
  if (TensorType.is(type) || VectorType.is(type) || MemRefType.is(type)) return type.element;
  return UnrankedTensorType.is(type) || UnrankedMemRefType.is(type) ? type.element : type;
}

/** The same container (shape, encoding, layout) around another element; for a scalar, just `element`. */
export function withElementType(type: Type, element: Type): Type {
  if (TensorType.is(type)) return TensorType.get({ ...type, element });
  if (VectorType.is(type)) return VectorType.get({ ...type, element });
  if (MemRefType.is(type)) return MemRefType.get({ ...type, element });
  return UnrankedTensorType.is(type) ? UnrankedTensorType.get({ element }) : element;
}

export function withoutEncoding(type: Type): Type {
  return TensorType.is(type) && type.encoding ? tensorType(type.shape, type.element) : type;
}

/** Bits in an integer, float or index (64). */
export function bitWidth(type: Type): number {
  if (IntegerType.is(type) || FloatType.is(type)) return type.width;
  if (type === index) return 64;
  throw new Error(`${type} has no bit width`);
}

/** The bytes that an integer, float or index takes in memory; an i1 takes one. */
export function byteWidth(type: Type): number {
  return Math.ceil(bitWidth(type) / 8);
}

export function isStaticShape(shape: readonly number[]): boolean {
  return !shape.includes(DYNAMIC);
}

export function elementCount(shape: readonly number[]): number {
  return isStaticShape(shape) ? shape.reduce((product, extent) => product * extent, 1) : DYNAMIC;
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  return a.length === b.length && a.every((extent, axis) => extent === b[axis]);
}

export function sameTypes(a: readonly Type[], b: readonly Type[]): boolean {
  return a.length === b.length && a.every((type, position) => type === b[position]);
}

/** Strides and offset in elements, each possibly DYNAMIC; undefined for a layout that is not strided. */
export function stridesOf(type: MemRefType): { strides: readonly number[]; offset: number } | undefined {
  const { shape, layout } = type;
  if (layout) return StridedLayoutAttr.is(layout) ? layout : undefined;
  return { strides: shape.map((_, axis) => elementCount(shape.slice(axis + 1))), offset: 0 };
}
