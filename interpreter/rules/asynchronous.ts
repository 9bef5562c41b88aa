/**
 * mbarriers and the copies that signal them. An asynchronous op takes effect as soon as it is issued, which
 * a program that waits properly cannot tell. Finding a missing wait is the simulator's job.
 */

import * as mbarrier from "../../dialects/mbarrier/index.ts";
import { PassTurnOp, TakeTurnOp } from "../../dialects/named_barrier/index.ts";
import * as nvgpu from "../../dialects/nvgpu/index.ts";
import * as tcgen05 from "../../dialects/tcgen05/index.ts";
import { type Index, keptSizes, type RegionPair, resolved } from "../../dialects/tile/index.ts";
import type { OpDefinition, Operation } from "../../ir/index.ts";
import { bitWidth } from "../../ir/index.ts";
import { countElements, elementBytes } from "../../numerics/index.ts";
import { limits } from "../../targets/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import { combiners } from "../combiners.ts";
import { interleavedPosition } from "../products.ts";
import { transfer, wholeWindow } from "../regions.ts";
import type { Task } from "../scheduling.ts";
import { elementName, Fault, zeros } from "../values.ts";
import { transferRows } from "./memory.ts";

class Mbarrier {
  phase = 0;
  pending: number;
  /** Bytes expected and not yet landed. They may land first, which makes this negative. */
  bytes = 0;

  constructor(readonly count: number) {
    this.pending = count;
  }

  arrive(expectedBytes = 0): void {
    if (this.pending === 0) throw new Fault(`arrives at a barrier whose ${this.count} arrivals are all in`);
    this.pending--;
    this.addBytes(expectedBytes);
  }

  addBytes(bytes: number): void {
    this.bytes += bytes;
    if (this.pending > 0 || this.bytes !== 0) return;
    this.phase++;
    this.pending = this.count;
  }
}

class MbarrierGroup {
  constructor(readonly barriers: readonly Mbarrier[]) {}
}

function barrierOf(agent: Agent, { group, slot }: mbarrier.BarrierFields): Mbarrier {
  const { barriers } = agent.object(group, MbarrierGroup);
  const barrier = barriers[agent.index(slot)];
  if (!barrier) throw new Fault(`names barrier ${agent.index(slot)} of a group of ${barriers.length}`);
  return barrier;
}

function* barrierIn(
  agent: Agent,
  view: mbarrier.BarrierFields & { op: Operation },
  rank: number,
): Task<Mbarrier> {
  return barrierOf(yield* agent.inBlock(view.op, rank, [view.group]), view);
}

function awaitPhase(
  agent: Agent,
  view: mbarrier.BarrierFields & { op: Operation },
  ended: (phase: number) => boolean,
): Task {
  const barrier = barrierOf(agent, view);
  const what = (): string =>
    `waits for phase ${barrier.phase} of %${view.group.name ?? "barrier"}[${agent.index(view.slot)}], ` +
    `which lacks ${barrier.pending} of ${barrier.count} arrivals and ${barrier.bytes} bytes`;
  return agent.waitUntil(view.op, () => ended(barrier.phase), what);
}

/** The blocks that a multicast mask names; without one, this block. */
function ranksOf(agent: Agent, mask: Index | undefined): number[] {
  if (mask === undefined) return [agent.block.rank];
  return [...Array(16).keys()].filter((rank) => (agent.index(mask) >> rank) & 1);
}

defineRule(mbarrier.MbarrierAllocOp, ({ count, result }, agent) =>
  agent.allocate(
    result,
    new MbarrierGroup(Array.from({ length: result.type.size }, () => new Mbarrier(count))),
  ),
);

defineRule(mbarrier.MbarrierArriveOp, function* (view, agent) {
  const { expect = 0, remote = agent.block.rank, per } = view;
  const barrier = yield* barrierIn(agent, view, agent.index(remote));
  const { warps, thread } = agent.place;
  const warpsIn = { thread: 1 / limits.warpSize, warp: 1, warpgroup: limits.warpsPerWarpgroup };
  const arrivals = thread || !per ? 1 : Math.ceil(warps.count / warpsIn[per]);
  const bytes = agent.index(expect);
  if (bytes < 0 || bytes > limits.mbarrierCount)
    throw new Fault(`can expect 0 to ${limits.mbarrierCount} bytes, but got ${bytes}`);
  for (let i = 0; i < arrivals; i++) barrier.arrive(bytes);
});

defineRule(mbarrier.MbarrierExpectOp, function* (view, agent) {
  (yield* barrierIn(agent, view, agent.block.rank)).addBytes(agent.index(view.bytes));
});

defineRule(mbarrier.MbarrierWaitOp, (view, agent) => {
  const parity = agent.index(view.parity) & 1;
  return awaitPhase(agent, view, (phase) => (phase & 1) !== parity);
});

defineRule(mbarrier.MbarrierSyncOp, (view, agent) => {
  const barrier = barrierOf(agent, view);
  const joined = barrier.phase;
  const threads = agent.place.thread ? 1 : agent.place.warps.count * limits.warpSize;
  for (let i = 0; i < threads; i++) barrier.arrive();
  return awaitPhase(agent, view, (phase) => phase > joined);
});

defineRule(nvgpu.TmaLoadOp, function* (view, agent) {
  const regions = nvgpu.copiedRegions(view);
  const { destination } = regions;
  const sizes = keptSizes(destination).map((size) => agent.index(size));
  const bytes = countElements(sizes) * elementBytes(elementName(destination.element));
  for (const rank of ranksOf(agent, view.multicast)) {
    transfer(agent, regions, undefined, yield* agent.inBlock(view.op, rank, [destination.buffer]));
    (yield* barrierIn(agent, view, view.pair ? rank & ~1 : rank)).addBytes(-bytes);
  }
});

// Blocks run one after another, so there is nothing to gain by taking another's work.
defineRule(nvgpu.TryCancelOp, (view, agent) => barrierOf(agent, view).addBytes(-nvgpu.REPLY_BYTES));
defineRule(nvgpu.CancelledBlockOp, () => [-1n]);

defineRule(nvgpu.TmaStoreOp, (view, agent) =>
  transfer(agent, nvgpu.copiedRegions(view), view.reduce && combiners[view.reduce]),
);
defineRule(nvgpu.CpAsyncOp, (view, agent) => transferRows(agent, view));
defineRule(nvgpu.CpAsyncArriveOp, (view, agent) => {
  const barrier = barrierOf(agent, view);
  for (let i = 0; i < agent.place.warps.count * limits.warpSize; i++) barrier.arrive();
});

defineRule(tcgen05.Tcgen05CommitOp, function* (view, agent) {
  for (const rank of ranksOf(agent, view.multicast)) (yield* barrierIn(agent, view, rank)).arrive();
});

/** Scales lie in shared memory in blocks of 128 rows by 4, each with its rows interleaved in quarters. */
function copyScales(agent: Agent, { source, destination }: RegionPair): void {
  const words = wholeWindow(agent, source).read();
  const perWord = bitWidth(source.element) / 8;
  const bytesOf = (word: number | bigint): bigint[] =>
    Array.from({ length: perWord }, (_, at) => BigInt.asIntN(8, BigInt(word) >> BigInt(8 * at)));
  const packed = perWord === 1 ? words : [...words].flatMap(bytesOf);
  const window = wholeWindow(agent, destination);
  const groups = window.extents[window.extents.length - 1];
  const scales = zeros(typeof packed[0] === "bigint", packed.length);
  for (let at = 0; at < scales.length; at++)
    scales[at] = packed[interleavedPosition(Math.floor(at / groups), at % groups, groups)];
  window.write(scales);
}

/** The blocks in which a tcgen05 op acts. */
export function pairRanks({ block }: Agent, pair: boolean): number[] {
  return pair ? [block.rank & ~1, block.rank | 1] : [block.rank];
}

defineRule(tcgen05.Tcgen05CpOp, function* (view, agent) {
  const copy = tcgen05.holdsScales(view.destination) ? copyScales : transfer;
  for (const rank of pairRanks(agent, view.pair)) {
    const local = yield* agent.inBlock(view.op, rank, [view.source.buffer, view.destination.buffer]);
    copy(local, resolved(tcgen05.resolveTmemCopy(view)));
  }
});

const orderingOnly: readonly OpDefinition[] = [
  mbarrier.MbarrierInvalidateOp,
  nvgpu.TmaStoreCommitOp,
  nvgpu.TmaStoreWaitOp,
  nvgpu.CpAsyncCommitOp,
  nvgpu.CpAsyncWaitOp,
  nvgpu.FenceProxyOp,
  TakeTurnOp,
  PassTurnOp,
  tcgen05.Tcgen05FenceOp,
];
for (const definition of orderingOnly) defineRule(definition, () => undefined);
