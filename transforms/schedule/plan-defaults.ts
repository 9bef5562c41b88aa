/** When a part of the schedule pays, for grids that do not say. */

import { registersAtEntry, registersFor, SCALAR_REGISTERS } from "../../analysis/register-pressure.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { GemmOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { bitWidth, bodyOf, collect, elementCount, UseIndex } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { Dependences } from "./loops/dependences.ts";
import type { Context } from "./loops/grid-pass.ts";
import { bestSharing } from "./loops/multicast.ts";
import { peakRegisters } from "./loops/pressure.ts";
import { splitRegisters } from "./loops/registers.ts";
import { type Stream, sliceOf } from "./loops/streams.ts";
import { bytesOf, pairOf } from "./loops/transports.ts";
import { problemOfGemm, staged } from "./mmas/instruction.ts";
import { copiedScaleColumns } from "./mmas/tcgen05.ts";
import { wgmma } from "./mmas/wgmma.ts";

/** Past this, a producer's warpgroup leaves the consumers too few registers. */
export const MOST_CONSUMER_WARPS = 16;
/** With fewer points than this along its axis, a cluster's idle block costs more than multicast saves. */
const LEAST_POINTS_TO_PAD = 16;
/** For each thread of a consumer group. */
const MOST_PING_PONG_ACCUMULATORS = 128;
/** Above this many 16-bit operations for each byte loaded, L2 keeps up, and a cluster only couples its blocks. */
const AMPLE_INTENSITY = 120;

/** Whether a producer's warpgroup can join without making the consumers spill. */
export function hasRoomForProducer(grid: Grid, { target }: Context): boolean {
  const isWhole = grid.warps % limits.warpsPerWarpgroup === 0;
  if (!target.features.has("setmaxnreg") || !isWhole || grid.warps > MOST_CONSUMER_WARPS) return false;
  const sums = collect(grid.body, GemmOp).map(({ c }) => registersFor([c.type], grid.warps));
  const needed = Math.max(0, ...sums) + SCALAR_REGISTERS;
  const { warps, handOver } = splitRegisters(grid.warps, target);
  const fitsBeside = needed <= (handOver?.consumer ?? registersAtEntry(warps));
  return target.features.has("tcgen05") || fitsBeside || needed > registersAtEntry(grid.warps);
}

export function strainsL2(grid: Grid, streams: readonly Stream[]): boolean {
  const products = collect(grid.body, GemmOp).map(problemOfGemm);
  const copies = streams.filter(({ parent }) => parent !== grid.op).flatMap((stream) => stream.copies);
  const operations = products.reduce(
    (sum, { m, n, k, elements }) => sum + (m * n * k * bitWidth(elements.a)) / 8,
    0,
  );
  return operations < AMPLE_INTENSITY * copies.reduce((sum, copy) => sum + bytesOf(pairOf(copy)), 0);
}

/**
 * Whether a loop's load is the same along two or more axes of the grid, as a convolution's filters are. Nearly all
 * CTAs in flight then ask for the same lines, and a cluster costs more by coupling its CTAs than it saves.
 * A single element, such as a step's scale, is too little to count.
 */
export function loadsInUnison(grid: Grid, streams: readonly Stream[], { facts }: Context): boolean {
  const origins = grid.body.arguments.filter((origin) => facts.range(origin).max > 0);
  return streams.some((stream) => {
    if (stream.parent === grid.op || elementCount(stream.buffer.type.shape) === 1) return false;
    const slice = sliceOf([stream], grid);
    return origins.filter((origin) => !slice.has(origin)).length > 1;
  });
}

export function defaultMulticast(grid: Grid, streams: readonly Stream[], context: Context): number {
  const sharing = bestSharing(grid, streams, 2, context);
  if (!sharing) return 1;
  const [bound, step] = [grid.bounds, grid.steps].map((list) => context.facts.constant(list[sharing.axis]));
  const points = bound !== undefined && step !== undefined ? Math.ceil(bound / step) : Infinity;
  return points % 2 === 1 && points < LEAST_POINTS_TO_PAD ? 1 : 2;
}

/** One warpgroup leaves the tensor cores idle during its epilogue, and leaves registers for a second. */
export function paysToDouble(grid: Grid, context: Context): boolean {
  const products = collect(grid.body, GemmOp);
  if (grid.warps !== limits.warpsPerWarpgroup || products.length !== 1) return false;
  // mma.sync needs a consumer group's spare registers for its operands.
  const site = { ...context, grid, warps: { first: 0, count: grid.warps, blockWarps: grid.warps } };
  if (wgmma.objection(staged(products[0], wgmma.stages(products[0], site)), site)) return false;
  return elementCount(products[0].c.type.shape) <= MOST_PING_PONG_ACCUMULATORS * grid.warps * limits.warpSize;
}

const LEAST_STREAMING_REGISTERS = 80;

/**
 * How many CTAs ptxas should leave room for, in a grid without MMAs whose loads run ahead. Left alone, it spends
 * registers on hiding a latency that the rings already hide.
 */
export function residentCtas(
  grid: Grid,
  streams: readonly Stream[],
  sharedBytes: number,
  { target }: Context,
): number {
  const uses = UseIndex.of(grid.op);
  const blocks = [grid.body, ...streams.map(({ block }) => block)];
  const live = blocks.map((block) =>
    peakRegisters(bodyOf(block), block, block !== grid.body, grid.warps, uses),
  );
  const registers = Math.max(LEAST_STREAMING_REGISTERS, Math.max(...live) + SCALAR_REGISTERS);
  const most = Math.min(
    target.sharedBytesPerSm / sharedBytes,
    target.threadsPerSm / (grid.warps * limits.warpSize),
  );
  let ctas = 1;
  while (ctas + 1 <= most && registersAtEntry((ctas + 1) * grid.warps) >= registers) ctas++;
  return ctas;
}

/** Scales that are copied to TMEM take some of it for each stage. Accumulators keep half. */
export function stagesThatTmemHolds(grid: Grid): number {
  const columns = collect(grid.body, GemmOp).reduce((sum, gemm) => sum + copiedScaleColumns(gemm), 0);
  return Math.max(2, Math.floor(limits.tmemColumns / 2 / columns));
}

/** Whether tiles differ in how long their loops run: by their place in the grid, or by what they load. */
export function isUneven(grid: Grid, streams: readonly Stream[]): boolean {
  const bounds = streams
    .flatMap(({ parent }) => ForOp.match(parent) ?? [])
    .flatMap((loop) => [loop.lowerBound, loop.upperBound]);
  const slice = Dependences.of(grid.op).sliceOf(bounds, (item) => item === grid.op);
  return grid.body.arguments.some((origin) => slice.has(origin));
}
