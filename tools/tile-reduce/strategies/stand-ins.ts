import { constant } from "../../../dialects/arith/index.ts";
import {
  type Builder,
  elementTypeOf,
  isStaticShape,
  ScalarType,
  TensorType,
  type Value,
} from "../../../ir/index.ts";

/**
 * What takes the place of a value that goes: one of `nearby` with its type, or else a constant. That is one,
 * since zero would hide a wrong product, and is no valid step or divisor.
 */
export function standIn({ type }: Value, nearby: readonly Value[], builder: Builder): Value | undefined {
  const isTensor = TensorType.is(type) && isStaticShape(type.shape);
  const hasConstants = ScalarType.is(isTensor ? elementTypeOf(type) : type);
  return (
    nearby.find((value) => value.type === type) ?? (hasConstants ? constant(builder, 1, type) : undefined)
  );
}
