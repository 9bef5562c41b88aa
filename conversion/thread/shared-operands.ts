/** Addresses and descriptors of regions of shared memory, as TMA and tensor cores take them. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import {
  DESCRIPTOR_UNIT,
  descriptorWords,
  matrixStrides,
  SHARED_OFFSET_MASK,
} from "../../analysis/instructions/matrix-descriptor.ts";
import { type MatrixOperand, matrixObjection } from "../../analysis/instructions/matrix-operand.ts";
import { staticSizes } from "../../analysis/instructions/offsets.ts";
import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import type { ResolvedRegion } from "../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import type { SharedNeed } from "../../interfaces/layout-needs.ts";
import { i64, type Operation, opError, type Value } from "../../ir/index.ts";
import type { Int, IntLike, ThreadBuilder } from "./index.ts";

/** The bytes, before any swizzle, from the buffer's start to a place that is given on the region's kept axes. */
export function byteOffset(t: ThreadBuilder, region: ResolvedRegion, place: readonly IntLike[]): Int {
  const sizes = staticSizes(region);
  const coordinates = region.offsets.map((offset, axis) => {
    // Only columns are divided among slabs, and that folds if their divisor is known.
    const multiple = axis === sizes.length - 1 ? t.scope.facts.divisor(offset) : 1;
    const start = t.int(offset, region.shape[axis] - sizes[axis], multiple);
    return start.plus(place[region.kept.indexOf(axis)] ?? 0);
  });
  return t.sharedOffset(sharedLayoutOf(region.buffer.type), coordinates);
}

/** A buffer's address, as the lowest field of a descriptor. */
export function descriptorStart(t: ThreadBuilder, buffer: Value): Value {
  const local = t.binary(arith.AndIOp, t.i32(t.address(buffer)), SHARED_OFFSET_MASK);
  return t.binary(arith.ShRUIOp, local, Math.log2(DESCRIPTOR_UNIT));
}

export function descriptorOf(t: ThreadBuilder, low: Value, high: number): Value {
  const parts = [low, t.constant(high)];
  return t.once(
    `descriptor ${parts.map(({ id }) => id)}`,
    () => t.create(ptx.PackOp, { parts, result: i64 }).result,
  );
}

/**
 * Of the wgmma that starts at row or column `mn` and at `k`. All that varies is added to the low word, and the
 * descriptors of one op differ by constants.
 */
export function wgmmaDescriptor(
  t: ThreadBuilder,
  { region, major }: MatrixOperand,
  [mn, k]: readonly [IntLike, number],
): Value {
  const { low, high } = descriptorWords(matrixStrides(sharedLayoutOf(region.buffer.type), major), "wgmma");
  const offset = byteOffset(t, region, major === "k" ? [mn, k] : [k, mn]);
  const start = descriptorStart(t, region.buffer);
  const units = t.div(offset, DESCRIPTOR_UNIT);
  const moved = units.isConstant ? start : t.binary(arith.AddIOp, start, t.i32(units.variablePart));
  return descriptorOf(t, t.binary(arith.AddIOp, moved, low + units.constant), high);
}

export function matrixNeeds(
  operands: readonly (MatrixOperand | undefined)[],
  facts: IndexFacts,
): SharedNeed[] {
  return operands.flatMap((operand): SharedNeed[] =>
    operand
      ? [{ buffer: operand.region.buffer, objection: (layout) => matrixObjection(operand, layout, facts) }]
      : [],
  );
}

/** Inference has met these needs, unless the IR was written or edited after it. */
export function checkMatrices(
  t: ThreadBuilder,
  op: Operation,
  operands: readonly (MatrixOperand | undefined)[],
): void {
  for (const { buffer, objection } of matrixNeeds(operands, t.scope.facts)) {
    const problem = objection(sharedLayoutOf(buffer.type));
    if (problem) throw opError(op, `cannot be lowered: ${problem}`);
  }
}
