/**
 * Two blocks that multicast B to each other can instead keep half of it each, and multiply as a pair. That
 * halves B's shared memory, and the tensor cores' reads of it.
 */

import { type Product, productOf } from "../../../analysis/instructions/matrix-operand.ts";
import { planMma } from "../../../analysis/instructions/tcgen05-plan.ts";
import { ClusterRankOp, copiedRegions, type TmaLoadOp } from "../../../dialects/nvgpu/index.ts";
import { GemmOp, type RegionOperand, SharedType, toOperand } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { type Builder, collect, type Value, type ViewOf } from "../../../ir/index.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Integers } from "../loops/integers.ts";
import { bestSharing, canMulticast } from "../loops/multicast.ts";
import type { Stream } from "../loops/streams.ts";
import type { IssuePlan } from "./plan.ts";

type Load = ViewOf<typeof TmaLoadOp>;

/** Each half of B is still a whole number of the narrowest swizzled slabs. */
const HALF_MULTIPLE = 32;

function canPair(product: Product): boolean {
  return product.n % (2 * HALF_MULTIPLE) === 0 && typeof planMma(product, { pair: true }) !== "string";
}

/** A pair must lie along an axis on which such streams are shared. */
export function holdsB({ buffer, readers }: Stream): boolean {
  return readers.every((op) => GemmOp.match(op)?.b.buffer === buffer);
}

/** The streams that pairing would halve in a portable grid. None if its products are not all fit for pairs. */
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
        shared.some(({ buffer }) => gemm.b.buffer === buffer) && canPair(productOf(gemm, gemm.c.type)),
    ) &&
    shared.every(holdsB) &&
    streams.every(({ readers }) => readers.every((op) => GemmOp.is(op)));
  return fit ? shared : [];
}

/** For each ring of a B, the axis that its columns lie along. Undefined if the products cannot be paired. */
export function halvedAxes({ issuers, rings }: IssuePlan, grid: Grid): Map<Value, number> | undefined {
  const [rank] = grid.body.arguments;
  const loads = rings.flatMap((ring) => ring.loads);
  const products = issuers.flatMap((issuer) => issuer.products);
  const inStep =
    grid.cluster === 2 &&
    rings.every((ring) => !ring.readByWorkers) &&
    issuers.every(
      ({ slice, channels }) =>
        !slice.has(rank) && channels.flat().every(({ buffer }) => !SharedType.is(buffer.type)),
    );
  const axes = new Map<Value, number>();
  for (const mma of products) {
    const product = productOf(mma, mma.d);
    const { b } = product;
    const own = loads.filter(({ destination }) => destination.buffer === b?.buffer);
    if (!b || own.length === 0 || !canPair(product)) return undefined;
    const axis = b.kept[mma.transposeB ? 0 : 1];
    const usedWhole =
      b.kept.every((kept) => kept >= b.shape.length - 2 && b.sizes[kept] === b.shape[kept]) &&
      (axes.get(b.buffer) ?? axis) === axis;
    if (!usedWhole || !own.every(fillsHalfOfSlot) || products.some(({ a }) => a.buffer === b.buffer))
      return undefined;
    axes.set(b.buffer, axis);
  }
  const onlyHalvesAreShared = loads.every(
    ({ destination, multicast }) => multicast === undefined || axes.has(destination.buffer),
  );
  return inStep && onlyHalvesAreShared ? axes : undefined;
}

function fillsHalfOfSlot(load: Load): boolean {
  const { kept, sizes, shape } = copiedRegions(load).destination;
  const [rows, columns] = kept;
  return (
    load.multicast !== undefined &&
    kept.length === 2 &&
    sizes[rows] === shape[rows] / 2 &&
    sizes[columns] === shape[columns]
  );
}

/** The regions that give a block its own columns of B, in place of a multicast of half its rows. */
export function ownHalf(
  builder: Builder,
  load: Load,
  axis: number,
  halved: Value,
): { source: RegionOperand; destination: RegionOperand } {
  const { source, destination } = copiedRegions(load);
  const [rows, columns] = source.kept;
  const slot = { buffer: halved, offsets: destination.offsets.slice(0, destination.kept[0]) };
  if (axis === destination.kept[0]) return { source: load.source, destination: slot };
  const integers = new Integers(builder);
  const [height, width] = [destination.shape[destination.kept[0]], destination.shape[axis] / 2];
  const offsets = source.offsets
    .with(rows, integers.subtract(source.offsets[rows], destination.offsets[destination.kept[0]]))
    .with(
      columns,
      integers.offset(
        source.offsets[columns],
        integers.multiply(builder.create(ClusterRankOp, {}).result, width),
      ),
    );
  const sizes = source.sizes.with(rows, height).with(columns, width);
  return { source: toOperand({ ...source, offsets, sizes }) ?? load.source, destination: slot };
}
