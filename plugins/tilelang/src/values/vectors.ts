/** The lanes of all vectors of one length are one axis, which is innermost. */
import { type Type, VectorType } from "tile-opt";
import { Axis } from "./affine.ts";

const axes = new Map<number, Axis>();

export function axisOfVector(type: Type): Axis | undefined {
  if (!VectorType.is(type)) return undefined;
  const [lanes] = type.shape;
  const axis = axes.get(lanes) ?? new Axis(lanes, undefined, Number.MAX_SAFE_INTEGER - lanes);
  axes.set(lanes, axis);
  return axis;
}

export const isVectorAxis = (axis: Axis): boolean => axes.get(axis.extent) === axis;
