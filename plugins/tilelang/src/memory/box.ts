/** Indices that name a rectangular part of a buffer, each element once. */
import { elementCount } from "tile-opt";
import { type Affine, Axis, extentsOf } from "../values/affine.ts";

export interface Side {
  readonly offset: Affine;
  /** The axes that run along this dimension, the slowest first. */
  readonly digits: readonly Axis[];
  readonly size: number;
}

export function sideOf(index: Affine): Side | undefined {
  const offset = index.uniform;
  const digits: Axis[] = [];
  for (const [atom, step] of [...index.minus(offset).terms].sort((a, b) => Number(a[1] - b[1]))) {
    if (!(atom instanceof Axis) || step !== BigInt(elementCount(extentsOf(digits)))) return undefined;
    digits.unshift(atom);
  }
  return { offset, digits, size: elementCount(extentsOf(digits)) };
}

export const axesOf = (sides: readonly Side[]): Axis[] => sides.flatMap(({ digits }) => digits);

/** The shape of the tensor that a box pairs with. */
export const tileShapeOf = (sides: readonly Side[]): number[] =>
  sides.map(({ size }) => size).filter((size) => size > 1);

export function boxOf(indices: readonly Affine[]): Side[] | undefined {
  const sides = indices.flatMap((index) => sideOf(index) ?? []);
  const axes = axesOf(sides);
  return sides.length === indices.length && new Set(axes).size === axes.length ? sides : undefined;
}

export function isInside(index: Affine, extent: Affine): boolean {
  return index.range.min >= 0n && index.minus(extent).range.max < 0n;
}
