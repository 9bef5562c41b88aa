/**
 * Two blocks that multicast B to each other can instead keep half of it each, and multiply as a pair. That
 * halves B's shared memory, and the tensor cores' reads of it.
 */

import { type MmaProblem, problemOf } from "../../../analysis/instructions/matrix-operand.ts";
import { planMma } from "../../../analysis/instructions/tcgen05-plan.ts";
import { ClusterRankOp, copiedRegions } from "../../../dialects/nvgpu/index.ts";
import type * as pipe from "../../../dialects/pipe/index.ts";
import { buildWhen } from "../../../dialects/scf/index.ts";
import { GemmOp, type RegionOperand, SharedType, toOperand } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { type Builder, collect, type Value, type ViewOf } from "../../../ir/index.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Integers } from "../loops/integers.ts";
import { bestSharing, canMulticast } from "../loops/multicast.ts";
import type { Stream } from "../loops/streams.ts";
import { transportOf } from "../loops/streams.ts";
import { isPlain } from "../mmas/expansions.ts";
import { copiesScales } from "../mmas/tcgen05.ts";
import type { IssuePlan } from "./plan.ts";

type Load = ViewOf<typeof pipe.CopyOp>;

/** Each half of B is still a whole number of the narrowest swizzled slabs. */
const HALF_MULTIPLE = 32;

function canPair(product: MmaProblem): boolean {
  return product.n % (2 * HALF_MULTIPLE) === 0 && typeof planMma(product, { pair: true }) !== "string";
}

/** A pair must lie along an axis on which such streams are shared. */
export function holdsB({ buffer, readers }: Stream): boolean {
  return readers.every((op) => GemmOp.match(op)?.b.buffer === buffer);
}

/** Each block of a pair needs all of these. */
function holdsScalesOfB({ buffer, readers }: Stream): boolean {
  return readers.every((op) => GemmOp.match(op)?.scaleB?.buffer === buffer);
}

/** The streams that pairing would halve in a portable grid. None if its MMAs are not all fit for pairs. */
export function streamsToHalve(grid: Grid, streams: readonly Stream[], context: Context): Stream[] {
  const sharing = context.target.features.has("tcgen05")
    ? bestSharing(grid, streams.filter(holdsB), 2, context)
    : undefined;
  if (!sharing) return [];
  const origin = grid.body.arguments[sharing.axis];
  const shared = streams.filter((stream) => canMulticast(stream, grid, origin, 2, context));
  const fit =
    collect(grid.body, GemmOp).every(
      (gemm) =>
        shared.some(({ buffer }) => gemm.b.buffer === buffer) &&
        canPair(problemOf(gemm, gemm.c.type)) &&
        (isPlain(gemm) || copiesScales(gemm)),
    ) &&
    shared.every((stream) => holdsB(stream) || holdsScalesOfB(stream)) &&
    streams.every((stream) => transportOf(stream, context) === "tma") &&
    streams.every(({ readers }) => readers.every((op) => GemmOp.is(op)));
  return fit ? shared.filter(holdsB) : [];
}

/** For each ring of a B, the axis that its columns lie along. Undefined if the MMAs cannot be paired. */
export function halvedAxes({ mmaWarps, rings }: IssuePlan, grid: Grid): Map<Value, number> | undefined {
  const [rank] = grid.body.arguments;
  const loads = rings.flatMap((ring) => ring.loads);
  const products = mmaWarps.flatMap((mmaWarp) => mmaWarp.products);
  const inStep =
    grid.cluster === 2 &&
    rings.every((ring) => !ring.readByConsumers) &&
    loads.every(({ threads }) => !threads) &&
    mmaWarps.every(
      ({ slice, channels }) =>
        !slice.has(rank) && channels.flat().every(({ buffer }) => !SharedType.is(buffer.type)),
    );
  const axes = new Map<Value, number>();
  for (const mma of products) {
    const product = problemOf(mma, mma.d);
    const { b } = product;
    const own = loads.filter(({ destination }) => destination.buffer === b?.buffer);
    if (!b || own.length === 0 || !canPair(product)) return undefined;
    const axis = b.kept[mma.transposeB ? 0 : 1];
    const usedWhole =
      b.kept.every((kept) => kept >= b.shape.length - 2 && b.sizes[kept] === b.shape[kept]) &&
      (axes.get(b.buffer) ?? axis) === axis;
    if (!usedWhole || !own.every(multicastsWholeSlot) || products.some(({ a }) => a.buffer === b.buffer))
      return undefined;
    axes.set(b.buffer, axis);
  }
  const scales = mmaWarps.flatMap(({ copies }) => copies.map(({ source }) => source.buffer));
  const onlyHalvesAreShared = loads.every(
    ({ destination, multicast }) =>
      !multicast || axes.has(destination.buffer) || scales.includes(destination.buffer),
  );
  return inStep && onlyHalvesAreShared ? axes : undefined;
}

function multicastsWholeSlot(load: Load): boolean {
  const { kept, sizes, shape } = copiedRegions(load).destination;
  const [rows, columns] = kept;
  return (
    load.multicast && kept.length === 2 && sizes[rows] === shape[rows] && sizes[columns] === shape[columns]
  );
}

/** The regions that give a block its own columns of B, in place of a multicast of all of them. */
export function ownHalf(
  builder: Builder,
  load: Load,
  axis: number,
  halved: Value,
): { source: RegionOperand; destination: RegionOperand } {
  const { source, destination } = copiedRegions(load);
  const cut = source.kept[destination.kept.indexOf(axis)];
  const half = destination.shape[axis] / 2;
  const integers = new Integers(builder);
  const start = integers.offset(
    source.offsets[cut],
    integers.multiply(builder.create(ClusterRankOp, {}).result, half),
  );
  return {
    source:
      toOperand({
        ...source,
        offsets: source.offsets.with(cut, start),
        sizes: source.sizes.with(cut, half),
      }) ?? load.source,
    destination: { buffer: halved, offsets: destination.offsets.slice(0, destination.kept[0]) },
  };
}

export function inEvenCta(builder: Builder, build: () => void): void {
  buildWhen(builder, new Integers(builder).compare("eq", builder.create(ClusterRankOp, {}).result, 0), build);
}
