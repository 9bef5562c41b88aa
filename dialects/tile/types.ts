import { defineBufferType } from "../../interfaces/buffers.ts";
import {
  type Attribute,
  defineType,
  elementCount,
  FloatType,
  IntegerType,
  isStaticShape,
  ScalarType,
  shapeText,
  TensorType,
  type Type,
  type TypeConstraint,
  type TypeOf,
  typeConstraint,
} from "../../ir/index.ts";

/** Keeps byte counts exact in a JavaScript number. What fits a chip is for placement to say. */
const MAX_SHARED_ELEMENTS = 2 ** 31 - 1;

/** Whether memory can hold the type: it must fill whole bytes. */
export function isStorable(element: Type): boolean {
  return (FloatType.is(element) || IntegerType.is(element)) && [8, 16, 32, 64].includes(element.width);
}

/** Whether it is a 4-bit type. Tensors hold those, and memory holds the bytes that `tile.bitcast` makes of them. */
export function isNibble(element: Type): boolean {
  return (FloatType.is(element) || IntegerType.is(element)) && element.width === 4;
}

export const SharedType = defineType<{ shape: readonly number[]; element: Type; layout?: Attribute }>({
  name: "tile.shared",
  summary: "A mutable buffer in shared memory, undefined until written.",
  parse(parser) {
    parser.expect("<");
    const shape = parser.shape();
    const element = parser.type();
    const layout = parser.accept(",") ? parser.attribute() : undefined;
    parser.expect(">");
    return { shape, element, layout };
  },
  print: ({ shape, element, layout }) => `<${shapeText(shape)}${element}${layout ? `, ${layout}` : ""}>`,
  verify({ shape, element }) {
    const spelled = `${shapeText(shape)}${element}`;
    if (shape.length === 0 || shape.some((extent) => extent < 1)) {
      return `a shared buffer needs one or more static, positive extents, but got ${spelled}`;
    }
    if (elementCount(shape) > MAX_SHARED_ELEMENTS) return `${spelled} does not fit in shared memory`;
    if (isStorable(element)) return undefined;
    return `a shared buffer holds integers or floats of 8 to 64 bits, but got ${element}${isNibble(element) ? "; store its bytes, by tile.bitcast" : ""}`;
  },
});
export type SharedType = TypeOf<typeof SharedType>;

export function sharedType(shape: readonly number[], element: Type, layout?: Attribute): SharedType {
  return SharedType.get({ shape, element, layout });
}

/** A tensor that registers can hold. */
export const TileType: TypeConstraint<TensorType> = typeConstraint(
  "a tensor of scalars with static, positive extents",
  (type): type is TensorType =>
    TensorType.is(type) &&
    isStaticShape(type.shape) &&
    !type.shape.includes(0) &&
    ScalarType.is(type.element),
);

defineBufferType(SharedType, "shared");
