/** One op becomes an instruction for each block of rows, piece of the columns and K step, in that order. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { depthOf, type MmaProblem, pieces, problemOf } from "../../analysis/instructions/matrix-operand.ts";
import { misalignment } from "../../analysis/instructions/offsets.ts";
import { type MmaPlan, planMma, tmemOperandsObjection } from "../../analysis/instructions/tcgen05-plan.ts";
import { blockObjection } from "../../analysis/tmem/access-plan.ts";
import { METADATA_UNIT } from "../../analysis/tmem/columns.ts";
import { scaleSpan } from "../../dialects/nvgpu/mma-types.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { resolveScales, type Tcgen05Mma, Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import {
  densityOf,
  elementOf,
  METADATA_SPAN,
  type RegionOperand,
  type ResolvedRegion,
  resolved,
  SCALE_BLOCK,
} from "../../dialects/tile/index.ts";
import { LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { resolveRegion } from "../../interfaces/regions.ts";
import { opError, type Value } from "../../ir/index.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { checkMatrices, matrixNeeds } from "../thread/shared-operands.ts";
import { tmemAddress } from "../thread/tmem-address.ts";
import { instructionDescriptor, type MmaInstruction, mmaKind } from "./instruction-descriptor.ts";
import { issue, prepareMatrix } from "./issue.ts";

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

function scalesOf(
  { op, packed }: Tcgen05Mma,
  operand: RegionOperand,
  rows: number,
  k: number,
  perStep: number,
  facts: IndexFacts,
): Scales {
  const region = resolved(resolveScales(operand, rows, k, packed));
  const [row, column] = [region.shape.length - 2, region.shape.length - 1];
  const start = facts.constant(region.offsets[column]);
  const objection =
    misalignment("the scales", region, row, SCALE_BLOCK.rows, facts) ??
    misalignment("the scales", region, column, start === undefined ? SCALE_BLOCK.columns : perStep, facts);
  if (objection) throw opError(op, `cannot be lowered: ${objection}`);
  return { region, firstByte: (start ?? 0) % SCALE_BLOCK.columns };
}

function slotObjection({ shape, offsets }: ResolvedRegion, facts: IndexFacts): string | undefined {
  const words = shape[shape.length - 1];
  const isFirst = offsets.slice(0, -1).every((offset) => facts.constant(offset) === 0);
  return isFirst || words % METADATA_UNIT === 0
    ? undefined
    : `the metadata must start at an even column, so its buffer needs rows of a multiple of ${METADATA_UNIT} words, but has ${words}`;
}

function metadataOf({ op, metadata }: Tcgen05Mma, facts: IndexFacts): ResolvedRegion | undefined {
  const region = metadata && resolved(resolveRegion(metadata));
  const objection =
    region &&
    (blockObjection("the metadata", region, facts) ??
      slotObjection(region, facts) ??
      misalignment("the metadata", region, region.shape.length - 1, METADATA_UNIT, facts));
  if (objection) throw opError(op, `cannot be lowered: ${objection}`);
  return region;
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
  const stepK = depthOf(product);
  const density = densityOf(view);
  const scalesPerStep = view.scaleA ? stepK / scaleSpan(product.elements.a, elementOf(view.scaleA)) : 0;
  const scales = view.scaleA &&
    view.scaleB && [
      scalesOf(view, view.scaleA, m, k, scalesPerStep, facts),
      scalesOf(view, view.scaleB, n, k, scalesPerStep, facts),
    ];
  const metadata = metadataOf(view, facts);

  const prepare = (row: number, [column, width]: readonly [number, number], step: number): (() => void) => {
    const byteOf = ({ firstByte }: Scales): number =>
      (firstByte + step * scalesPerStep) % SCALE_BLOCK.columns;
    const at = step * stepK;
    const word = at / METADATA_SPAN;
    const instruction: MmaInstruction = {
      ...plan.types,
      m: plan.rows * (pair ? 2 : 1),
      n: width,
      aIsMnMajor: plan.a?.major === "mn",
      bIsMnMajor: plan.b.major === "mn",
      scaleBytes: scales && [byteOf(scales[0]), byteOf(scales[1])],
      hasFineScales: scalesPerStep === 4,
      sparsitySelector: metadata && (word % METADATA_UNIT) / 2,
    };
    const a = plan.a
      ? prepareMatrix(t, plan.a, [row, at / density.a])
      : addressOf(t, product.a, [row, at / density.a]);
    const b = prepareMatrix(t, plan.b, [column, at / density.b]);
    const fields = {
      d: addressOf(t, product.d, [row, column]),
      metadata: metadata && addressOf(t, metadata, [row, word - (word % METADATA_UNIT)]),
      descriptor: t.constant(instructionDescriptor(instruction)),
      accumulate: step === 0 ? view.accumulate : t.predicate(true),
      scaleA: scales && addressOf(t, scales[0].region, [row, step * scalesPerStep]),
      scaleB: scales && addressOf(t, scales[1].region, [column, step * scalesPerStep]),
      kind: mmaKind(instruction),
      scaleVector: scales && ptx.scaleVectorOf(scalesPerStep),
      pair,
    };
    return () => t.create(ptx.Tcgen05MmaOp, { ...fields, a: typeof a === "function" ? a() : a, b: b() });
  };
  issue(t, () =>
    pieces(m, plan.rows).flatMap(([row]) =>
      plan.columns.flatMap((piece) => pieces(k, stepK).map((_, step) => prepare(row, piece, step))),
    ),
  );
});
