/** The shapes of an MMA whose operands are regions or tensors. */

import type { RegionOperand } from "../../interfaces/regions.ts";
import {
  extentsOf,
  isCorner,
  type ResolvedRegion,
  resolveRegion,
  resolveWith,
  type Size,
  sizesText,
  whole,
} from "../../interfaces/regions.ts";
import type { Type } from "../../ir/index.ts";
import { f4E2M1FN, i8, i16, TensorType, tensorType, Value } from "../../ir/index.ts";
import { isValueOperand } from "./operands.ts";
import { elementOf } from "./ops/memory.ts";
import { isNibble } from "./types.ts";

export interface MmaOperands {
  readonly a: RegionOperand;
  readonly b: RegionOperand;
  /** The accumulator: a region, or the shape of a tensor. */
  readonly d: RegionOperand | readonly number[];
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
  /** Two blocks share the MMA, and each holds half of B's columns. */
  readonly pair?: boolean;
  /** The operand is bytes, each with two values of k as f4E2M1FN. `packed` says so of both. */
  readonly packedA?: boolean;
  readonly packedB?: boolean;
  readonly packed?: boolean;
  /** With metadata, A holds two of each four values of k. */
  readonly metadata?: RegionOperand | Value;
}

type Storage = Pick<MmaOperands, "packedA" | "packedB" | "packed" | "metadata">;

/** How many values of k each stored element of A and of B stands for. */
export function densityOf({ packedA, packedB, packed, metadata }: Storage): {
  readonly a: number;
  readonly b: number;
} {
  return { a: (packedA || packed ? 2 : 1) * (metadata ? 2 : 1), b: packedB || packed ? 2 : 1 };
}

/** The types of the numbers that are multiplied. */
export function factorTypes({ a, b, packedA, packedB, packed }: Omit<MmaOperands, "d">): {
  readonly a: Type;
  readonly b: Type;
} {
  return { a: packedA || packed ? f4E2M1FN : elementOf(a), b: packedB || packed ? f4E2M1FN : elementOf(b) };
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

/** The extents of a tensor, or of a region that gives them all as literals. */
export function literalExtents(operand: RegionOperand): readonly number[] | undefined {
  if (TensorType.is(operand.buffer.type)) return operand.buffer.type.shape;
  const extents = isCorner(operand) ? [0] : extentsOf(operand);
  return extents.every((size): size is number => typeof size === "number" && size > 0) ? extents : undefined;
}

/** One MMA for each position on the first of three axes. The regions cover all of them. */
function resolveBatch(operands: MmaOperands, [batch, ...d]: readonly number[]): ResolvedProblem | string {
  const sides = [];
  for (const [name, operand] of [
    ["A", operands.a],
    ["B", operands.b],
  ] as const) {
    const extents = literalExtents(operand);
    if (extents?.length !== 3 || extents[0] !== batch)
      return `has a batch of ${batch}, so ${name} needs three literal extents that start with it`;
    const region = isValueOperand(operand) ? undefined : resolveRegion(operand);
    if (typeof region === "string") return region;
    sides.push({ region, matrix: whole(new Value(tensorType(extents.slice(1), elementOf(operand)))) });
  }
  const [a, b] = sides;
  const one = resolveProblem({ ...operands, a: a.matrix, b: b.matrix, d });
  return typeof one === "string" ? one : { ...one, a: a.region, b: b.region };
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
  const density = densityOf(operands);
  const k = ofA ? ofA[1] * density.a : ofB && ofB[0] * density.b;
  if (m === undefined || n === undefined || k === undefined) {
    return "has two corners among its operands, so nothing gives their extents; add sizes to one";
  }
  if (ofB && ofB[0] * density.b !== k) return `has K = ${k} in A but K = ${ofB[0] * density.b} in B`;
  if (k % density.a !== 0 || k % density.b !== 0)
    return `has K = ${k}, which its operands cannot store in whole elements`;
  if (ofA && ofA[0] !== m) return `has M = ${ofA[0]} in A but M = ${m} in the accumulator`;
  if ((ofB?.[1] ?? Math.floor(n / blocks)) * blocks !== n) {
    const half = operands.pair ? ", of which each block of a pair holds half" : "";
    return `has N = ${ofB?.[1] ?? Math.floor(n / blocks)} in B but N = ${n} in the accumulator${half}`;
  }
  const regionA = regionOf(a, turn([m, k / density.a], operands.transposeA));
  if (typeof regionA === "string") return regionA;
  const regionB = regionOf(b, turn([k / density.b, n / blocks], operands.transposeB));
  if (typeof regionB === "string") return regionB;
  const regionD = regionOf(d, [m, n]);
  return typeof regionD === "string" ? regionD : { a: regionA, b: regionB, d: regionD, m, n, k };
}

/** As `resolveProblem`, for an accumulator in registers that may have a batch axis. */
export function resolveBatchedProblem(
  operands: Omit<MmaOperands, "d">,
  d: readonly number[],
): ResolvedProblem | string {
  return d.length === 3 ? resolveBatch({ ...operands, d }, d) : resolveProblem({ ...operands, d });
}

/** Each i16 of metadata describes this many values of k. */
export const METADATA_SPAN = 16;

/** The metadata that keeps positions 0 and 1 of each four values. */
export const FIRST_POSITIONS = 0x4444;

/** Why these are not the positions of the nonzeros of an MxK matrix, if they are not. */
export function metadataProblem(
  operands: Omit<MmaOperands, "d">,
  { m, k }: ResolvedProblem,
): string | undefined {
  if (!operands.metadata) return undefined;
  const metadata = "buffer" in operands.metadata ? operands.metadata : whole(operands.metadata);
  const types = factorTypes(operands);
  if (operands.transposeA) return "cannot transpose a sparse A";
  if (isNibble(types.a) || isNibble(types.b)) return "cannot multiply 4-bit values when A is sparse";
  if (k % METADATA_SPAN !== 0)
    return `needs K to be a multiple of ${METADATA_SPAN} when A is sparse, but it is ${k}`;
  const extents = literalExtents(metadata);
  const wanted = `${sizesText([m, k / METADATA_SPAN])}x${i16}`;
  const given = `${extents ? sizesText(extents) : "?"}x${elementOf(metadata)}`;
  return given === wanted
    ? undefined
    : `needs metadata of ${wanted}, four bits for each four values of k, but has ${given}`;
}

/** Why the flags that say that operands are packed do not suit them, if they do not. */
export function packingProblem(operands: Omit<MmaOperands, "d">): string | undefined {
  const { a, b, packed, packedA = packed, packedB = packed, transposeA, transposeB } = operands;
  if ((packedA && elementOf(a) !== i8) || (packedB && elementOf(b) !== i8))
    return `takes packed operands as i8, but has ${elementOf(a)} and ${elementOf(b)}`;
  const isContiguous = !(packedA && transposeA) && !(packedB && !transposeB);
  return isContiguous
    ? undefined
    : "needs the K of a packed operand contiguous: A as MxK, and B as NxK with transpose_b";
}
