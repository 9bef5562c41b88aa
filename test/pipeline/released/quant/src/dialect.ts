import {
  type AttributeOf,
  defineAttribute,
  defineDialect,
  defineOp,
  definePattern,
  defineType,
  exactly,
  FloatAttr,
  type FoldResult,
  f32,
  floatAttr,
  i8,
  noMatch,
  Pure,
  replaceWith,
  sameShape,
  scalarText,
  shapeText,
  TensorType,
  type Type,
  type TypeConstraint,
  type TypeOf,
  typeConstraint,
  type Value,
  type VerifyContext,
} from "tile-opt";

export const BYTE_RANGE = { min: -128, max: 127 };

export const AffineAttr = defineAttribute<{ scale: number; zero: number }>({
  name: "quant.affine",
  summary: "A byte q stands for (q - zero) * scale.",
  parse(parser) {
    parser.expect("<");
    const scale = parser.attribute(f32);
    parser.expect(",");
    const zero = parser.integer();
    parser.expect(">");
    return FloatAttr.is(scale) ? { scale: scale.value, zero } : parser.fail("expected a scale");
  },
  print: ({ scale, zero }) => `<${scalarText(floatAttr(scale, f32))}, ${zero}>`,
  verify({ scale, zero }) {
    // Within these bounds no byte overflows or underflows f32, so dequantizing can be undone.
    if (!(scale >= 2 ** -100 && scale <= 2 ** 100)) return `scale ${scale} is not between 2^-100 and 2^100`;
    return zero < BYTE_RANGE.min || zero > BYTE_RANGE.max ? `zero point ${zero} is not a byte` : undefined;
  },
});
export type AffineAttr = AttributeOf<typeof AffineAttr>;

export const QuantizedType = defineType<{ shape: readonly number[]; affine: AffineAttr }>({
  name: "quant.tensor",
  summary: "A tensor of bytes that stand for real numbers.",
  parse(parser) {
    parser.expect("<");
    const shape = parser.shape();
    parser.type(exactly(i8));
    parser.expect(",");
    const affine = parser.attribute();
    parser.expect(">");
    return AffineAttr.is(affine) ? { shape, affine } : parser.fail(`expected #quant.affine, got ${affine}`);
  },
  print: ({ shape, affine }) => `<${shapeText(shape)}i8, ${affine}>`,
});
export type QuantizedType = TypeOf<typeof QuantizedType>;

function tensorOf(element: Type): TypeConstraint<TensorType> {
  return typeConstraint(
    `a tensor of ${element}`,
    (type): type is TensorType => TensorType.is(type) && type.element === element,
  );
}

type Shaped = Value<TensorType | QuantizedType>;

const conversion = {
  traits: [Pure],
  format: "$source attr-dict `:` type($result)",
  verify({ source, result }: { source: Shaped; result: Shaped }, context: VerifyContext): void {
    if (!sameShape(source.type.shape, result.type.shape))
      context.error(`cannot change the shape of ${source.type}`);
  },
};

export const WrapOp = defineOp({
  ...conversion,
  name: "quant.wrap",
  summary: "Says what a tensor of bytes stands for.",
  operands: { source: tensorOf(i8) },
  results: { result: QuantizedType },
});

export const UnwrapOp = defineOp({
  ...conversion,
  name: "quant.unwrap",
  summary: "The bytes of a quantized tensor.",
  operands: { source: QuantizedType },
  results: { result: tensorOf(i8) },
  fold: ({ source }, context): FoldResult => context.producer(source, WrapOp)?.source,
});

export const QuantizeOp = defineOp({
  ...conversion,
  name: "quant.quantize",
  summary: "The nearest byte for each number. Ties go to even, and NaN to the lowest.",
  operands: { source: tensorOf(f32) },
  results: { result: QuantizedType },
});

export const DequantizeOp = defineOp({
  ...conversion,
  name: "quant.dequantize",
  summary: "The number that each byte stands for.",
  operands: { source: QuantizedType },
  results: { result: tensorOf(f32) },
});

/** Terminates: each application removes a quantize. The other order loses precision, so it stays. */
const cancelRoundTrip = definePattern({
  name: "quant-cancel-round-trip",
  root: QuantizeOp,
  rewrite({ source, result }, rewriter) {
    const original = rewriter.producer(source, DequantizeOp)?.source;
    return original?.type === result.type
      ? replaceWith(original)
      : noMatch("not dequantized from the same type");
  },
});

export const quantDialect = defineDialect({
  name: "quant",
  summary: "Tensors quantized to 8 bits.",
  attributes: [AffineAttr],
  types: [QuantizedType],
  operations: [WrapOp, UnwrapOp, QuantizeOp, DequantizeOp],
  patterns: [cancelRoundTrip],
});
