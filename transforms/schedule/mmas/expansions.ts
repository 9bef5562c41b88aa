import { depthOf, pieces } from "../../../analysis/instructions/matrix-operand.ts";
import * as arith from "../../../dialects/arith/index.ts";
import { AbsFOp, FmaOp } from "../../../dialects/math/index.ts";
import { mmaTypes, scalingObjection } from "../../../dialects/nvgpu/mma-types.ts";
import {
  BitcastOp,
  ConcatOp,
  densityOf,
  elementOf,
  FIRST_POSITIONS,
  factorTypes,
  IotaOp,
  isNibble,
  isValueOperand,
  SCALE_BLOCK,
  scaleExtents,
} from "../../../dialects/tile/index.ts";
import type { RegionOperand } from "../../../interfaces/regions.ts";
import { resolved, resolveRegion, toOperand, whole } from "../../../interfaces/regions.ts";
import type { Builder, ProducerLookup, Type, Value } from "../../../ir/index.ts";
import {
  bf16,
  bitWidth,
  FloatType,
  f4E2M1FN,
  f8E4M3FN,
  f8E8M0FNU,
  f16,
  f32,
  IntegerType,
  i4,
  i8,
  i32,
  type TensorType,
  tensorType,
  withElementType,
} from "../../../ir/index.ts";
import { gcd } from "../../../numerics/index.ts";
import { Elements } from "../../expand/elements.ts";
import { Integers } from "../loops/integers.ts";
import type { Gemm } from "./instruction.ts";
import { alongK, asTensor, problemOfGemm } from "./instruction.ts";
import { Tiles } from "./tiles.ts";

/** Batched, sparse, 4-bit and block-scaled MMAs in terms of plain ones, for where no instruction takes them. */

/** Computes an MMA that is one step simpler. */
export type Multiply = (gemm: Gemm) => Value;

const NO_EXTRAS = {
  packedA: false,
  packedB: false,
  interleaved: false,
  scaleA: undefined,
  scaleB: undefined,
  metadata: undefined,
} as const;

export function isScaled({ scaleA, scaleB }: Gemm): boolean {
  return Boolean(scaleA ?? scaleB);
}

export function isBatched({ c }: Gemm): boolean {
  return c.type.shape.length === 3;
}

export function isPlain(gemm: Gemm): boolean {
  return (
    !isBatched(gemm) && !gemm.metadata && !isScaled(gemm) && !Object.values(factorTypes(gemm)).some(isNibble)
  );
}

function eachOfBatch(tiles: Tiles, gemm: Gemm, multiply: Multiply): Value {
  const { builder } = tiles;
  const [batch, ...shape] = gemm.c.type.shape;
  const memberOf = (operand: RegionOperand, position: number): RegionOperand => {
    if (isValueOperand(operand)) return whole(tiles.pick(asTensor(operand), 0, position));
    const region = resolved(resolveRegion(operand));
    const axis = region.shape.length - 3;
    const offsets = region.offsets.with(axis, new Integers(builder).offset(region.offsets[axis], position));
    return toOperand({ ...region, offsets, sizes: region.sizes.with(axis, 1) }) ?? operand;
  };
  const sources = Array.from({ length: batch }, (_, i) => {
    const sum = multiply({
      ...gemm,
      a: memberOf(gemm.a, i),
      b: memberOf(gemm.b, i),
      c: tiles.pick(gemm.c, 0, i),
    });
    return tiles.reshape(tiles.tensor(sum), [1, ...shape]);
  });
  return builder.create(ConcatOp, { sources, dim: 0, result: gemm.c.type }).result;
}

/** A sparse A with its zeros. */
function decompressed(tiles: Tiles, gemm: Gemm, metadata: RegionOperand): Value {
  const { m, k, elements } = problemOfGemm(gemm);
  const e = new Elements(tiles.builder);
  const pairs = tiles.reshape(tiles.load(gemm.a, [m, k / 2]), [m, k / 4, 2]);
  const codes = tiles.broadcast(tiles.widen(tiles.bitcast(tiles.load(metadata), i4), i32), 2, 4);
  const places = tiles.builder.create(IotaOp, { dim: 2, result: codes.type }).result;
  const dense = [0, 1].reduce<Value>(
    (others, i) => {
      const place = e.apply(arith.AndIOp, e.apply(arith.ShRUIOp, codes, 2 * i), 3);
      return e.select(e.compare("eq", place, places), tiles.broadcast(tiles.pick(pairs, 2, i), 2, 4), others);
    },
    arith.constant(tiles.builder, 0, withElementType(codes.type, elements.a)),
  );
  return tiles.reshape(tiles.tensor(dense), [m, k]);
}

/** The same MMA with its scales and metadata in registers, as plain matrices. */
export function withSidesLoaded(builder: Builder, gemm: Gemm): Gemm {
  const tiles = new Tiles(builder);
  const { m, n, k } = problemOfGemm(gemm);
  const plain = (scales: RegionOperand | undefined, rows: number): RegionOperand | undefined => {
    if (!scales) return undefined;
    const shape = resolved(scaleExtents(scales, rows, k, gemm.interleaved));
    if (!gemm.interleaved) return whole(tiles.load(scales, shape));
    const blocks = [
      rows / SCALE_BLOCK.rows,
      shape[1] / SCALE_BLOCK.columns,
      32,
      SCALE_BLOCK.rows / 32,
      SCALE_BLOCK.columns,
    ];
    return whole(tiles.shuffle(tiles.load(scales), blocks, [0, 3, 2, 1, 4], shape));
  };
  const metadata = gemm.metadata && whole(tiles.load(gemm.metadata));
  return {
    ...gemm,
    scaleA: plain(gemm.scaleA, m),
    scaleB: plain(gemm.scaleB, n),
    interleaved: false,
    metadata,
  };
}

/** Rows past a tensor's end load metadata of zero, which the hardware does not take. Every other word is at least this. */
export function withValidMetadata(builder: Builder, gemm: Gemm): Gemm {
  if (!gemm.metadata) return gemm;
  const words = new Tiles(builder).load(gemm.metadata);
  return { ...gemm, metadata: whole(new Elements(builder).apply(arith.MaxUIOp, words, FIRST_POSITIONS)) };
}

/** The narrowest type that holds both operands and that tensor cores multiply. Undefined if they will do as they are. */
function commonType(a: Type, b: Type): Type | undefined {
  const isByte = (type: Type): boolean => bitWidth(type) === 8;
  if (a === b ? !isNibble(a) : FloatType.is(a) && FloatType.is(b) && isByte(a) && isByte(b)) return undefined;
  if (IntegerType.is(a) && IntegerType.is(b)) return i8;
  const wide = [a, b].filter((type) => bitWidth(type) > 8);
  return wide.length === 2 || [a, b].includes(f8E8M0FNU) ? f32 : (wide[0] ?? bf16);
}

/** Whether such an element times such a scale needs no rounding in the wide type. */
function scalesExactly(element: Type, scale: Type, wide: Type): boolean {
  if (!FloatType.is(wide)) return false;
  return scale === f8E8M0FNU ? wide !== f16 : isNibble(element) && scale === f8E4M3FN;
}

function scalesAs(tiles: Tiles, scales: Value<TensorType>, element: Type): Value<TensorType> {
  const wide = tiles.widen(scales, element);
  // Tensor cores read these scales without their sign.
  return scales.type.element === f8E4M3FN
    ? tiles.tensor(tiles.builder.create(AbsFOp, { operand: wide }).result)
    : wide;
}

/** Sums of fewer values than this cost more to scale than their operands do. */
const LEAST_PARTIAL_SUM = 128;

/** Widens the operands that need it. Those are in registers anyway, so they take their scales there, where that is exact. */
function withWideOperands(tiles: Tiles, gemm: Gemm): Gemm {
  const { m, n, k, elements } = problemOfGemm(gemm);
  const isFine = (scales?: RegionOperand): boolean =>
    scales !== undefined &&
    elementOf(scales) === f8E8M0FNU &&
    k / asTensor(scales).type.shape[1] < LEAST_PARTIAL_SUM;
  const paysToWiden = bitWidth(elements.a) === 8 && isFine(gemm.scaleA) && isFine(gemm.scaleB);
  const wide = commonType(elements.a, elements.b) ?? (paysToWiden ? bf16 : undefined);
  const widen = (
    side: "a" | "b",
    rows: number,
    isKLast: boolean,
    scales?: RegionOperand,
  ): [RegionOperand, RegionOperand?] => {
    if (!wide || elements[side] === wide) return [gemm[side], scales];
    const stored = tiles.load(gemm[side], isKLast ? [rows, k / densityOf(gemm)[side]] : [k, rows]);
    const values = tiles.widen(
      stored.type.element === elements[side] ? stored : tiles.bitcast(stored, elements[side]),
      wide,
    );
    if (!scales || !scalesExactly(elements[side], elementOf(scales), wide)) return [whole(values), scales];
    const factors = tiles.stretch(tiles.stretch(scalesAs(tiles, asTensor(scales), wide), 0, rows), 1, k);
    return [
      whole(
        new Elements(tiles.builder).apply(
          arith.MulFOp,
          values,
          isKLast ? factors : tiles.permute(factors, [1, 0]),
        ),
      ),
    ];
  };
  const [a, scaleA] = widen("a", m, !gemm.transposeA, gemm.scaleA);
  const [b, scaleB] = widen("b", n, gemm.transposeB, gemm.scaleB);
  return { ...gemm, ...NO_EXTRAS, a, b, scaleA, scaleB };
}

/** Sums each stretch of K over which the scales stay the same, and scales that sum. */
function scalePartialSums(tiles: Tiles, gemm: Gemm, multiply: Multiply): Value {
  const { builder } = tiles;
  const { m, n, k, elements } = problemOfGemm(gemm);
  const sides = [gemm.scaleA, gemm.scaleB].flatMap((scales, axis) =>
    scales ? [{ axis, scales: asTensor(scales), span: k / asTensor(scales).type.shape[1] }] : [],
  );
  const zero = tiles.tensor(
    arith.constant(builder, 0, tensorType([m, n], IntegerType.is(elements.a) ? i32 : f32)),
  );
  const unscaled = { ...gemm, ...NO_EXTRAS, c: zero };
  return pieces(
    k,
    sides.reduce((common, { span }) => gcd(common, span), k),
  ).reduce<Value>((c, stretch) => {
    const partial = tiles.widen(
      tiles.tensor(multiply({ ...unscaled, ...alongK(builder, unscaled, stretch) })),
      f32,
    );
    const factor = sides
      .map(({ axis, scales, span }): Value => {
        const line = tiles.stretch(
          scalesAs(tiles, tiles.pick(scales, 1, Math.floor(stretch[0] / span)), f32),
          0,
          [m, n][axis],
        );
        return tiles.broadcast(line, 1 - axis, [n, m][axis]);
      })
      .reduce((lhs, rhs) => builder.create(arith.MulFOp, { lhs, rhs }).result);
    return builder.create(FmaOp, { a: partial, b: factor, c }).result;
  }, gemm.c);
}

/** For an MMA that is not plain. */
export function expand(builder: Builder, given: Gemm, multiply: Multiply): Value {
  const tiles = new Tiles(builder);
  if (isBatched(given)) return eachOfBatch(tiles, given, multiply);
  if (given.metadata)
    return multiply({ ...given, ...NO_EXTRAS, a: whole(decompressed(tiles, given, given.metadata)) });
  const gemm = withWideOperands(tiles, withSidesLoaded(builder, given));
  return isScaled(gemm) ? scalePartialSums(tiles, gemm, multiply) : multiply(gemm);
}

/** Why the tensor cores that take block scales cannot take this MMA's, if they cannot. */
export function objectionToScales(gemm: Gemm): string | undefined {
  const { m, n, k, elements } = problemOfGemm(gemm);
  const types = mmaTypes(elements.a, elements.b, elements.d);
  if (typeof types === "string") return types;
  const sides = [gemm.scaleA, gemm.scaleB].flatMap((scales, i) =>
    scales ? [{ scales, rows: [m, n][i] }] : [],
  );
  const spans = sides.map(({ scales, rows }) => {
    const [height, width] = resolved(scaleExtents(scales, rows, k, gemm.interleaved));
    return height === rows ? k / width : 0;
  });
  const depth = depthOf({ elements, sparse: false });
  return (
    scalingObjection(
      types,
      sides.map(({ scales }) => elementOf(scales)),
      spans,
    ) ?? (k % depth === 0 ? undefined : `K is not a multiple of ${depth}`)
  );
}

/** The same MMA with fp4 tensors as the bytes that tensor cores read. */
export function withPackedOperands(builder: Builder, gemm: Gemm, uses?: ProducerLookup): Gemm {
  const tiles = new Tiles(builder);
  const pack = (operand: RegionOperand, isKLast: boolean): RegionOperand => {
    if (elementOf(operand) !== f4E2M1FN) return operand;
    const tensor = asTensor(operand);
    const bytes = uses?.producer(tensor, BitcastOp)?.source;
    if (isKLast && bytes?.type.element === i8) return whole(bytes);
    return whole(tiles.bitcast(isKLast ? tensor : tiles.permute(tensor, [1, 0]), i8));
  };
  if (factorTypes(gemm).a !== f4E2M1FN) return gemm;
  const [a, b] = [pack(gemm.a, !gemm.transposeA), pack(gemm.b, gemm.transposeB)];
  return { ...gemm, a, b, transposeA: false, transposeB: true, packedA: true, packedB: true };
}
