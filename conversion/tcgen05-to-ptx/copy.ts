/** Copies from shared memory to TMEM: a matrix in pieces of 128 rows by 32 or 16 bytes, or scales by the block. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { descriptorWords } from "../../analysis/instructions/matrix-descriptor.ts";
import { type MatrixOperand, matrixObjection, pieces } from "../../analysis/instructions/matrix-operand.ts";
import { bytesPerElement, misalignment, staticSizes } from "../../analysis/instructions/offsets.ts";
import { blockObjection } from "../../analysis/tmem/access-plan.ts";
import { rowsPerBlock } from "../../analysis/tmem/cells.ts";
import { K_STEP_BYTES } from "../../dialects/nvgpu/mma-types.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { holdsScales, resolveTmemCopy, Tcgen05CpOp } from "../../dialects/tcgen05/index.ts";
import { type RegionPair, type ResolvedRegion, resolved, SCALE_BLOCK } from "../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import { LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { opError, type Value } from "../../ir/index.ts";
import { CHUNK_BYTES, ROW_GROUP, type SharedLayout } from "../../layout/index.ts";
import { limits } from "../../targets/index.ts";
import { type Int, type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { byteOffset } from "../thread/shared-operands.ts";
import { tmemAddress } from "../thread/tmem-address.ts";
import { issue, prepareDescriptor, prepareMatrix } from "./issue.ts";

const ROWS = limits.tmemLanes;

function asMatrix(region: ResolvedRegion): MatrixOperand {
  return { name: "the source", region, major: "k", step: ROWS };
}

function scaleSourceObjection(
  source: ResolvedRegion,
  layout: SharedLayout,
  facts: IndexFacts,
): string | undefined {
  if (layout.slabBytes !== 0) return "blocks of scales are read in plain row-major order";
  const last = source.shape.length - 1;
  const gapless = staticSizes(source).every(
    (size, axis) => axis <= source.kept[0] || size === source.shape[axis],
  );
  if (!gapless || (last > 0 && source.shape[last] % CHUNK_BYTES !== 0)) {
    return "blocks of scales must be consecutive bytes, in rows that are a multiple of 16 long";
  }
  return misalignment("the source", source, last, CHUNK_BYTES, facts);
}

function sourceObjection(
  { source, destination }: RegionPair,
  layout: SharedLayout,
  facts: IndexFacts,
): string | undefined {
  return holdsScales(destination)
    ? scaleSourceObjection(source, layout, facts)
    : matrixObjection(asMatrix(source), layout, facts);
}

function destinationObjection(destination: ResolvedRegion, facts: IndexFacts): string | undefined {
  const { shape, kept, buffer } = destination;
  const column = shape.length - 1;
  if (kept.length !== 2 || kept[0] !== column - 1)
    return `the destination must be a matrix in the last two axes of ${buffer.type}`;
  if (rowsPerBlock(shape) !== ROWS)
    return `tcgen05.cp fills ${ROWS} rows at a time, but ${buffer.type} has no multiple of that`;
  const unit = holdsScales(destination) ? SCALE_BLOCK.columns : CHUNK_BYTES / bytesPerElement(destination);
  const columns = staticSizes(destination)[column];
  if (columns % unit !== 0)
    return `tcgen05.cp fills ${unit} columns at a time, but the region has ${columns}`;
  return (
    blockObjection("the destination", destination, facts) ??
    misalignment("the destination", destination, column, unit, facts)
  );
}

LayoutNeeds.attach(Tcgen05CpOp, (view) => ({
  shared({ facts }) {
    const regions = resolved(resolveTmemCopy(view));
    return [
      { buffer: regions.source.buffer, objection: (layout) => sourceObjection(regions, layout, facts) },
    ];
  },
}));

type Emit = (shape: "128x256b" | "128x128b" | "32x128b.warpx4", to: Int, from: () => Value) => void;

function copyScales(t: ThreadBuilder, { source, destination }: RegionPair, emit: Emit): void {
  const [rows, columns] = staticSizes(destination).slice(-2);
  const words = descriptorWords(
    { slabBytes: CHUNK_BYTES, leadingBytes: 0, strideBytes: ROW_GROUP * CHUNK_BYTES },
    "tcgen05",
  );
  let offset = byteOffset(t, source, []);
  for (const [row] of pieces(rows, SCALE_BLOCK.rows)) {
    for (const [column] of pieces(columns, SCALE_BLOCK.columns)) {
      emit(
        "32x128b.warpx4",
        tmemAddress(t, destination, [row, column]),
        prepareDescriptor(t, source.buffer, offset, words),
      );
      offset = offset.plus(SCALE_BLOCK.rows * SCALE_BLOCK.columns);
    }
  }
}

function copyMatrix(t: ThreadBuilder, { source, destination }: RegionPair, emit: Emit): void {
  const [rows, columns] = staticSizes(destination).slice(-2);
  const widest = K_STEP_BYTES / bytesPerElement(source);
  for (const [row] of pieces(rows, ROWS)) {
    for (const [column, width] of pieces(columns, widest)) {
      const from = prepareMatrix(t, asMatrix(source), [row, column]);
      emit(width === widest ? "128x256b" : "128x128b", tmemAddress(t, destination, [row, column]), from);
    }
  }
}

export const copyPattern = threadPattern(Tcgen05CpOp, (view, t) => {
  const { op, pair } = view;
  const { facts } = t.scope;
  const regions = resolved(resolveTmemCopy(view));
  const objection =
    destinationObjection(regions.destination, facts) ??
    sourceObjection(regions, sharedLayoutOf(regions.source.buffer.type), facts);
  if (objection) throw opError(op, `cannot be lowered: ${objection}`);
  const copy = holdsScales(regions.destination) ? copyScales : copyMatrix;
  issue(t, () => {
    const instructions: (() => void)[] = [];
    copy(t, regions, (shape, to, from) => {
      const { base, offset } = t.split(to);
      instructions.push(() =>
        t.create(ptx.Tcgen05CpOp, { address: base, offset, source: from(), shape, pair }),
      );
    });
    return instructions;
  });
});
