/** One meaning for each element-wise op, which the folders and the interpreter share. */

import {
  type Attribute,
  DenseElementsAttr,
  defineInterface,
  denseAttr,
  elementTypeOf,
  FloatAttr,
  FloatType,
  type FoldContext,
  floatBits,
  isStaticShape,
  type Operation,
  type ScalarAttr,
  ScalarType,
  ShapedType,
  scalarAttr,
  splatValueOf,
  type Type,
} from "../../ir/index.ts";
import {
  type FloatName,
  floatFormats,
  formatOfType,
  type Rounding,
  roundFloat,
} from "../../numerics/index.ts";
import { PoisonAttr } from "../ub/index.ts";
import type { RoundingMode } from "./flags.ts";

/** A float is a number that its type holds exactly. An integer is a bigint: signed, but 0 or 1 for i1. */
export type Scalar = number | bigint;

/** One element of the result from one of each operand. Undefined: the op's result is undefined there. */
export type ScalarFunction = (...operands: Scalar[]) => Scalar | undefined;

/** An op on a float type that numerics/ does not model gives no function. */
export const ScalarSemantics = defineInterface<ScalarFunction | undefined>("ScalarSemantics");

/** The same for an op with several results: one function for each. */
export const ResultSemantics = defineInterface<readonly ScalarFunction[] | undefined>("ResultSemantics");

/** What numerics/ calls the element of a type. */
export function floatFormatOf(type: Type): FloatName | undefined {
  const element = elementTypeOf(type);
  return FloatType.is(element) ? formatOfType(element.name) : undefined;
}

const ROUNDINGS: Readonly<Record<RoundingMode, Rounding>> = {
  to_nearest_even: "nearest",
  downward: "down",
  upward: "up",
  toward_zero: "zero",
  to_nearest_away: "away",
};

/** Rounds a double to the element of a type. */
export function rounderOf(type: Type, mode?: RoundingMode): ((value: number) => number) | undefined {
  const format = floatFormatOf(type);
  if (mode && format && format !== "f64") {
    const { encode, decode } = floatFormats[format];
    return (value) => decode(encode(value, ROUNDINGS[mode]));
  }
  if (format === "f32") return Math.fround;
  return format && ((value) => roundFloat(format, value));
}

export function elementsOf(attribute: Attribute | undefined): readonly ScalarAttr[] | undefined {
  if (!attribute) return undefined;
  const splat = splatValueOf(attribute);
  return splat ? [splat] : DenseElementsAttr.is(attribute) ? attribute.elements : undefined;
}

/** A scalar constant, or a dense one with these elements. */
export function constantOfType(type: Type, elements: readonly ScalarAttr[]): Attribute {
  // A shape that is not static has no constants. The bare element has another type, so it is never materialized.
  return ShapedType.is(type) && isStaticShape(type.shape) ? denseAttr(type, elements) : elements[0];
}

function constantOperands(op: Operation, context: FoldContext): (readonly ScalarAttr[])[] | undefined {
  const operands: (readonly ScalarAttr[])[] = [];
  for (const operand of op.operands) {
    const elements = elementsOf(context.constant(operand));
    if (!elements?.length) return undefined;
    operands.push(elements);
  }
  return operands;
}

/** A JavaScript number drops a NaN's sign and payload, and cannot hold the widest floats. */
function isExactly(element: ScalarAttr): boolean {
  return !FloatAttr.is(element) || floatBits(element.type.name, element.value) === element.bits;
}

function evaluate(
  compute: ScalarFunction | undefined,
  operands: readonly (readonly ScalarAttr[])[],
  type: Type,
): Attribute | undefined {
  const element = elementTypeOf(type);
  if (!compute || !ScalarType.is(element) || !operands.every((elements) => elements.every(isExactly)))
    return undefined;
  const count = Math.max(...operands.map((elements) => elements.length));
  const results: ScalarAttr[] = [];
  for (let i = 0; i < count; i++) {
    const result = compute(...operands.map((elements) => (elements[i] ?? elements[0]).value));
    if (result === undefined) return undefined;
    results.push(scalarAttr(result, element));
  }
  return constantOfType(type, results);
}

/** The result of an op whose operands are all constant, or whose first is poison. */
export function foldConstants(op: Operation, context: FoldContext): Attribute | undefined {
  // Most ops fail here, before anything is allocated: constants go on the right.
  const first = context.constant(op.operands[0]);
  if (PoisonAttr.is(first)) return first;
  const operands = first && constantOperands(op, context);
  return operands && evaluate(ScalarSemantics.of(op), operands, op.results[0].type);
}

/** `foldConstants` for an op with several results. */
export function foldAllResults(op: Operation, context: FoldContext): Attribute[] | undefined {
  const operands = constantOperands(op, context);
  const results =
    operands && ResultSemantics.of(op)?.map((compute, i) => evaluate(compute, operands, op.results[i].type));
  return results?.every((result) => result !== undefined) ? results : undefined;
}
