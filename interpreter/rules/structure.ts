/** Grids, roles, single threads, and the barriers among them. */

import { NamedBarrierArriveOp, NamedBarrierSyncOp } from "../../dialects/named_barrier/index.ts";
import * as nvgpu from "../../dialects/nvgpu/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { isCooperative, roleGroups } from "../../dialects/tile/scope.ts";
import { type Block, type Operation, ScalarType, type ViewOf } from "../../ir/index.ts";
import { alignUp, countElements, formatMagnitude, type Scalar, unflatten } from "../../numerics/index.ts";
import { limits } from "../../targets/index.ts";
import { type Agent, defineRule, ThreadBlock } from "../agent.ts";
import { defined } from "../poison.ts";
import { Progress, Rendezvous, type Task, together } from "../scheduling.ts";
import { Fault, type RuntimeValue, Tile } from "../values.ts";

defineRule(tile.ShapeOp, ({ source }, agent) => agent.memory(source).shape.map(BigInt));
defineRule(tile.MultiprocessorsOp, (_, agent) => [BigInt(agent.machine.multiprocessors)]);

/** Runs a block, then leaves the barriers that it would otherwise hold up. */
function* runAndLeave(
  agent: Agent,
  body: Block,
  args: readonly RuntimeValue[],
  barriers: readonly Rendezvous[],
): Task {
  yield* agent.run(body, args);
  for (const barrier of barriers) barrier.leave();
}

defineRule(tile.GridOp, function* ({ op, bounds, steps, warps, cluster: size = 1, body }, agent) {
  const strides = steps.map((step) => agent.index(step));
  if (strides.some((stride) => stride < 1))
    throw new Fault(`has the steps (${strides.join(", ")}), not all positive`);
  const counts = bounds.map((bound, axis) => Math.max(0, Math.ceil(agent.index(bound) / strides[axis])));
  counts[0] = alignUp(counts[0], size);
  const total = countElements(counts);
  if (total > limits.maxDimension) throw new Fault(`has more than ${limits.maxDimension} tiles`);
  const originsOf = (point: number): bigint[] =>
    unflatten(point, counts.toReversed())
      .reverse()
      .map((step, axis) => BigInt(step * strides[axis]));
  const gridBarrier = new Rendezvous(total);
  const tasksOfCluster = (first: number): Task[] => {
    const blocks: ThreadBlock[] = [];
    const cluster = { blocks, barrier: new Rendezvous(size) };
    for (let rank = 0; rank < size; rank++)
      blocks.push(new ThreadBlock(originsOf(first + rank), rank, cluster, gridBarrier));
    const place = { warps: { first: 0, count: warps }, clock: { steps: 0 } };
    return blocks.map((block) =>
      runAndLeave(agent.fork({ ...place, block }), body, block.origins, [cluster.barrier]),
    );
  };
  if (isCooperative(op))
    yield* together(Array.from({ length: total / size }, (_, i) => tasksOfCluster(i * size)).flat());
  else for (let first = 0; first < total; first += size) yield* together(tasksOfCluster(first));
});

defineRule(tile.GridSyncOp, ({ op }, agent) => {
  const { gridBarrier } = agent.block;
  return passBarrier(agent, op, gridBarrier, gridBarrier.arrive(), "CTAs");
});

const groupEnds = new WeakMap<Block, ReadonlySet<Operation | undefined>>();

function endsGroup(block: Block, role: Operation): boolean {
  const ends = groupEnds.get(block) ?? new Set(roleGroups(block).map((group) => group.at(-1)?.op));
  groupEnds.set(block, ends);
  return ends.has(role);
}

// A group starts at its last role, by when the pure ops between its roles have run.
defineRule(tile.RoleOp, ({ op, firstWarp, endWarp, body }, agent) => {
  const role = agent.fork({ warps: { first: firstWarp, count: endWarp - firstWarp } });
  agent.pendingRoles.push(runAndLeave(role, body, [], []));
  return agent.current && endsGroup(agent.current, op) ? together(agent.pendingRoles.splice(0)) : undefined;
});

defineRule(tile.PerThreadOp, ({ body }, agent) => {
  const threads = agent.place.warps.count * limits.warpSize;
  const barriersOf = (members: number): ((thread: number) => Rendezvous) => {
    const groups = Array.from(
      { length: Math.ceil(threads / members) },
      (_, i) => new Rendezvous(Math.min(members, threads - i * members)),
    );
    return (thread) => groups[Math.floor(thread / members)];
  };
  const [warp, warpgroup, role] = [limits.warpSize, limits.warpSize * limits.warpsPerWarpgroup, threads].map(
    barriersOf,
  );
  const progress = Array.from({ length: threads }, () => new Progress());
  return together(
    Array.from({ length: threads }, (_, index) => {
      const barriers = { warp: warp(index), warpgroup: warpgroup(index), role: role(index) };
      return runAndLeave(
        agent.fork({ thread: { index, barriers, progress: progress[index] } }),
        body,
        [BigInt(index)],
        Object.values(barriers),
      );
    }),
    progress,
  );
});

function* passBarrier(
  agent: Agent,
  op: Operation,
  barrier: Rendezvous,
  round: number,
  members: string,
): Task {
  yield* agent.waitUntil(
    op,
    () => barrier.round > round,
    () => `waits for ${barrier.missing} more ${members}`,
  );
}

// Outside `tile.per_thread`, a role's threads are never apart.
defineRule(tile.SyncOp, ({ op, per }, agent) => {
  const barrier = agent.place.thread?.barriers[per ?? "role"];
  return barrier && passBarrier(agent, op, barrier, barrier.arrive(), "threads");
});

/** For each warp's own barrier: its latest gathering, and the round of the named barrier that this joined. */
const warpRounds = new WeakMap<Rendezvous, { gathering: number; round: number }>();

function* namedBarrier(view: ViewOf<typeof NamedBarrierSyncOp>, agent: Agent, waits: boolean): Task {
  const [id, threads] = [agent.index(view.id), agent.index(view.threads)];
  if (id < 0 || id >= limits.namedBarriers)
    throw new Fault(`names barrier ${id}, outside 0 to ${limits.namedBarriers - 1}`);
  if (threads <= 0 || threads % limits.warpSize !== 0)
    throw new Fault(`counts ${threads} threads, not a positive multiple of 32`);
  const state = agent.block.namedBarriers.get(id) ?? { arrived: 0, expected: 0, round: 0 };
  agent.block.namedBarriers.set(id, state);
  const arriveWarp = (): number => {
    if (state.arrived > 0 && state.expected !== threads) {
      throw new Fault(`counts ${threads} threads at barrier ${id}, where others count ${state.expected}`);
    }
    state.expected = threads;
    state.arrived = (state.arrived + limits.warpSize) % threads;
    return state.arrived === 0 ? state.round++ : state.round;
  };
  let round = 0;
  const warp = agent.place.thread?.barriers.warp;
  if (warp) {
    // A warp gathers its threads, and the first of them to go on arrives for all.
    const gathering = warp.arrive();
    yield* passBarrier(agent, view.op, warp, gathering, "threads of its warp");
    if (warpRounds.get(warp)?.gathering !== gathering)
      warpRounds.set(warp, { gathering, round: arriveWarp() });
    round = warpRounds.get(warp)?.round ?? round;
  } else {
    for (let i = 0; i < agent.place.warps.count; i++) round = arriveWarp();
  }
  if (!waits) return;
  const what = (): string =>
    `waits at named barrier ${id}, where ${state.arrived} of ${threads} threads have arrived`;
  yield* agent.waitUntil(view.op, () => state.round > round, what);
}

defineRule(NamedBarrierArriveOp, (view, agent) => namedBarrier(view, agent, false));
defineRule(NamedBarrierSyncOp, (view, agent) => namedBarrier(view, agent, true));

function arriveInCluster({ block }: Agent): void {
  if (block.clusterRound !== undefined)
    throw new Fault("arrives at the cluster's barrier again without having waited");
  block.clusterRound = block.cluster.barrier.arrive();
}

function waitInCluster(op: Operation, agent: Agent): Task {
  const { block } = agent;
  const round = block.clusterRound;
  if (round === undefined) throw new Fault("waits at the cluster's barrier without having arrived");
  block.clusterRound = undefined;
  return passBarrier(agent, op, block.cluster.barrier, round, "blocks of its cluster");
}

defineRule(nvgpu.ClusterRankOp, (_, agent) => [BigInt(agent.block.rank)]);
defineRule(nvgpu.ClusterArriveOp, (_, agent) => arriveInCluster(agent));
defineRule(nvgpu.ClusterWaitOp, ({ op }, agent) => waitInCluster(op, agent));
defineRule(nvgpu.ClusterSyncOp, ({ op }, agent) => {
  arriveInCluster(agent);
  return waitInCluster(op, agent);
});

/** With the nine digits that identify an f32, as the compiled op prints. */
function printed(value: Scalar): string {
  if (typeof value === "bigint") return `${value}`;
  return (value < 0 || Object.is(value, -0) ? "-" : "") + formatMagnitude(Math.abs(value), "g", 9, false);
}

defineRule(tile.PrintOp, ({ text: written, values }, agent) => {
  const text = tile.printedText(written);
  const tensors = values.map((value) => defined(agent.get(value))).filter((value) => value instanceof Tile);
  const scalars = values
    .filter(({ type }) => ScalarType.is(type))
    .map((value) => printed(agent.scalar(value)));
  if (scalars.length > 0 || tensors.length === 0) agent.machine.print([text, ...scalars].join(" "));
  for (const { shape, elements } of tensors) {
    for (let i = 0; i < elements.length; i++) {
      agent.machine.print(`${text} [${unflatten(i, shape).join(", ")}] ${printed(elements[i])}`);
    }
  }
});
