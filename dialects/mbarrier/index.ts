import { NeedsFeatures } from "../../interfaces/features.ts";
import { type BarrierSlot, Synchronizes } from "../../interfaces/synchronization.ts";
import {
  attr,
  defineDialect,
  defineOp,
  defineType,
  type Effect,
  optional,
  type TypeOf,
  type Value,
  type VerifyContext,
} from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { verifyRank } from "../tile/cluster.ts";
import { Collective, GridOp, type Index, IndexOperand, PerThreadOp, RoleOp } from "../tile/index.ts";

export const MBARRIER_BYTES = 8;
/** The most arrivals, and the most bytes, that one phase can wait for. */
const MAX_GROUP_SIZE = 1024;

export const MbarrierGroupType = defineType<{ size: number }>({
  name: "mbarrier.group",
  summary: "Some barriers in shared memory, told apart by an index.",
  parse(parser) {
    parser.expect("<");
    const size = parser.integer();
    parser.expect(">");
    return { size };
  },
  print: ({ size }) => `<${size}>`,
  verify: ({ size }) =>
    size >= 1 && size <= MAX_GROUP_SIZE
      ? undefined
      : `a group has 1 to ${MAX_GROUP_SIZE} barriers, but got ${size}`,
});
export type MbarrierGroupType = TypeOf<typeof MbarrierGroupType>;

/** The operands `%group[slot]`, for any op that names one barrier. */
export const barrierOperands = { group: MbarrierGroupType, slot: IndexOperand };
export const BARRIER_FORMAT = "$group `` `[` $slot `]`";

export interface BarrierFields {
  readonly group: Value<MbarrierGroupType>;
  readonly slot: Index;
}

export function barrierSlot({ group, slot }: BarrierFields): BarrierSlot {
  return { group, index: slot };
}

/** Ops that synchronise order the accesses around them, so they count as writing every buffer. */
export const synchronizing = (): Effect[] => [{ kind: "write" }];

export function verifyBarrier({ group, slot }: BarrierFields, context: VerifyContext): void {
  if (typeof slot === "number" && (slot < 0 || slot >= group.type.size)) {
    context.error(`names barrier ${slot}, but ${group.type} has barriers 0 to ${group.type.size - 1}`);
  }
}

/** Another block may signal only a barrier whose initialisation the whole cluster has seen. */
export function verifyClusterBarrier({ group }: BarrierFields, context: VerifyContext): void {
  const alloc = context.producer(group, MbarrierAllocOp);
  if (alloc && !alloc.cluster) {
    context.error("signals a barrier of another block, so its 'mbarrier.alloc' must be marked 'cluster'", [
      { location: alloc.op.location, message: "allocated here" },
    ]);
  }
}

export const MbarrierAllocOp = defineOp({
  name: "mbarrier.alloc",
  summary: "Fresh barriers, initialised and visible before their first use.",
  description:
    "A phase ends when `count` arrivals and all expected bytes are in. `cluster` lets the other blocks of " +
    "the cluster signal them. Placement fills in `offset`.",
  attributes: { count: attr.int, cluster: attr.flag, offset: attr.int.optional() },
  results: { result: MbarrierGroupType },
  traits: [Collective],
  effects: ({ result }) => [{ kind: "allocate", value: result }],
  format: "`count` `(` $count `)` $cluster attr-dict `:` type($result)",
  verify({ count }, context) {
    if (count < 1 || count > limits.mbarrierCount) {
      context.error(`count must be 1 to ${limits.mbarrierCount}, but got ${count}`);
    }
  },
});
Synchronizes.attach(MbarrierAllocOp, ({ result, cluster }) => [{ kind: "init", group: result, cluster }]);

export const MbarrierInvalidateOp = defineOp({
  name: "mbarrier.invalidate",
  summary: "Ends the life of barriers whose bytes will be used again. The compiler inserts it.",
  operands: { group: MbarrierGroupType },
  traits: [Collective],
  effects: ({ group }) => [{ kind: "free", value: group }],
  format: "$group attr-dict",
});
Synchronizes.attach(MbarrierInvalidateOp, ({ group }) => [{ kind: "invalidate", group }]);

const scope = attr.enum(["cluster"]).optional();
const SCOPE_FORMAT = "(`scope` `(` $scope^ `)`)?";

function verifyBytes(bytes: Index | undefined, context: VerifyContext): void {
  if (typeof bytes === "number" && (bytes < 0 || bytes > limits.mbarrierCount))
    context.error(`can expect 0 to ${limits.mbarrierCount} bytes, but got ${bytes}`);
}

export const MbarrierArriveOp = defineOp({
  name: "mbarrier.arrive",
  summary: "One arrival for the enclosing role, after the earlier accesses of all its threads.",
  description:
    "With `per`, each thread, warp or warpgroup arrives for itself; inside `tile.per_thread`, each thread does. " +
    "Every arrival first adds `expect` to the bytes that the phase waits for. `remote` arrives on the same " +
    "barrier in the block of that rank; it orders accesses to shared memory and TMEM, and the compiler adds " +
    "`scope(cluster)` where that takes it. Write `scope(cluster)` yourself to order global memory too.",
  operands: { ...barrierOperands, expect: optional(IndexOperand), remote: optional(IndexOperand) },
  attributes: { per: attr.enum(["thread", "warp", "warpgroup"]).optional(), scope },
  effects: synchronizing,
  format: `${BARRIER_FORMAT} (\`expect\` \`(\` $expect^ \`)\`)? (\`per\` \`(\` $per^ \`)\`)? (\`remote\` \`(\` $remote^ \`)\`)? ${SCOPE_FORMAT} attr-dict`,
  verify(view, context) {
    const { expect, per, remote } = view;
    verifyBarrier(view, context);
    verifyBytes(expect, context);
    if (per && context.enclosing(PerThreadOp)) {
      context.error(`arrives for each thread inside 'tile.per_thread', so it cannot be per(${per})`);
    }
    const role = context.enclosing(RoleOp);
    const [first, end] = role ? [role.firstWarp, role.endWarp] : [0, context.enclosing(GridOp)?.warps ?? 0];
    if (per === "warpgroup" && [first, end].some((warp) => warp % limits.warpsPerWarpgroup !== 0)) {
      context.error(`is per(warpgroup), but warps(${first} to ${end}) are not whole warpgroups`);
    }
    if (remote === undefined) return;
    verifyRank(remote, context);
    verifyClusterBarrier(view, context);
  },
});
Synchronizes.attach(MbarrierArriveOp, (view) => [
  { kind: "arrive", barrier: barrierSlot(view), per: view.per ?? "role", remote: view.remote !== undefined },
]);
NeedsFeatures.attach(MbarrierArriveOp, ({ expect, remote, scope }) => [
  expect !== undefined && "tma",
  (remote !== undefined || scope !== undefined) && "clusters",
]);

export const MbarrierExpectOp = defineOp({
  name: "mbarrier.expect",
  summary:
    "Adds to the bytes that the current phase waits for, once for the enclosing role, without arriving.",
  description:
    "An arrival of the same role must follow, so that the phase cannot end before the bytes are added.",
  operands: { ...barrierOperands, bytes: IndexOperand },
  traits: [Collective],
  effects: synchronizing,
  format: `${BARRIER_FORMAT} \`bytes\` \`(\` $bytes \`)\` attr-dict`,
  verify(view, context) {
    verifyBarrier(view, context);
    verifyBytes(view.bytes, context);
  },
});
Synchronizes.attach(MbarrierExpectOp, () => []);
NeedsFeatures.attach(MbarrierExpectOp, () => ["tma"]);

export const MbarrierWaitOp = defineOp({
  name: "mbarrier.wait",
  summary: "Waits until the number of completed phases differs from `parity` in its low bit.",
  description:
    "So the first phase is awaited with an even parity, and a fresh barrier passes an odd one at once. " +
    "The compiler adds `scope(cluster)` if a remote arrival on the group has it.",
  operands: { ...barrierOperands, parity: IndexOperand },
  attributes: { scope },
  effects: synchronizing,
  format: `${BARRIER_FORMAT} \`parity\` \`(\` $parity \`)\` ${SCOPE_FORMAT} attr-dict`,
  verify: verifyBarrier,
});
Synchronizes.attach(MbarrierWaitOp, (view) => [{ kind: "wait", barrier: barrierSlot(view) }]);
NeedsFeatures.attach(MbarrierWaitOp, ({ scope }) => [scope !== undefined && "clusters"]);

export const MbarrierSyncOp = defineOp({
  name: "mbarrier.sync",
  summary: "Every thread of the role arrives and waits for that phase to end.",
  description:
    "The barrier's count must be the role's number of threads. The compiler writes this in place of " +
    "`tile.sync` where no named barrier is provably free.",
  operands: barrierOperands,
  effects: synchronizing,
  format: `${BARRIER_FORMAT} attr-dict`,
  verify: verifyBarrier,
});
Synchronizes.attach(MbarrierSyncOp, () => [{ kind: "barrier", scope: "role" }]);

export const mbarrierDialect = defineDialect({
  name: "mbarrier",
  summary: "Barriers in shared memory that count arrivals and bytes, in phases.",
  dependsOn: ["tile"],
  types: [MbarrierGroupType],
  operations: [
    MbarrierAllocOp,
    MbarrierInvalidateOp,
    MbarrierArriveOp,
    MbarrierExpectOp,
    MbarrierWaitOp,
    MbarrierSyncOp,
  ],
});
