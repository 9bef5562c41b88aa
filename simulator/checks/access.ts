/** What the checker remembers of a memory access. */
import type { Instruction } from "../program/program.ts";

/** A warp, as reports name it. It outlives its block, so it holds nothing large. */
export interface Actor {
  readonly cluster: number;
  /** The block's index in the grid. */
  readonly block: number;
  readonly blockName: string;
  readonly warp: number;
  /** The agent of lane 0. The other lanes follow it, and then the agents of `WarpAgent`. */
  readonly firstAgent: number;
}

/** A warp's agents besides its lanes, counted from `Actor.firstAgent`. */
export const WarpAgent = {
  /** Reaches a time when all lanes have met there. It is the agent of accesses that the warp makes as one. */
  converged: 32,
  /** Reaches a time when any lane has. It orders execution, not memory. */
  passed: 33,
  wgmma: 34,
  /** The wgmmas of its warpgroup that this warp waited for before it arrived on an mbarrier. */
  wgmmaReleased: 35,
  tmemLoad: 36,
  tmemStore: 37,
  /** Reaches a time at a `fence.mbarrier_init`, which orders nothing but the inits before it. */
  initFenced: 38,
  /** Reaches the time of a tcgen05.ld once one of its registers is read. */
  tmemLoadUsed: 39,
} as const;
export const AGENTS_PER_WARP = 40;

/** The threads that an operation synchronises with. With one device, `.sys` is `.gpu`. */
export const Scope = { block: 0, cluster: 1, grid: 2 } as const;
export type Scope = (typeof Scope)[keyof typeof Scope];

export interface AccessKind {
  readonly reads: boolean;
  readonly writes: boolean;
  /** Atomic or volatile: two such accesses do not race if they are morally strong. */
  readonly strong: boolean;
  readonly scope: Scope;
  /** The bytes that a strong access treats as one; 0 if that does not matter. */
  readonly unit: number;
  readonly asyncProxy: boolean;
  /** For an asynchronous access, the steps that order its end before another access. */
  readonly completion: string | null;
}

function kind(effect: "read" | "write" | "update", options: Partial<AccessKind> = {}): AccessKind {
  return {
    reads: effect !== "write",
    writes: effect !== "read",
    strong: false,
    scope: Scope.grid,
    unit: 0,
    asyncProxy: false,
    completion: null,
    ...options,
  };
}

const CP_ASYNC =
  "cp.async.commit_group and a cp.async.wait_group that covers it, in the copying thread; then a barrier, for other threads";
const ON_MBARRIER = "a successful wait on the mbarrier phase that counts its bytes";
const BULK_READ =
  "cp.async.bulk.commit_group and cp.async.bulk.wait_group.read in the issuing thread; then a barrier, for other threads";
const BULK_WRITE =
  "cp.async.bulk.commit_group and cp.async.bulk.wait_group, without .read, in the issuing thread; then a barrier, for other threads";
const WGMMA =
  "wgmma.commit_group and a wgmma.wait_group that covers it, in every warp that reads; then a barrier or an mbarrier";
const COMMIT = "tcgen05.commit in the issuing thread, and a successful wait on that mbarrier phase";

export const KINDS = {
  load: kind("read"),
  store: kind("write"),
  nonCoherentLoad: kind("read"),
  /** The write of `tensormap.cp_fenceproxy`, which releases itself. */
  tensorMapCopy: kind("write"),
  copyRead: kind("read", { completion: CP_ASYNC }),
  copyWrite: kind("write", { completion: CP_ASYNC }),
  bulkLoadRead: kind("read", { asyncProxy: true, completion: ON_MBARRIER }),
  bulkLoadWrite: kind("write", { asyncProxy: true, completion: ON_MBARRIER }),
  bulkLoadReduce: kind("update", { asyncProxy: true, strong: true, completion: ON_MBARRIER }),
  bulkStoreRead: kind("read", { asyncProxy: true, completion: BULK_READ }),
  bulkStoreWrite: kind("write", { asyncProxy: true, completion: BULK_WRITE }),
  bulkStoreReduce: kind("update", { asyncProxy: true, strong: true, completion: BULK_WRITE }),
  wgmmaRead: kind("read", { asyncProxy: true, completion: WGMMA }),
  /** tcgen05.mma or tcgen05.cp reading shared memory. */
  tensorSharedRead: kind("read", { asyncProxy: true, completion: COMMIT }),
  mmaOperand: kind("read", { completion: COMMIT }),
  /** Block scales, or sparsity metadata. */
  mmaScales: kind("read", { completion: COMMIT }),
  mmaOverwrite: kind("write", { completion: COMMIT }),
  mmaAccumulate: kind("update", { completion: COMMIT }),
  tensorCopy: kind("write", { completion: COMMIT }),
  tensorShift: kind("update", { completion: COMMIT }),
  tmemLoad: kind("read", {
    completion: "tcgen05.wait::ld in the loading warp; then a barrier, for other warps",
  }),
  tmemStore: kind("write", {
    completion: "tcgen05.wait::st in the storing warp; then a barrier, for other warps",
  }),
  /** The address that tcgen05.alloc leaves in shared memory. */
  tmemAddress: kind("write"),
  tmemFree: kind("write"),
  // An mbarrier's eight bytes are written by init and inval, and read by everything else that uses it.
  barrierInit: kind("write"),
  barrierInval: kind("write"),
  barrierUse: kind("read", { strong: true }),
  barrierBytes: kind("read", { strong: true, completion: ON_MBARRIER }),
  barrierCommit: kind("read", {
    strong: true,
    completion: "a successful wait on the phase that it arrives in",
  }),
} as const;

export function strongKind(effect: "read" | "write" | "update", scope: Scope, unit: number): AccessKind {
  return kind(effect, { strong: true, scope, unit });
}

/** Why two strong accesses to the same bytes are not morally strong, as the ISA calls it; null if they are. */
export function strongMismatch(a: Access, b: Access): "size" | "scope" | null {
  if (a.kind.unit === 0 || b.kind.unit === 0) return null;
  if (a.kind.unit !== b.kind.unit) return "size";
  let needed: Scope = Scope.grid;
  if (a.actor.cluster === b.actor.cluster)
    needed = a.actor.block === b.actor.block ? Scope.block : Scope.cluster;
  return Math.min(a.kind.scope, b.kind.scope) < needed ? "scope" : null;
}

export function isBarrierKind(kind: AccessKind): boolean {
  const { barrierInit, barrierInval, barrierUse, barrierBytes, barrierCommit } = KINDS;
  return [barrierInit, barrierInval, barrierUse, barrierBytes, barrierCommit].includes(kind);
}

/** Values of `Access.lane` besides the lane that issued it. */
export const EACH_LANE = -1;
export const WHOLE_WARP = -2;

/** One execution of one instruction by one warp. */
export interface Access {
  readonly kind: AccessKind;
  readonly instruction: Instruction;
  readonly actor: Actor;
  /** With EACH_LANE, the agent of lane 0, which the other lanes follow. */
  readonly agent: number;
  readonly lane: number;
  /** Infinite while a copy has not yet landed in a phase of its mbarrier. */
  time: number;
  /** For a tcgen05.mma, the address, shape and kind of its accumulator. */
  accumulator: string | null;
}

export function describeThread({ warp, blockName }: Actor, lane: number): string {
  return `warp ${warp}${lane < 0 ? "" : ` (thread ${32 * warp + lane})`} of block ${blockName}`;
}

/** Such as "st.shared.b32 by warp 1 (thread 35) of block (0,0,0)". `lane` matters for an EACH_LANE access. */
export function describeAccess(access: Access, lane: number): string {
  return `${shortName(access.instruction)} by ${describeThread(access.actor, access.lane === EACH_LANE ? lane : access.lane)}`;
}

/** The opcode without the modifiers that only lengthen a report. */
export function shortName({ opcode }: Instruction): string {
  return opcode
    .replace(/\.(mbarrier::|L2::|cta_group::|kind::|m\d+n\d+|bulk_group).*/, "")
    .replace(/\.sync\.aligned.*/, "");
}
