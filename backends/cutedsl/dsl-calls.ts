/** The DSL's own calls for ptx ops. Any other op, or form of one, becomes one instruction of inline assembly. */

import * as ptx from "../../dialects/ptx/index.ts";
import { f32, i32, i64, type OpDefinition, type Operation, type OpView, type Value } from "../../ir/index.ts";
import type { Target } from "../../targets/index.ts";
import { quote, truth } from "../python/host-code.ts";
import { dslType, listOf, type Scope } from "./scope.ts";

/** Gives a list if the op has several results. Undefined: the DSL has no call for this form. */
type Call = (op: Operation, scope: Scope, target: Target) => string | undefined;

function rule<V extends OpView, F extends object>(
  root: OpDefinition<V, F>,
  write: (view: V, scope: Scope, target: Target) => string | undefined,
): [OpDefinition, Call] {
  return [root, (op, scope, target) => write(root.view(op), scope, target)];
}

function call(name: string, ...args: readonly (string | number | false | undefined)[]): string {
  return `${name}(${args.filter((arg) => arg !== undefined && arg !== false).join(", ")})`;
}

function keyword(name: string, value: Value | undefined, scope: Scope): string | undefined {
  return value && `${name}=${scope.plain(value)}`;
}

interface Addressed {
  readonly address: Value;
  readonly offset?: number;
  readonly remote?: boolean;
}

function pointer(space: string, { address, offset }: Addressed, scope: Scope): string {
  return `${space}(${scope.of(address)}${offset ? ` + ${offset}` : ""})`;
}

const shared = (place: Addressed, scope: Scope): string =>
  pointer(place.remote ? "cluster_smem" : "smem", place, scope);
const tmem = (address: Value, scope: Scope): string => pointer("tmem", { address }, scope);
const map = (address: Value, scope: Scope): string => pointer("generic", { address }, scope);
const group = (pair: boolean): string => (pair ? '"cta_2"' : '"cta_1"');
const types = (values: readonly Value[]): string => listOf(values.map(({ type }) => dslType(type)));
const only = (list: string, values: readonly Value[]): string => (values.length === 1 ? `${list}[0]` : list);

const specialCalls: Readonly<Record<string, string>> = {
  ...{ tid: "thread_idx", ntid: "block_dim", ctaid: "block_idx", nctaid: "grid_dim" },
  ...{ laneid: "lane_idx", cluster_ctarank: "block_idx_in_cluster" },
};

const fenceCalls: Readonly<Record<string, string>> = {
  "proxy.async.shared::cta": 'cute.arch.fence_proxy("async.shared", space="cta")',
  "proxy.async.global": 'prims.fence_proxy("async_global")',
  "proxy.async": 'prims.fence_proxy("async")',
  "mbarrier_init.release.cluster": "prims.fence_mbarrier_init()",
};

const synchronization = [
  rule(ptx.ElectOp, () => "prims.elect_sync()"),
  rule(ptx.BarWarpOp, () => "cute.arch.sync_warp()"),
  rule(ptx.BarOp, ({ id, threads, kind, divergent }, scope) =>
    call(
      `prims.barrier_cta_${kind}${divergent ? "" : "_aligned"}`,
      scope.plain(id),
      keyword("thread_count", threads, scope),
    ),
  ),
  rule(
    ptx.ClusterArriveOp,
    ({ relaxed }) => `prims.barrier_cluster_arrive${relaxed ? "_relaxed" : ""}_aligned()`,
  ),
  rule(ptx.ClusterWaitOp, () => "prims.barrier_cluster_wait_aligned()"),
  rule(ptx.FenceOp, ({ kind }) => fenceCalls[kind]),
  rule(ptx.SetmaxnregOp, ({ action, count }) => `cute.arch.setmaxregister_${action}rease(${count})`),
  rule(ptx.MbarrierInitOp, (init, scope) =>
    call("prims.mbarrier_init", shared(init, scope), scope.plain(init.count)),
  ),
  rule(ptx.MbarrierInvalOp, (inval, scope) => call("prims.mbarrier_inval", shared(inval, scope))),
  rule(ptx.MbarrierExpectOp, (expect, scope) =>
    call(
      "prims.mbarrier_expect_tx",
      shared(expect, scope),
      scope.plain(expect.bytes),
      expect.remote && 'scope="cluster"',
    ),
  ),
  rule(ptx.MbarrierArriveOp, (arrive, scope) =>
    call(
      `prims.mbarrier_arrive${arrive.bytes ? "_expect_tx" : ""}`,
      shared(arrive, scope),
      arrive.bytes ? scope.plain(arrive.bytes) : keyword("count", arrive.count, scope),
      (arrive.remote || arrive.scope !== "cta") && `scope="${arrive.scope}"`,
    ),
  ),
  rule(ptx.MbarrierWaitOp, (wait, scope, target) => {
    const kind = target.features.has("tma") ? '"try"' : '"test"';
    return call(
      "mbarrier_wait",
      shared(wait, scope),
      scope.of(wait.parity),
      kind,
      wait.scope === "cta" ? "None" : '"cluster"',
    );
  }),
];

const copies = [
  rule(ptx.CpAsyncCommitOp, () => "cute.arch.cp_async_commit_group()"),
  rule(ptx.CpAsyncWaitOp, ({ pending }) => `cute.arch.cp_async_wait_group(${pending})`),
  rule(ptx.BulkCommitOp, () => "cute.arch.cp_async_bulk_commit_group()"),
  rule(ptx.BulkWaitOp, ({ pending, read }) =>
    call("cute.arch.cp_async_bulk_wait_group", pending, read && "read=True"),
  ),
  rule(ptx.TmaLoadOp, (load, scope) => {
    // With `pair`, the DSL's call would redirect the barrier to the even block by itself.
    if (load.pair) return undefined;
    return call(
      `prims.cp_async_bulk_tensor_shared_${load.mask ? "cluster" : "cta"}_global`,
      ...[shared(load, scope), map(load.map, scope), scope.list(load.coordinates)],
      shared({ address: load.barrier, offset: load.barrierOffset }, scope),
      load.mask && `[], multicast_mask=${scope.of(load.mask)}`,
      keyword("l2_cache_hint", load.policy, scope),
    );
  }),
  rule(ptx.TmaStoreOp, (store, scope) =>
    call(
      `prims.cp_async_bulk_tensor_${store.reduce ? "reduce" : "global_shared_cta"}`,
      ...[map(store.map, scope), shared(store, scope), store.reduce && quote(store.reduce)],
      scope.list(store.coordinates),
      keyword("l2_cache_hint", store.policy, scope),
    ),
  ),
  rule(ptx.TmaPrefetchOp, (prefetch, scope) =>
    call(
      "prims.cp_async_bulk_tensor_prefetch",
      map(prefetch.map, scope),
      scope.list(prefetch.coordinates),
      "[]",
    ),
  ),
  rule(ptx.BulkStoreOp, (store, scope) => {
    const destination = pointer("gmem", { address: store.destination }, scope);
    return call(
      "prims.cp_async_bulk_global_shared_cta",
      destination,
      shared(store, scope),
      scope.plain(store.bytes),
    );
  }),
  rule(ptx.LdmatrixOp, (load, scope) => {
    const words = call(
      "prims.ldmatrix",
      shared(load, scope),
      load.values.length,
      load.transpose ? '"col"' : '"row"',
    );
    return only(call("from_words", words, types(load.values)), load.values);
  }),
  rule(ptx.StmatrixOp, (store, scope) =>
    call(
      "prims.stmatrix",
      shared(store, scope),
      `as_words(${scope.list(store.values)})`,
      store.transpose ? '"col"' : '"row"',
    ),
  ),
];

/** The DSL's MMAs take one register for each accumulator, in its own type. */
function hasPlainAccumulators({
  c,
  dType,
}: {
  readonly c: readonly Value[];
  readonly dType: string;
}): boolean {
  return dType !== "f16" && c.every(({ type }) => type === (dType === "f32" ? f32 : i32));
}

const products = [
  rule(ptx.MmaOp, (mma, scope) =>
    hasPlainAccumulators(mma) && !mma.aType.startsWith("e") && !mma.metadata
      ? call(
          "mma_sync",
          scope.list(mma.a),
          scope.list(mma.b),
          scope.list(mma.c),
          mma.k,
          quote(mma.aType),
          quote(mma.bType),
        )
      : undefined,
  ),
  rule(ptx.WgmmaOp, (product, scope) => {
    const { a, b, c, aType, bType, dType, transposeA, transposeB } = product;
    const accumulate = scope.integer(product.accumulate);
    if (a[0].type !== i64 || accumulate === undefined || product.metadata || !hasPlainAccumulators(product))
      return undefined;
    const form = [aType, bType, dType, transposeA ? "col" : "row", transposeB ? "row" : "col"].map(quote);
    const operands = [scope.list(c), scope.of(a[0]), scope.of(b), ptx.fullK(product)];
    return call("wgmma", ...operands, ...form, `accumulate=${truth(accumulate !== 0n)}`);
  }),
  rule(ptx.WgmmaFenceOp, () => "prims.wgmma_fence_aligned()"),
  rule(ptx.WgmmaCommitOp, () => "prims.wgmma_commit_group_sync_aligned()"),
  rule(ptx.WgmmaWaitOp, ({ pending }) => `prims.wgmma_wait_group_sync_aligned(${pending})`),
];

const tensorMemory = [
  rule(ptx.Tcgen05AllocOp, (alloc, scope) =>
    call("prims.tcgen05_alloc", shared(alloc, scope), alloc.columns, `group=${group(alloc.pair)}`),
  ),
  rule(ptx.Tcgen05DeallocOp, ({ address, columns, pair }, scope) =>
    call("prims.tcgen05_dealloc", tmem(address, scope), columns, `group=${group(pair)}`),
  ),
  rule(ptx.Tcgen05RelinquishOp, ({ pair }) => `prims.tcgen05_relinquish_alloc_permit(group=${group(pair)})`),
  rule(
    ptx.Tcgen05MmaOp,
    ({ kind, pair, d, a, b, descriptor, accumulate, scaleA, scaleB, scaleVector, metadata }, scope) =>
      metadata
        ? undefined
        : call(
            scaleA ? "prims.tcgen05_mma_block_scale" : "prims.tcgen05_mma",
            ...[
              quote(kind === "i8" ? "int8" : kind),
              group(pair),
              tmem(d, scope),
              a.type === i32 ? tmem(a, scope) : scope.of(a),
            ],
            ...[b, descriptor, accumulate].map((value) => scope.of(value)),
            ...[scaleA, scaleB].map((scale) => scale && tmem(scale, scope)),
            scaleVector && `scale_vec_size=prims.Tcgen05MMAScaleVecSize.X${scaleVector[0]}`,
          ),
  ),
  rule(ptx.Tcgen05CommitOp, (commit, scope) =>
    call(
      "prims.tcgen05_commit",
      shared(commit, scope),
      keyword("multicast_mask", commit.mask, scope),
      `group=${group(commit.pair)}`,
    ),
  ),
  rule(ptx.Tcgen05CpOp, (copy, scope) => {
    const [shape, multicast] = copy.shape.split(".");
    const operands = [
      `"shape_${shape}"`,
      pointer("tmem", copy, scope),
      scope.of(copy.source),
      `group=${group(copy.pair)}`,
    ];
    return call("prims.tcgen05_cp", ...operands, multicast && `multicast="${multicast.replace("::", "_")}"`);
  }),
  rule(ptx.Tcgen05LdOp, (load, scope) => {
    const options = [
      `num=${ptx.repeatsOf(load)}`,
      load.packed && "pack=True",
      load.half !== undefined && `offset=${load.half}`,
    ];
    const words = call("prims.tcgen05_ld", quote(load.shape), pointer("tmem", load, scope), ...options);
    return only(call("from_words", words, types(load.values)), load.values);
  }),
  rule(ptx.Tcgen05StOp, (store, scope) =>
    call(
      "prims.tcgen05_st",
      ...[quote(store.shape), pointer("tmem", store, scope)],
      `cutlass.Vector.from_elements(tuple(as_words(${scope.list(store.values)})), Int32)`,
      store.packed && "unpack=True",
      store.half !== undefined && `offset=${store.half}`,
    ),
  ),
  rule(ptx.Tcgen05WaitOp, ({ kind }) => `prims.tcgen05_wait("${kind === "ld" ? "load" : "store"}")`),
  rule(ptx.Tcgen05FenceOp, ({ when }) => `prims.tcgen05_fence("${when}_thread_sync")`),
];

export const dslCalls: ReadonlyMap<OpDefinition, Call> = new Map([
  ...synchronization,
  ...copies,
  ...products,
  ...tensorMemory,
  rule(ptx.DynamicSharedOp, () => "Int32(cute.arch.get_dyn_smem(Int8, 1024).toint())"),
  rule(ptx.SpecialOp, ({ register }) => {
    const [name, axis] = register.split(".");
    return specialCalls[name] && `cute.arch.${specialCalls[name]}()${axis ? `[${"xyz".indexOf(axis)}]` : ""}`;
  }),
  rule(ptx.PrintfOp, ({ text, values }, scope) =>
    call("printf", quote(text), ...values.map((value) => scope.of(value))),
  ),
]);
