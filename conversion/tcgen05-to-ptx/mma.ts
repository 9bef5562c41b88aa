/** One op becomes an instruction for each block of rows, piece of the columns and K step, in that order. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { type MmaProblem, problemOf } from "../../analysis/instructions/matrix-operand.ts";
import { misalignment } from "../../analysis/instructions/offsets.ts";
import { type MmaPlan, planMma, tmemOperandsObjection } from "../../analysis/instructions/tcgen05-plan.ts";
import { K_STEP_BYTES } from "../../dialects/nvgpu/mma-types.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { resolveScales, type Tcgen05Mma, Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import { type RegionOperand, type ResolvedRegion, resolved } from "../../dialects/tile/index.ts";
import { SCALE_BLOCK } from "../../dialects/tmem/index.ts";
import { LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { type Operation, opError, type Value } from "../../ir/index.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { asLeader } from "../thread/issue.ts";
import { checkMatrices, matrixDescriptor, matrixNeeds } from "../thread/shared-operands.ts";
import { tmemAddress } from "../thread/tmem-address.ts";
import { instructionDescriptor, type MmaInstruction, mmaKind } from "./instruction-descriptor.ts";

function planOf(view: Tcgen05Mma, facts: IndexFacts): [MmaProblem, MmaPlan] {
  const product = problemOf(view, view.d);
  const plan = planMma(product, { pair: view.pair, scaled: view.scaleA !== undefined });
  const objection = typeof plan === "string" ? plan : tmemOperandsObjection(product, plan, facts);
  if (objection || typeof plan === "string") throw opError(view.op, `cannot be lowered: ${objection}`);
  return [product, plan];
}

LayoutNeeds.attach(Tcgen05MmaOp, (view) => ({
  shared({ facts }) {
    const [, plan] = planOf(view, facts);
    return matrixNeeds([plan.a, plan.b], facts);
  },
}));

interface Scales {
  readonly region: ResolvedRegion;
  /** Which byte of its cell the first scale is. It goes into the instruction, so it must be a constant. */
  readonly firstByte: number;
}

function scalesOf(op: Operation, operand: RegionOperand, rows: number, k: number, facts: IndexFacts): Scales {
  const region = resolved(resolveScales(operand, rows, k));
  const [row, column] = [region.shape.length - 2, region.shape.length - 1];
  const start = facts.constant(region.offsets[column]);
  const objection =
    misalignment("the scales", region, row, SCALE_BLOCK.rows, facts) ??
    (start === undefined
      ? misalignment("the scales", region, column, SCALE_BLOCK.columns, facts)
      : undefined);
  if (objection) throw opError(op, `cannot be lowered: ${objection}`);
  return { region, firstByte: (start ?? 0) % SCALE_BLOCK.columns };
}

function addressOf(t: ThreadBuilder, region: ResolvedRegion | undefined, place: readonly number[]): Value {
  if (!region) throw new Error("an operand of tcgen05.mma is not a region");
  return t.i32(tmemAddress(t, region, place));
}

export const mmaPattern = threadPattern(Tcgen05MmaOp, (view, t) => {
  const { op, pair } = view;
  const { facts } = t.scope;
  const [product, plan] = planOf(view, facts);
  checkMatrices(t, op, [plan.a, plan.b]);
  const { m, n, k } = product;
  const scales = view.scaleA &&
    view.scaleB && [scalesOf(op, view.scaleA, m, k, facts), scalesOf(op, view.scaleB, n, k, facts)];
  const stepK = K_STEP_BYTES / plan.types.inputBytes;

  const issue = (
    row: number,
    [column, width]: readonly [number, number],
    step: number,
    guard: Value,
  ): void => {
    const byteOf = ({ firstByte }: Scales): number => (firstByte + step) % SCALE_BLOCK.columns;
    const instruction: MmaInstruction = {
      ...plan.types,
      m: plan.rows * (pair ? 2 : 1),
      n: width,
      aIsMnMajor: plan.a?.major === "mn",
      bIsMnMajor: plan.b.major === "mn",
      scaleBytes: scales && [byteOf(scales[0]), byteOf(scales[1])],
    };
    const at = step * stepK;
    t.create(ptx.Tcgen05MmaOp, {
      d: addressOf(t, product.d, [row, column]),
      a: plan.a ? matrixDescriptor(t, plan.a, [row, at], "tcgen05") : addressOf(t, product.a, [row, at]),
      b: matrixDescriptor(t, plan.b, [column, at], "tcgen05"),
      descriptor: t.constant(instructionDescriptor(instruction)),
      accumulate: step === 0 ? view.accumulate : t.predicate(true),
      scaleA: scales && addressOf(t, scales[0].region, [row, step]),
      scaleB: scales && addressOf(t, scales[1].region, [column, step]),
      kind: mmaKind(instruction),
      scaleVector: scales && "1X",
      pair,
      guard,
    });
  };
  asLeader(t, (guard) => {
    for (let row = 0; row < m; row += plan.rows) {
      for (const piece of plan.columns)
        for (let step = 0; step < k / stepK; step++) issue(row, piece, step, guard);
    }
  });
});
