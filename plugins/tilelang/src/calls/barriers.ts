/** Barriers of every kind, and the TMA copies that signal them. */
import { elementCount, findOp, i32, index, type Operation, type Value } from "tile-opt";
import { cf, mbarrier, named_barrier, nvgpu, tile } from "tile-opt/dialects";
import type { Index } from "tile-opt/memory";
import { type BarrierGroup, type Context, Restart } from "../context.ts";
import { when, whenActive } from "../control/branches.ts";
import { WARP } from "../control/threads.ts";
import { inMemory } from "../memory/access.ts";
import { areAlike, windowOf } from "../memory/addressed.ts";
import type { Declaration } from "../memory/buffers.ts";
import { describe, type Region, targetOf, within } from "../memory/regions.ts";
import { type Call, callOf, findCall, integersOf } from "../tree.ts";
import { Affine, Unknown } from "../values/affine.ts";
import { all, compareIndices, either, formOf, TRUE } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import type { AnyOp } from "../values/emitter.ts";
import { bitwise, floorMod, floorQuotient, integerDatum } from "../values/integers.ts";
import { bitsInMemory } from "../values/types.ts";
import { overRegions, pairOf } from "./copies.ts";
import type { CallRule, CallRules } from "./rule.ts";

/** For `T.sync_threads()` across roles. TileLang's own passes take the low ids, and users those after them. */
const BLOCK_BARRIER = 15;

/** Each run of equal counts is a group. Warps arrive in place of their threads until a single thread is seen to. */
export function allocateBarriers(c: Context, { op, name, scope, result }: Declaration): void {
  const counts =
    integersOf(op.attributes.arrivals) ?? c.refuse(`the barriers '${name}' have no arrival counts`);
  const isClustered = c.kernel.clusterRank.constant === undefined;
  const starts = counts.flatMap((count, at) => (count === counts[at - 1] ? [] : [at]));
  const groups = starts.map((first, at): BarrierGroup => {
    const size = (starts[at + 1] ?? counts.length) - first;
    const countsWarps = counts[first] % WARP === 0 && !c.kernel.decisions.countThreads.has(result);
    const fields = {
      count: counts[first] / (countsWarps ? WARP : 1),
      cluster: isClustered && (scope === "shared.cluster_barrier" || signalsOthers(c)),
      result: mbarrier.MbarrierGroupType.get({ size }),
    };
    return {
      first,
      size,
      countsWarps,
      value: c.create(mbarrier.MbarrierAllocOp, fields, { name, location: op.location }).result,
    };
  });
  c.kernel.barriers.set(result, groups);
}

export interface Barrier {
  readonly group: Value;
  readonly slot: Index;
  readonly isCluster: boolean;
  readonly countsWarps: boolean;
  /** Says that something other than whole warps arrives here. */
  countThreads(): void;
}

export function onBarrier(c: Context, pointer: Value, use: (barrier: Barrier) => void): void {
  whenActive(c, () => onEachGroup(c, pointer, use));
}

function onEachGroup(c: Context, pointer: Value, use: (barrier: Barrier) => void): void {
  c.requireCollective("an operation on an mbarrier");
  const target = targetOf(c, pointer);
  const owner = c.tree.owner(target.buffer);
  const groups = owner && c.kernel.barriers.get(owner.result);
  if (!owner || !groups) c.refuse("this needs a barrier from T.alloc_barrier or T.alloc_cluster_barrier");
  const position = c.form("indices" in target ? target.indices[0] : target.offset);
  for (const [at, { first, size, value, countsWarps }] of groups.entries()) {
    const bounds = [
      at > 0 && compareIndices(c, "ge", position, first),
      at < groups.length - 1 && compareIndices(c, "lt", position, first + size),
    ];
    const countThreads = (): void => {
      if (!countsWarps) return;
      c.kernel.decisions.countThreads.add(owner.result);
      throw new Restart(c.kernel.decisions);
    };
    when(
      c,
      all(
        c,
        bounds.filter((bound) => bound !== false),
      ),
      () =>
        use({
          group: value,
          slot: c.index(position.minus(first)),
          isCluster: owner.scope === "shared.cluster_barrier",
          countsWarps,
          countThreads,
        }),
    );
  }
}

/** Runs `build` in each thread that the conditions on thread numbers let through. */
function inActiveThreads(c: Context, build: () => void): void {
  const { threads, team } = c.position;
  const starts = threads.filter((thread, at) => threads[at - 1] !== thread - 1);
  const ends = threads.filter((thread, at) => threads[at + 1] !== thread + 1);
  const body = c.block([index], ([thread]) => {
    const number = Affine.of(
      new Unknown(thread, [], { min: 0n, max: BigInt(Math.ceil(team.count / WARP) * WARP - 1) }),
    ).plus(team.first);
    const runs = starts.map((start, at) =>
      all(c, [compareIndices(c, "ge", number, start), compareIndices(c, "le", number, ends[at])]),
    );
    when(
      c,
      runs.reduce((a, b) => either(c, a, b)),
      build,
    );
  });
  c.create(tile.PerThreadOp, { body });
}

function arrive(c: Context, pointer: Value, more: { remote?: Value; expect?: Value } = {}): void {
  const [remote, expect] = [more.remote, more.expect].map((value) => value && c.index(c.form(value)));
  const { threads, team } = c.position;
  const isWhole = threads.length === team.count && team.count % WARP === 0;
  onBarrier(c, pointer, ({ group, slot, countsWarps, countThreads }) => {
    if (!isWhole || expect !== undefined) countThreads();
    const fields = { group, slot, remote, expect };
    if (countsWarps) c.emit(mbarrier.MbarrierArriveOp, { ...fields, per: "warp" });
    else if (threads.length === 1) c.emit(mbarrier.MbarrierArriveOp, fields);
    else {
      // Those that arrive stand for work that all the team's threads have shared.
      c.emit(tile.SyncOp, {});
      c.awaitMmas();
      inActiveThreads(c, () => c.emit(mbarrier.MbarrierArriveOp, fields));
    }
  });
}

function wait(c: Context, { args }: Call): void {
  const parity = c.index(formOf(c, cast(c, c.evaluate(args[1]), i32)));
  onBarrier(c, args[0], ({ group, slot }) => c.emit(mbarrier.MbarrierWaitOp, { group, slot, parity }));
}

const hasKeyword = (c: Context, name: string): boolean =>
  findOp(c.kernel.root, (op) => callOf(op)?.keywords.has(name) === true) !== undefined;
const usesPairs = (c: Context): boolean => hasKeyword(c, "use_2cta");
const signalsOthers = (c: Context): boolean => usesPairs(c) || hasKeyword(c, "cluster_mask");

const TMA_ALIGNMENT = 16;

/** TMA faults on rows that start anywhere else, so where the compiler could not prove it, the kernel checks it. */
function withAlignedRows(c: Context, region: Region): Region {
  const { buffer, indices } = region;
  const [start, unit] = [
    indices[indices.length - 1],
    Affine.of((8 * TMA_ALIGNMENT) / bitsInMemory(buffer.type)),
  ];
  const rest = floorMod(c, start, unit, i32);
  if (buffer.storage.space !== "global" || rest.constant !== undefined) return region;
  c.emit(cf.AssertOp, {
    arg: c.condition(compareIndices(c, "eq", rest, 0)),
    msg: "the rows of a T.tma_copy must start at a multiple of 16 bytes",
  });
  return { ...region, indices: indices.with(-1, floorQuotient(c, start, unit, i32).times(unit.offset)) };
}

function tmaCopy(c: Context, call: Call): void {
  const pair = pairOf(c, call);
  const [source, destination] = [pair.source, pair.destination].map((region) => withAlignedRows(c, region));
  const [barrier, mask] = ["barrier", "cluster_mask"].map((name) => call.keywords.get(name));
  overRegions(c, [pair.leading, source, destination], (position) => {
    const [from, to] = [source, destination].map((region) => {
      const access = inMemory(c, within(region, position));
      return access && windowOf(c, access);
    });
    const spaces = [source, destination].map(({ buffer }) => buffer.storage.space).join(" to ");
    if (
      !from?.isWhole ||
      !to?.isWhole ||
      !areAlike(from.sides, to.sides) ||
      !["global to shared", "shared to global"].includes(spaces)
    )
      c.refuse(`TMA cannot copy ${describe(source)} to ${describe(destination)}`);
    const regions = { source: from.region, destination: to.region };
    if (spaces === "shared to global") {
      c.emit(nvgpu.TmaStoreOp, regions);
      c.emit(nvgpu.TmaStoreCommitOp, {});
      return;
    }
    const bytes =
      (elementCount(to.sides.map(({ size }) => size)) * bitsInMemory(destination.buffer.storage.type)) / 8;
    c.moved({ parallel: undefined }, () =>
      onBarrier(
        c,
        barrier ?? c.refuse("a T.tma_copy into shared memory needs a barrier"),
        ({ group, slot, isCluster }) => {
          // A pair's MMA waits in the even block for the bytes of both.
          const pair = isCluster && usesPairs(c);
          const isLeader = pair ? compareIndices(c, "eq", c.kernel.clusterRank, 0) : TRUE;
          when(c, isLeader, () =>
            c.emit(mbarrier.MbarrierExpectOp, { group, slot, bytes: pair ? 2 * bytes : bytes }),
          );
          const ranks = mask ? c.number(mask, "the cluster mask") : 0;
          const load = (multicast?: number) => () =>
            c.emit(nvgpu.TmaLoadOp, { ...regions, group, slot, pair, multicast });
          if (ranks === 0) return load()();
          // The lowest rank of the mask loads for all of it, and a block outside it for itself.
          const [rank, lowest] = [c.kernel.clusterRank, Math.log2(ranks & -ranks)];
          const isOutside = compareIndices(
            c,
            "eq",
            bitwise(c, "and", bitwise(c, "shr", Affine.of(ranks), rank, i32), Affine.of(1), i32),
            0,
          );
          return when(c, compareIndices(c, "eq", rank, lowest), load(ranks), () =>
            when(c, isOutside, load()),
          );
        },
      ),
    );
  });
}

/** Within one team the compiler places the barriers, so only those that other warps take part in are kept. */
function syncThreads(c: Context, { args, result }: Call): void {
  const { team, threads, mask, parallel } = c.position;
  const reaching = team.reaching?.get(result) ?? team.count;
  const [id, count] = [args[1], args[2]].map((arg) => arg && c.form(arg));
  const others = count ?? Affine.of(id ? elementCount(c.kernel.threads) : reaching);
  const meetsArrivals = id && findCall(c.kernel.root, (name) => name === "named_barrier_arrive");
  if (!meetsArrivals && (!team.reaching || others.range.max <= threads.length)) return;
  if (threads.length < team.count || mask.length > 0 || parallel)
    c.refuse("only a part of a group of warps reaches this barrier");
  c.emit(named_barrier.NamedBarrierSyncOp, {
    id: id ? c.index(id) : BLOCK_BARRIER,
    threads: c.index(others),
  });
}

function ofAllWarps(definition: AnyOp, fields: object = {}): CallRule {
  return (c, { name }) => {
    c.requireCollective(`T.${name}`);
    if (c.position.threads.length < elementCount(c.kernel.threads))
      c.refuse(`T.${name} needs all the threads of the block`);
    // A block alone is a cluster too, for which the compiler's own barriers do.
    if (c.kernel.clusterRank.constant === undefined) c.emit(definition, fields);
  };
}

const zero: CallRule = (_, { result }) => integerDatum(Affine.of(0), result.type);

/** Whether the kernel has a call whose name starts so, with the same barriers as that argument. */
export function isUsedBy(c: Context, pointer: Value, name: string, argument: number): boolean {
  const uses = (op: Operation): boolean => {
    const call = callOf(op);
    return (
      call?.name.startsWith(name) === true &&
      targetOf(c, call.args[argument]).buffer === targetOf(c, pointer).buffer
    );
  };
  return findOp(c.kernel.root, uses) !== undefined;
}

/** No answer comes to an attempt at cancelling a cluster, so its barrier must not wait for those bytes. */
const awaitsCancel = (c: Context, pointer: Value): boolean => isUsedBy(c, pointer, "clc_try_cancel", 1);

export const barrierRules: CallRules = {
  mbarrier_wait_parity: wait,
  ptx_arrive_barrier: (c, { args }) => arrive(c, args[0]),
  ptx_cp_async_barrier_noinc: (c, { args }) => arrive(c, args[0]),
  ptx_arrive_cluster_barrier: (c, { args }) => arrive(c, args[0], { remote: args[1] }),
  ptx_arrive_barrier_expect_tx: (c, { args }) =>
    arrive(c, args[0], { expect: awaitsCancel(c, args[0]) ? undefined : args[1] }),
  mbarrier_expect_tx(c, { args }) {
    if (awaitsCancel(c, args[0])) return;
    const bytes = c.index(c.form(args[1]).times(c.position.threads.length));
    onBarrier(c, args[0], ({ group, slot }) => c.emit(mbarrier.MbarrierExpectOp, { group, slot, bytes }));
  },
  tma_copy: tmaCopy,
  tma_store_arrive: (c) => void c.emit(nvgpu.TmaStoreCommitOp, {}),
  tma_store_wait: (c, { args }) =>
    void c.emit(nvgpu.TmaStoreWaitOp, { pending: c.number(args[0], "the count"), read: c.flag(args[1]) }),
  tvm_storage_sync: syncThreads,
  named_barrier_arrive(c, { name, args }) {
    c.requireCollective(`T.${name}`);
    if (c.position.threads.length < c.position.team.count)
      c.refuse("only a part of a group of warps reaches this barrier");
    c.emit(named_barrier.NamedBarrierArriveOp, {
      id: c.index(c.form(args[0])),
      threads: c.index(c.form(args[1])),
    });
  },
  sync_grid(c) {
    c.requireCollective("T.sync_grid");
    c.emit(tile.GridSyncOp, {});
  },
  // An attempt to take over another cluster's tile may always fail, and here it does: each runs its own.
  clc_try_cancel: () => undefined,
  clc_try_cancel_multicast: () => undefined,
  clc_is_canceled: zero,
  clc_get_first_ctaid_x: zero,
  clc_get_first_ctaid_y: zero,
  clc_get_first_ctaid_z: zero,
  cluster_sync: ofAllWarps(nvgpu.ClusterSyncOp),
  cluster_arrive: ofAllWarps(nvgpu.ClusterArriveOp),
  cluster_arrive_relaxed: ofAllWarps(nvgpu.ClusterArriveOp, { relaxed: true }),
  cluster_wait: ofAllWarps(nvgpu.ClusterWaitOp),
  block_rank_in_cluster: (c, { result }) => integerDatum(c.kernel.clusterRank, result.type),
};
