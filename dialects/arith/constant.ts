import {
  AnyType,
  attr,
  attributeType,
  type Builder,
  ConstantLike,
  defineOp,
  elementTypeOf,
  type FoldContext,
  IntegerAttr,
  IntegerType,
  i1,
  index,
  none,
  StringAttr,
  scalarAttr,
  splatValueOf,
  type Type,
  type Value,
  VectorType,
} from "../../ir/index.ts";
import { constantOfType, type Scalar } from "./scalars.ts";

export const ConstantOp = defineOp({
  name: "arith.constant",
  summary: "An integer, a float, or a tensor of them.",
  attributes: { value: attr.any },
  results: { result: AnyType },
  traits: [ConstantLike],
  inferResults: ({ value }) => ({ result: attributeType(value) ?? none }),
  format: "attr-dict $value",
  verify({ value }, context) {
    const type = attributeType(value);
    if (!type || StringAttr.is(value)) {
      context.error(`value must be an integer, float, or elements attribute, but got ${value}`);
    }
    if (IntegerType.is(type) && type.signedness !== "signless")
      context.error("integer return type must be signless");
    if (VectorType.is(type) && type.scalable && !splatValueOf(value)) {
      context.error(
        "initializing scalable vectors with elements attribute is not supported unless it's a vector splat",
      );
    }
  },
  resultName({ value }) {
    if (!IntegerAttr.is(value)) return "cst";
    if (value.type === i1) return value.value === 0n ? "false" : "true";
    return value.type === index ? `c${value.value}` : `c${value.value}_${value.type}`;
  },
});

/** Creates a constant; for a tensor type, a splat. */
export function constant(builder: Builder, value: Scalar, type: Type = index): Value {
  const attribute = constantOfType(type, [scalarAttr(value, elementTypeOf(type))]);
  return builder.create(ConstantOp, { value: attribute }).result;
}

/** What a constant scalar, or every element of a constant tensor, is. */
export function uniformConstant(value: Value, context: FoldContext): Scalar | undefined {
  const known = context.constant(value);
  return known && splatValueOf(known)?.value;
}
