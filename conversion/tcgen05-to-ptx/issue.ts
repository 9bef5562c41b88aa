/**
 * The form in which ptxas spends least on a run of MMAs or copies:
 *
 *     first = {address, strides}                  outside, from where it can leave a loop
 *     if (elected) { mma first;  mma first + 2;  mma first + 4;  ... }
 *
 * It sets up the uniform registers of each guarded instruction anew, but shares them within such a branch, and only
 * there adds to a descriptor in one instruction. It then removes the branch, if that is short.
 */

import {
  DESCRIPTOR_UNIT,
  type DescriptorWords,
  descriptorWords,
  matrixStrides,
} from "../../analysis/instructions/matrix-descriptor.ts";
import type { MatrixOperand } from "../../analysis/instructions/matrix-operand.ts";
import * as arith from "../../dialects/arith/index.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import type { Value } from "../../ir/index.ts";
import type { Int, ThreadBuilder } from "../thread/index.ts";
import { asLeader } from "../thread/issue.ts";
import { byteOffset, descriptorOf, descriptorStart } from "../thread/shared-operands.ts";

/** ptxas keeps a branch around eight MMAs and their sums. */
const INSTRUCTIONS_PER_BRANCH = 4;

/** `prepare` builds what lies outside the branches, and gives a builder for each instruction. */
export function issue(t: ThreadBuilder, prepare: () => readonly (() => void)[]): void {
  asLeader(t, (elected) => {
    const instructions = prepare();
    for (let first = 0; first < instructions.length; first += INSTRUCTIONS_PER_BRANCH) {
      t.when(elected, () => {
        for (const build of instructions.slice(first, first + INSTRUCTIONS_PER_BRANCH)) build();
      });
    }
  });
}

/** Builds what the descriptors of one op have in common. The result builds the rest. */
export function prepareDescriptor(
  t: ThreadBuilder,
  buffer: Value,
  offset: Int,
  { low, high }: DescriptorWords,
): () => Value {
  const units = t.div(offset, DESCRIPTOR_UNIT);
  const start = t.binary(arith.AddIOp, descriptorStart(t, buffer), low);
  const first = descriptorOf(
    t,
    units.isConstant ? start : t.binary(arith.AddIOp, start, t.i32(units.variablePart)),
    high,
  );
  return () => (units.constant === 0 ? first : t.binary(arith.AddIOp, first, units.constant));
}

/** For the instruction that starts at row or column `mn` and at `k`. */
export function prepareMatrix(
  t: ThreadBuilder,
  { region, major }: MatrixOperand,
  [mn, k]: readonly [number, number],
): () => Value {
  const words = descriptorWords(matrixStrides(sharedLayoutOf(region.buffer.type), major), "tcgen05");
  return prepareDescriptor(t, region.buffer, byteOffset(t, region, major === "k" ? [mn, k] : [k, mn]), words);
}
