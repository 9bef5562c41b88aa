/** The shapes of an MMA whose operands are regions or tensors. */

import type { RegionOperand } from "../../interfaces/regions.ts";
import {
  extentsOf,
  isCorner,
  type ResolvedRegion,
  resolveWith,
  type Size,
  sizesText,
} from "../../interfaces/regions.ts";
import { TensorType } from "../../ir/index.ts";

export interface MmaOperands {
  readonly a: RegionOperand;
  readonly b: RegionOperand;
  /** The accumulator: a region, or the shape of a tensor. */
  readonly d: RegionOperand | readonly number[];
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
  /** Two blocks share the MMA, and each holds half of B's columns. */
  readonly pair?: boolean;
}

/** A tensor has no region. A region's `kept` is its row axis and its column axis, as stored. */
export interface ResolvedProblem {
  readonly a?: ResolvedRegion;
  readonly b?: ResolvedRegion;
  readonly d?: ResolvedRegion;
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/** Nothing is known of a corner. */
interface Matrix {
  readonly extents?: readonly number[];
  readonly region?: RegionOperand;
}

/** The positions of the two extents that are not 1. Trailing 1s stand in for missing ones. */
function matrixAxes(sizes: readonly Size[]): number[] | undefined {
  const axes = sizes.flatMap((size, axis) => (size === 1 ? [] : [axis]));
  for (let axis = sizes.length - 1; axes.length < 2 && axis >= 0; axis--) {
    if (!axes.includes(axis)) axes.push(axis);
  }
  return axes.length === 2 ? axes.sort((x, y) => x - y) : undefined;
}

function matrixOf(name: string, operand: RegionOperand | readonly number[]): Matrix | string {
  if (!("buffer" in operand)) {
    return operand.length === 2
      ? { extents: operand }
      : `needs ${name} of rank 2, but it is ${sizesText(operand)}`;
  }
  if (TensorType.is(operand.buffer.type)) return matrixOf(name, operand.buffer.type.shape);
  if (isCorner(operand)) return { region: operand };
  const own = extentsOf(operand);
  const sizes = own.length === 1 ? [1, ...own] : own;
  const extents = matrixAxes(sizes)?.map((axis) => sizes[axis]);
  if (!extents) return `needs ${name} to be a matrix, but its region is ${sizesText(sizes)}`;
  if (extents.every((size): size is number => typeof size === "number" && size > 0))
    return { extents, region: operand };
  return `needs ${name} to have static, positive sizes, but its region is ${sizesText(extents)}; a load of it into a tensor is padded with zeros`;
}

function regionOf({ region }: Matrix, extents: readonly number[]): ResolvedRegion | string | undefined {
  const answer = region && resolveWith(region, extents, 2);
  return typeof answer === "object" ? { ...answer, kept: matrixAxes(answer.sizes) ?? answer.kept } : answer;
}

/** Corners take their extents from the other operands. */
export function resolveProblem(operands: MmaOperands): ResolvedProblem | string {
  const [a, b, d] = [
    matrixOf("A", operands.a),
    matrixOf("B", operands.b),
    matrixOf("the accumulator", operands.d),
  ];
  if (typeof a === "string") return a;
  if (typeof b === "string") return b;
  if (typeof d === "string") return d;
  const turn = (extents: readonly number[], transposed?: boolean): readonly number[] =>
    transposed ? extents.toReversed() : extents;
  const blocks = operands.pair ? 2 : 1;
  const ofA = a.extents && turn(a.extents, operands.transposeA);
  const ofB = b.extents && turn(b.extents, operands.transposeB);
  const m = d.extents?.[0] ?? ofA?.[0];
  const n = d.extents?.[1] ?? (ofB && ofB[1] * blocks);
  const k = ofA?.[1] ?? ofB?.[0];
  if (m === undefined || n === undefined || k === undefined) {
    return "has two corners among its operands, so nothing gives their extents; add sizes to one";
  }
  if (ofB && ofB[0] !== k) return `has K = ${k} in A but K = ${ofB[0]} in B`;
  if (ofA && ofA[0] !== m) return `has M = ${ofA[0]} in A but M = ${m} in the accumulator`;
  if ((ofB?.[1] ?? Math.floor(n / blocks)) * blocks !== n) {
    const half = operands.pair ? ", of which each block of a pair holds half" : "";
    return `has N = ${ofB?.[1] ?? Math.floor(n / blocks)} in B but N = ${n} in the accumulator${half}`;
  }
  const regionA = regionOf(a, turn([m, k], operands.transposeA));
  if (typeof regionA === "string") return regionA;
  const regionB = regionOf(b, turn([k, n / blocks], operands.transposeB));
  if (typeof regionB === "string") return regionB;
  const regionD = regionOf(d, [m, n]);
  return typeof regionD === "string" ? regionD : { a: regionA, b: regionB, d: regionD, m, n, k };
}
