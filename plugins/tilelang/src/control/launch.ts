/** A `T.Kernel`, which is a nest of loops over block indices, as a `tile.grid`. */
import { collect, elementCount, i32, index, type Operation, type Value } from "tile-opt";
import { tile } from "tile-opt/dialects";
import { allocateBarriers } from "../calls/barriers.ts";
import type { Context, Decisions, Kernel } from "../context.ts";
import { BlockOp, BufferOp, ForOp } from "../dialect.ts";
import { allocate, isBarrierScope } from "../memory/buffers.ts";
import { integersOf, type Loop, statementsOf } from "../tree.ts";
import { Affine, Axis, most, Unknown } from "../values/affine.ts";
import { floorMod, floorQuotient, integerDatum } from "../values/integers.ts";
import { dimensionOf, numbers, WARP } from "./threads.ts";

const DEFAULT_THREADS = 128;
const MOST_THREADS = 1024;

export const isBlockLoop = (loop: Loop | undefined): loop is Loop =>
  loop?.thread?.startsWith("blockIdx") === true;

function nestOf(outer: Loop): Loop[] {
  const [only, other] = statementsOf(outer.body);
  const inner = other ? undefined : ForOp.match(only);
  return isBlockLoop(inner) ? [outer, ...nestOf(inner)] : [outer];
}

function annotation(root: Operation, name: string): number[] | undefined {
  const found = collect(root, BlockOp)
    .flatMap(({ op }) => [integersOf(op.attributes[name]) ?? []])
    .find(({ length }) => length > 0);
  return found && [0, 1, 2].map((dimension) => found[dimension] ?? 1);
}

function threadsOf(c: Context, root: Operation): number[] {
  const threads = annotation(root, "tl.launch_threads");
  const bindings = collect(root, ForOp).filter(({ thread }) => thread?.startsWith("threadIdx"));
  const bound = (dimension: number): number | undefined => {
    const binding = bindings.find(({ thread = "" }) => dimensionOf(thread) === dimension);
    return binding && c.number(binding.extent, "the number of threads");
  };
  return [0, 1, 2].map(
    (dimension) => threads?.[dimension] ?? bound(dimension) ?? (dimension === 0 ? DEFAULT_THREADS : 1),
  );
}

/** `root` is the outermost of those loops, or the block of a kernel that has none. */
export function launch(c: Context, root: Operation): void {
  if (c.position.kernel) c.refuse("a kernel cannot stand inside another");
  const nest = ForOp.is(root) ? nestOf(ForOp.view(root)) : [];
  const threads = threadsOf(c, root);
  const cluster = annotation(root, "cluster_dims") ?? [1, 1, 1];
  const [count, clustered] = [elementCount(threads), elementCount(cluster)];
  if (count > MOST_THREADS)
    c.refuse(`a block has at most ${MOST_THREADS} threads, but this kernel's have ${count}`);
  const sizes = nest.map(({ thread = "" }) => cluster[dimensionOf(thread)]);
  if (elementCount(sizes) !== clustered)
    c.refuse(`the cluster (${cluster.join(", ")}) has more axes than the grid`);
  // A cluster gets an axis of its own, in front, and the others count clusters.
  const bounds = nest.map(({ extent }, at) => {
    const blocks = c.form(extent);
    if ((blocks.number ?? 0) % sizes[at] !== 0)
      c.refuse(`${blocks.number} blocks do not fill clusters of ${sizes[at]}`);
    return floorQuotient(c, blocks.plus(sizes[at] - 1), Affine.of(sizes[at]), i32);
  });
  if (clustered > 1) bounds.unshift(Affine.of(clustered));
  if (bounds.length === 0) bounds.push(Affine.of(1));
  const allocations = collect(root, BufferOp).filter(({ data }) => !data);
  for (const workspace of allocations) if (workspace.scope === "global") allocate(c, workspace);

  function body(origins: readonly Value[], decisions: Decisions): void {
    const points = origins.map((origin, at) =>
      Affine.of(new Unknown(origin, [], { min: 0n, max: most(bounds[at].range.max - 1n, 0n) })),
    );
    const clusterRank = clustered > 1 ? points.splice(0, 1)[0] : Affine.of(0);
    for (const [at, { body: block, thread = "" }] of nest.entries()) {
      const below = Affine.of(elementCount(cluster.slice(0, dimensionOf(thread))));
      const within = floorMod(c, floorQuotient(c, clusterRank, below, i32), Affine.of(sizes[at]), i32);
      c.names.set(
        block.arguments[0],
        integerDatum(points[at].times(sizes[at]).plus(within), block.arguments[0].type),
      );
    }
    const kernel: Kernel = { root, threads, clusterRank, decisions, barriers: new Map() };
    const axes = threads
      .toReversed()
      .filter((extent) => extent > 1)
      .map((extent) => new Axis(extent));
    c.moved({ kernel, team: { first: 0, count, axes }, threads: numbers(0, count), jumps: undefined }, () => {
      for (const declaration of allocations) {
        if (isBarrierScope(declaration.scope)) allocateBarriers(c, declaration);
        else if (declaration.scope !== "global") allocate(c, declaration);
      }
      c.execute(nest.at(-1)?.body ?? BlockOp.view(root).body);
      c.awaitMmas();
    });
  }

  const decisions: Decisions = { spilled: new Set(), perThread: new Set(), countThreads: new Set() };
  const [cells, names] = [c.cells, c.names];
  c.retrying(decisions, () => {
    c.names = new Map(names);
    const limits = bounds.map((bound) => c.index(bound));
    const block = c.block(
      bounds.map(() => index),
      (origins) => body(origins, decisions),
    );
    const warps = Math.ceil(count / WARP);
    c.create(tile.GridOp, {
      bounds: limits,
      steps: bounds.map(() => 1),
      warps,
      cluster: clustered > 1 ? clustered : undefined,
      body: block,
    });
  });
  [c.cells, c.names] = [cells, names];
}
