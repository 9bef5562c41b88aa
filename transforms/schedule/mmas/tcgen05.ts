import { usesPairs } from "../../../analysis/instructions/cta-pairs.ts";
import { tcgen05Objection } from "../../../analysis/instructions/tcgen05-plan.ts";
import { warpgroupObjection } from "../../../analysis/tmem/access-plan.ts";
import { METADATA_UNIT, tmemColumns } from "../../../analysis/tmem/columns.ts";
import { constant } from "../../../dialects/arith/index.ts";
import { MbarrierAllocOp, MbarrierGroupType, MbarrierWaitOp } from "../../../dialects/mbarrier/index.ts";
import { scaleSpan } from "../../../dialects/nvgpu/mma-types.ts";
import { Tcgen05CommitOp, Tcgen05CpOp, Tcgen05MmaOp } from "../../../dialects/tcgen05/index.ts";
import {
  elementOf,
  factorTypes,
  isValueOperand,
  type RegionOperand,
  SCALE_BLOCK,
  scaleExtents,
  whole,
} from "../../../dialects/tile/index.ts";
import {
  canFold,
  TmemAllocOp,
  TmemBufferType,
  TmemLoadOp,
  TmemStoreOp,
  tmemType,
} from "../../../dialects/tmem/index.ts";
import { bufferInfo } from "../../../interfaces/buffers.ts";
import { resolved } from "../../../interfaces/regions.ts";
import type { Type } from "../../../ir/index.ts";
import { type Builder, bitWidth, f32, hasType, i1, i32, TensorType, type Value } from "../../../ir/index.ts";
import { CHUNK_BYTES } from "../../../layout/index.ts";
import { alignUp } from "../../../numerics/integers.ts";
import { limits } from "../../../targets/index.ts";
import { gridPins } from "../loops/pins.ts";
import { Cursor } from "../loops/rings.ts";
import type { Sweep } from "../loops/sweep.ts";
import { isScaled, withPackedOperands, withSidesLoaded } from "./expansions.ts";
import type { Gemm, Site } from "./instruction.ts";
import { asTensor, type Instruction, isZero, problemOfGemm } from "./instruction.ts";
import { withKContiguous } from "./tf32-operands.ts";
import { Tiles } from "./tiles.ts";

/** An accumulator of 64 rows leaves half the lanes empty, unless it is folded. That takes an A in shared memory. */
function isFolded({ c: { type } }: Gemm, { grid }: Site): boolean {
  const isWide = type.shape[1] > limits.tmemColumns / 2;
  return canFold(type) && type.element === f32 && (gridPins.foldAccumulators.of(grid.op) || isWide);
}

function accumulatorType(gemm: Gemm, site: Site): TmemBufferType {
  const { shape, element } = gemm.c.type;
  return TmemBufferType.get({ ...tmemType(shape, element), folded: isFolded(gemm, site) });
}

function storedInTmem(
  builder: Builder,
  value: Value<TensorType>,
  name: string,
  scales = false,
): RegionOperand {
  const result = tmemType(value.type.shape, value.type.element, scales);
  const destination = whole(builder.create(TmemAllocOp, { result }, { name }).result);
  builder.create(TmemStoreOp, { value, destination });
  return destination;
}

/** Of the scales of A and of B. */
function scaleTypes(gemm: Gemm): TmemBufferType[] {
  const { m, n, k } = problemOfGemm(gemm);
  return [gemm.scaleA, gemm.scaleB].flatMap((scales, i) =>
    scales
      ? [tmemType(resolved(scaleExtents(scales, [m, n][i], k, gemm.interleaved)), elementOf(scales), true)]
      : [],
  );
}

export function objectionToTmemScales(gemm: Gemm): string | undefined {
  const { m, n, k } = problemOfGemm(gemm);
  const span = gemm.scaleA ? scaleSpan(factorTypes(gemm).a, elementOf(gemm.scaleA)) : 0;
  const depth = span * SCALE_BLOCK.columns;
  const isWhole = !span || (m % SCALE_BLOCK.rows === 0 && n % SCALE_BLOCK.rows === 0 && k % depth === 0);
  return isWhole
    ? undefined
    : `TMEM holds scales in blocks, so M and N must be multiples of ${SCALE_BLOCK.rows}, and K of ${depth}`;
}

/** Whether the MMA's scales reach TMEM by `tcgen05.cp`, without passing through registers. */
export function copiesScales({ interleaved, scaleA, scaleB }: Gemm): boolean {
  const isWholeSlot = (scales?: RegionOperand): boolean =>
    scales !== undefined &&
    !isValueOperand(scales) &&
    !scales.sizes &&
    scales.offsets.length <= 2 &&
    (bufferInfo(scales.buffer.type)?.shape.at(-1) ?? 1) % CHUNK_BYTES === 0;
  return interleaved && isWholeSlot(scaleA) && isWholeSlot(scaleB);
}

/** The TMEM that each stage of a loop takes for the MMA's scales. */
export function copiedScaleColumns(gemm: Gemm): number {
  return copiesScales(gemm) ? scaleTypes(gemm).reduce((sum, type) => sum + tmemColumns(type), 0) : 0;
}

/** Each slot of a ring of scales has a twin in TMEM, which is free whenever the slot is. So no copy waits for an MMA. */
function copiedToTmem(source: RegionOperand, type: TmemBufferType, sweep: Sweep): RegionOperand {
  const { builder } = sweep;
  const slots = bufferInfo(source.buffer.type)?.shape.slice(0, source.offsets.length) ?? [];
  const result = TmemBufferType.get({ ...type, shape: [...slots, ...type.shape] });
  const buffer = sweep.beforeScope(() => builder.create(TmemAllocOp, { result }, { name: "scales" }).result);
  const destination = { buffer, offsets: source.offsets };
  builder.create(Tcgen05CpOp, { source, destination });
  return destination;
}

/** For 16-bit inputs, a cell holds half of the codes of two rows. */
function inCellOrder(tiles: Tiles, metadata: Value<TensorType>, input: Type): Value<TensorType> {
  const [rows, columns] = metadata.type.shape;
  return bitWidth(input) === 8
    ? metadata
    : tiles.shuffle(metadata, [rows / 16, 2, 8, columns / 2, 2], [0, 4, 2, 3, 1]);
}

/** Its buffer is widened to whole pairs of columns, so that each slot of a ring starts at one. */
function metadataInTmem(builder: Builder, words: Value<TensorType>): RegionOperand {
  const { shape, element } = words.type;
  if (shape[1] % METADATA_UNIT === 0) return storedInTmem(builder, words, "metadata");
  const result = tmemType([shape[0], alignUp(shape[1], METADATA_UNIT)], element);
  const buffer = builder.create(TmemAllocOp, { result }, { name: "metadata" }).result;
  const destination = { buffer, offsets: [0, 0], sizes: shape };
  builder.create(TmemStoreOp, { value: words, destination });
  return destination;
}

/** Moves C, and an A in registers, into TMEM and the result back. `tile-keep-accumulators` removes the round trips. */
export const tcgen05: Instruction = {
  name: "tcgen05",
  prepare: (gemm, builder) =>
    withPackedOperands(
      builder,
      copiesScales(gemm) ? gemm : withKContiguous(withSidesLoaded(builder, gemm), builder),
    ),
  stages: (gemm, site) => ({ a: gemm.transposeA || gemm.packedA || isFolded(gemm, site), b: true }),
  objection(gemm, site) {
    const { warps, facts, grid, target } = site;
    if (gemm.c.type.element === i32 && !target.features.has("tcgen05Int8"))
      return `${target.name} has no tcgen05 MMA of integers`;
    if (usesPairs(grid.op)) return "the grid's other tcgen05 ops work on pairs of blocks";
    const objection =
      warpgroupObjection(warps.count) ??
      objectionToTmemScales(gemm) ??
      tcgen05Objection(problemOfGemm(gemm), facts, { scaled: isScaled(gemm) });
    if (objection) return objection;
    const columns = [gemm.a.buffer]
      .filter((value) => hasType(value, TensorType))
      .reduce(
        (sum, { type }) => sum + tmemColumns(tmemType(type.shape, type.element)),
        tmemColumns(accumulatorType(gemm, site)),
      );
    return columns > limits.tmemColumns
      ? `it needs ${columns} of TMEM's ${limits.tmemColumns} columns`
      : undefined;
  },
  emit(gemm, site, sweep) {
    const { builder } = sweep;
    const { b, c, transposeA, transposeB } = gemm;
    const d = whole(
      builder.create(TmemAllocOp, { result: accumulatorType(gemm, site) }, { name: "sum" }).result,
    );
    const fresh = isZero(c, site);
    if (!fresh) builder.create(TmemStoreOp, { value: c, destination: d });
    const a = isValueOperand(gemm.a) ? storedInTmem(builder, asTensor(gemm.a), "lhs") : gemm.a;
    const [scaleA, scaleB] = [gemm.scaleA, gemm.scaleB].map(
      (scales, i) =>
        scales &&
        (gemm.interleaved
          ? copiedToTmem(scales, scaleTypes(gemm)[i], sweep)
          : storedInTmem(builder, asTensor(scales), "scales", true)),
    );
    const metadata =
      gemm.metadata &&
      metadataInTmem(builder, inCellOrder(new Tiles(builder), asTensor(gemm.metadata), elementOf(a)));
    builder.create(Tcgen05MmaOp, {
      a,
      b,
      d,
      transposeA,
      transposeB,
      packed: gemm.packedA,
      scaleA,
      scaleB,
      metadata,
      accumulate: constant(builder, fresh ? 0 : 1, i1),
    });

    const fields = { count: 1, result: MbarrierGroupType.get({ size: 1 }) };
    const done = {
      group: sweep.beforeScope(() => builder.create(MbarrierAllocOp, fields, { name: "done" }).result),
      slot: 0,
    };
    const cursor = sweep.atScopeStart(() => new Cursor(builder, 1));
    builder.create(Tcgen05CommitOp, done);
    builder.create(MbarrierWaitOp, { ...done, parity: cursor.phase() });
    cursor.advance();
    return builder.create(TmemLoadOp, { source: d, result: c.type }).result;
  },
};
