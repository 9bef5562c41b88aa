/** One meaning for each element-wise op, which the folders and the interpreter share. */
import {
  type Attribute,
  DenseElementsAttr,
  defineInterface,
  denseAttr,
  elementTypeOf,
  FloatType,
  type FoldContext,
  type Operation,
  type ScalarAttr,
  ShapedType,
  scalarAttr,
  splatValueOf,
  type Type,
} from "../../ir/index.ts";
import { type FloatName, roundFloat } from "../../numerics/index.ts";

/** A float is a number that its type holds exactly. An integer is a bigint: signed, but 0 or 1 for i1. */
export type Scalar = number | bigint;

/** One element of the result from one of each operand. Undefined: the op's result is undefined there. */
export type ScalarFunction = (...operands: Scalar[]) => Scalar | undefined;

/** An op on a float type that numerics/ does not model gives no function. */
export const ScalarSemantics = defineInterface<ScalarFunction | undefined>("ScalarSemantics");

const formatNames: Readonly<Record<string, FloatName>> = {
  f16: "f16",
  bf16: "bf16",
  f32: "f32",
  f64: "f64",
  tf32: "tf32",
  f8E4M3FN: "e4m3",
  f8E5M2: "e5m2",
  f8E8M0FNU: "e8m0",
};

/** What numerics/ calls the element of a type. */
export function floatFormatOf(type: Type): FloatName | undefined {
  const element = elementTypeOf(type);
  return FloatType.is(element) ? formatNames[element.name] : undefined;
}

/** Rounds a double to the element of a type. */
export function rounderOf(type: Type): ((value: number) => number) | undefined {
  const format = floatFormatOf(type);
  if (format === "f32") return Math.fround;
  return format && ((value) => roundFloat(format, value));
}

export function elementsOf(attribute: Attribute | undefined): readonly ScalarAttr[] | undefined {
  const splat = splatValueOf(attribute);
  return splat ? [splat] : DenseElementsAttr.is(attribute) ? attribute.elements : undefined;
}

/** A scalar constant, or a dense one with these elements. */
export function constantOfType(type: Type, elements: readonly ScalarAttr[]): Attribute {
  return ShapedType.is(type) ? denseAttr(type, elements) : elements[0];
}

/** The result of an op whose operands are all constant. */
export function foldConstants(op: Operation, context: FoldContext): Attribute | undefined {
  const operands: (readonly ScalarAttr[])[] = [];
  for (const operand of op.operands) {
    const elements = elementsOf(context.constant(operand));
    if (!elements?.length) return undefined;
    operands.push(elements);
  }
  const compute = ScalarSemantics.of(op);
  if (!compute) return undefined;
  const { type } = op.results[0];
  const count = Math.max(...operands.map((elements) => elements.length));
  const results: ScalarAttr[] = [];
  for (let i = 0; i < count; i++) {
    const result = compute(...operands.map((elements) => (elements[i] ?? elements[0]).value));
    if (result === undefined) return undefined;
    results.push(scalarAttr(result, elementTypeOf(type)));
  }
  return constantOfType(type, results);
}
