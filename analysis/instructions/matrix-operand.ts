/** What wgmma and tcgen05 ask of a matrix in shared memory. */

import { K_STEP_BYTES } from "../../dialects/nvgpu/mma-types.ts";
import {
  elementOf,
  factorTypes,
  type MmaOperands,
  type RegionOperand,
  type ResolvedProblem,
  type ResolvedRegion,
  resolveBatchedProblem,
  resolved,
  resolveProblem,
} from "../../dialects/tile/index.ts";
import type { Type } from "../../ir/index.ts";
import { bitWidth } from "../../ir/index.ts";
import { CHUNK_BYTES, ROW_GROUP, type SharedLayout } from "../../layout/index.ts";
import type { IndexFacts } from "../index-facts.ts";
import type { Major } from "./matrix-descriptor.ts";
import { misalignment, objectionToEveryLayout } from "./offsets.ts";

/** An MMA as instruction choice sees it. `a` has no region when it is a tensor. */
export interface MmaProblem extends ResolvedProblem {
  readonly elements: { readonly a: Type; readonly b: Type; readonly d: Type };
  readonly transposeA: boolean;
  readonly transposeB: boolean;
  readonly sparse: boolean;
}

/** The MMA of a verified op, with an accumulator that is a region or has the type of a tensor. */
export function problemOf(
  operands: Omit<MmaOperands, "d">,
  d: RegionOperand | { readonly shape: readonly number[]; readonly element: Type },
): MmaProblem {
  const { transposeA = false, transposeB = false } = operands;
  const shapes = resolved(
    "buffer" in d ? resolveProblem({ ...operands, d }) : resolveBatchedProblem(operands, d.shape),
  );
  const elements = { ...factorTypes(operands), d: "buffer" in d ? elementOf(d) : d.element };
  return { ...shapes, elements, transposeA, transposeB, sparse: operands.metadata !== undefined };
}

/** The values of k that one instruction sums. */
export function depthOf({ elements, sparse }: Pick<MmaProblem, "elements" | "sparse">): number {
  return ((sparse ? 2 : 1) * K_STEP_BYTES * 8) / bitWidth(elements.a);
}

export interface MatrixOperand {
  readonly name: string;
  readonly region: ResolvedRegion;
  readonly major: Major;
  /** Instructions start at multiples of this many rows of A or columns of B; 0 if one covers them all. */
  readonly step: number;
  /** It is the B of a sparse A, so an instruction reads twice as far along K. */
  readonly isDeep?: boolean;
}

/** A is MxK and B is KxN unless transposed, and the last axis is the contiguous one. */
export function majors({ transposeA, transposeB }: MmaProblem): { readonly a: Major; readonly b: Major } {
  return { a: transposeA ? "mn" : "k", b: transposeB ? "k" : "mn" };
}

export function matrixObjection(
  { name, region, major, step, isDeep }: MatrixOperand,
  layout: SharedLayout,
  facts: IndexFacts,
): string | undefined {
  const [row, column] = [region.shape.length - 2, region.shape.length - 1];
  if (region.kept[0] !== row) return `${name} must lie in the last two axes of ${region.buffer.type}`;
  if (layout.slabBytes === 0) return `tensor cores cannot read ${name} in plain row-major order`;
  if (layout.wideChunks !== (major === "mn" && layout.elementBytes === 4)) {
    return `${name} needs a wide swizzle exactly when it has 32-bit elements and its K is not contiguous`;
  }
  if (isDeep && major === "k" && layout.slabBytes === K_STEP_BYTES)
    return `one instruction would read two slabs of ${name}`;
  const unit =
    major === "mn" ? layout.slabBytes : Math.min(layout.slabBytes, (isDeep ? 2 : 1) * K_STEP_BYTES);
  const columns = Math.max(unit, CHUNK_BYTES) / layout.elementBytes;
  const multiple = major === "mn" ? columns : ROW_GROUP;
  if (step % multiple !== 0)
    return `${name} would be cut every ${step} elements, not at multiples of ${multiple}`;
  return (
    misalignment(name, region, row, ROW_GROUP, facts) ?? misalignment(name, region, column, columns, facts)
  );
}

/** The first reason for which no layout lets tensor cores read one of these. */
export function operandsObjection(
  operands: readonly (MatrixOperand | undefined)[],
  facts: IndexFacts,
): string | undefined {
  return operands
    .map((it) => it && objectionToEveryLayout(it.region, (layout) => matrixObjection(it, layout, facts)))
    .find(Boolean);
}

/** Cuts an extent into as few pieces of at most `limit` as it can: `[start, size]` for each. */
export function pieces(extent: number, limit: number): [number, number][] {
  return Array.from({ length: Math.ceil(extent / limit) }, (_, i) => [
    i * limit,
    Math.min(limit, extent - i * limit),
  ]);
}
