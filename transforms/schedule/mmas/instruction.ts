/** What the ways of computing a `tile.gemm` have in common. */

import { type MmaProblem, problemOf } from "../../../analysis/instructions/matrix-operand.ts";
import { ExtFOp, uniformConstant } from "../../../dialects/arith/index.ts";
import { isFp8, mmaTypes } from "../../../dialects/nvgpu/mma-types.ts";
import {
  AllocOp,
  densityOf,
  GemmOp,
  type RegionOperand,
  type ResolvedRegion,
  SliceOp,
  StoreOp,
  sharedType,
  toOperand,
  whole,
} from "../../../dialects/tile/index.ts";
import type { Grid, Warps } from "../../../dialects/tile/scope.ts";
import {
  type Builder,
  f32,
  hasType,
  TensorType,
  type Type,
  UseIndex,
  Value,
  type ViewOf,
  withElementType,
} from "../../../ir/index.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Integers } from "../loops/integers.ts";
import type { Sweep } from "../loops/sweep.ts";

export type Gemm = Omit<ViewOf<typeof GemmOp>, "result">;

export interface Site extends Context {
  readonly grid: Grid;
  readonly warps: Warps;
}

export interface Instruction {
  readonly name: string;
  /** The same MMA in a form that suits the instruction better. */
  prepare?(gemm: Gemm, builder: Builder): Gemm;
  /** Which tensor operands must go through shared memory first. */
  stages(gemm: Gemm, site: Site): { readonly a: boolean; readonly b: boolean };
  /** Why it cannot compute an MMA whose operands are staged, if it cannot. */
  objection(gemm: Gemm, site: Site): string | undefined;
  emit(gemm: Gemm, site: Site, sweep: Sweep): Value;
}

export function createGemm(builder: Builder, gemm: Gemm): Value {
  // One that was derived from an op's view still names that op's result.
  return builder.create(GemmOp, { ...gemm, result: gemm.c.type }).result;
}

export function problemOfGemm(gemm: Gemm): MmaProblem {
  return problemOf(gemm, gemm.c.type);
}

/** Without a builder, only the operands' types change, which is enough to ask for objections. */
export function staged(gemm: Gemm, which: ReturnType<Instruction["stages"]>, builder?: Builder): Gemm {
  const stage = (operand: RegionOperand): RegionOperand => {
    const value = operand.buffer;
    if (!TensorType.is(value.type)) return operand;
    const type = sharedType(value.type.shape, value.type.element);
    const destination = whole(
      builder?.create(AllocOp, { result: type }, { name: "staged" }).result ?? new Value(type),
    );
    builder?.create(StoreOp, { value, destination });
    return destination;
  };
  return { ...gemm, a: which.a ? stage(gemm.a) : gemm.a, b: which.b ? stage(gemm.b) : gemm.b };
}

export function isZero(value: Value, { func }: Context): boolean {
  return Number(uniformConstant(value, UseIndex.of(func))) === 0;
}

/** Whether the tensor cores' own fp8 sums would be less exact than the MMA asks for. */
export function needsPromotion(gemm: Gemm, { target }: Context): boolean {
  const { a, b, d } = problemOfGemm(gemm).elements;
  const types = mmaTypes(a, b, d);
  const narrow = typeof types !== "string" && isFp8(types.a) && target.features.has("narrowFp8Sums");
  return narrow && d === f32 && gemm.precision !== "fast";
}

export function widen(builder: Builder, source: Value, element: Type): Value {
  return builder.create(ExtFOp, { source, result: withElementType(source.type, element) }).result;
}

/** Some of the rows (axis 0) or columns (axis 1) of an operand, as it is stored. */
export function partOf(
  builder: Builder,
  operand: RegionOperand,
  region: ResolvedRegion | undefined,
  axis: number,
  [start, size]: readonly [number, number],
): RegionOperand {
  const { type } = operand.buffer;
  if (TensorType.is(type)) {
    if (size === type.shape[axis]) return operand;
    const result = TensorType.get({ shape: type.shape.with(axis, size), element: type.element });
    return whole(
      builder.create(SliceOp, { source: operand.buffer, offsets: [0, 0].with(axis, start), result }).result,
    );
  }
  const stored = region?.kept[axis] ?? axis;
  if (!region || size === region.sizes[stored]) return operand;
  const offsets = region.offsets.with(stored, new Integers(builder).offset(region.offsets[stored], start));
  return toOperand({ ...region, offsets, sizes: region.sizes.with(stored, size) }) ?? operand;
}

/** The operands for one stretch of K. */
export function alongK(
  builder: Builder,
  gemm: Gemm,
  stretch: readonly [number, number],
): Pick<Gemm, "a" | "b" | "scaleA" | "scaleB" | "metadata"> {
  const { a, b, k } = problemOfGemm(gemm);
  const [start, size] = stretch;
  const stored = (density: number): [number, number] => [start / density, size / density];
  const beside = (operand: RegionOperand | undefined): RegionOperand | undefined =>
    operand && partOf(builder, operand, undefined, 1, stored(k / asTensor(operand).type.shape[1]));
  return {
    a: partOf(builder, gemm.a, a, gemm.transposeA ? 0 : 1, stored(densityOf(gemm).a)),
    b: partOf(builder, gemm.b, b, gemm.transposeB ? 1 : 0, stored(densityOf(gemm).b)),
    scaleA: beside(gemm.scaleA),
    scaleB: beside(gemm.scaleB),
    metadata: beside(gemm.metadata),
  };
}

/** For scales or metadata that have been loaded. */
export function asTensor({ buffer }: RegionOperand): Value<TensorType> {
  if (hasType(buffer, TensorType)) return buffer;
  throw new TypeError(`${buffer.type} is not in registers`);
}
