/** Copies by the tensor memory accelerator. Coordinates count elements, innermost first. */

import { attr, exactly, i16, optional, type Value, type VerifyContext, variadic } from "../../../ir/index.ts";
import { limits } from "../../../targets/index.ts";
import { andAlso, asm, at, imm, list, opcode, type Statement } from "../assembly.ts";
import { checkRange, defineInstruction, guard, I32, I64, offset } from "../instruction.ts";

interface Box {
  readonly map: Value;
  readonly coordinates: readonly Value[];
}

const box = { map: I64, coordinates: variadic(I32) };
const requires = (): "tma" => "tma";

function verify({ coordinates }: Box, context: VerifyContext): void {
  checkRange(context, "a number of coordinates", coordinates.length, 1, 5);
}

function boxOperand({ map, coordinates }: Box): Statement {
  return asm`[${map}, ${list(coordinates)}]`;
}

export const TmaLoadOp = defineInstruction({
  name: "tma_load",
  summary:
    "Starts loading a box, whose bytes complete on the mbarrier. A mask sends it to those blocks of the cluster; " +
    "with `pair` the barrier may be the peer's.",
  operands: {
    address: I32,
    ...box,
    barrier: I32,
    mask: optional(exactly(i16)),
    policy: optional(I64),
    guard,
  },
  attributes: { offset, barrierOffset: offset, pair: attr.flag },
  verify,
  requires: ({ pair, mask }) => (pair ? "tcgen05" : mask ? "multicast" : "tma"),
  spell(load) {
    const { mask, pair, policy } = load;
    const name = opcode(
      `cp.async.bulk.tensor.${load.coordinates.length}d`,
      mask || pair ? "shared::cluster" : "shared::cta",
      "global.mbarrier::complete_tx::bytes",
      mask && "multicast::cluster",
      pair && "cta_group::2",
      policy && "L2::cache_hint",
    );
    const barrier = at(load.barrier, load.barrierOffset);
    return asm`${name} ${at(load.address, load.offset)}, ${boxOperand(load)}, ${barrier}${andAlso(mask)}${andAlso(policy)}`;
  },
});

export const TmaStoreOp = defineInstruction({
  name: "tma_store",
  summary:
    "Starts storing a box, or combining it atomically with global memory, in the thread's open bulk group.",
  operands: { address: I32, ...box, policy: optional(I64), guard },
  attributes: { offset, reduce: attr.enum(["add", "min", "max", "and", "or", "xor"]).optional() },
  verify,
  requires,
  spell(store) {
    const { reduce, policy } = store;
    const form = `async.bulk.tensor.${store.coordinates.length}d.global.shared::cta`;
    const name = opcode("cp", reduce && "reduce", form, reduce, "bulk_group", policy && "L2::cache_hint");
    return asm`${name} ${boxOperand(store)}, ${at(store.address, store.offset)}${andAlso(policy)}`;
  },
});

export const TmaPrefetchOp = defineInstruction({
  name: "tma_prefetch",
  summary: "Brings a box into L2.",
  operands: { ...box, guard },
  verify,
  requires,
  spell: (prefetch) =>
    asm`cp.async.bulk.prefetch.tensor.${prefetch.coordinates.length}d.L2.global ${boxOperand(prefetch)}`,
});

export const PrefetchTensormapOp = defineInstruction({
  name: "prefetch_tensormap",
  summary: "Fetches a tensor map ahead of its first use.",
  operands: { map: I64, guard },
  requires,
  spell: ({ map }) => asm`prefetch.tensormap ${at(map)}`,
});

export const BulkLoadOp = defineInstruction({
  name: "bulk_load",
  summary: "Starts loading consecutive bytes, which complete on the mbarrier. All are multiples of 16.",
  operands: { address: I32, source: I64, bytes: I32, barrier: I32, guard },
  attributes: { offset, barrierOffset: offset },
  requires,
  spell: ({ address, offset, source, bytes, barrier, barrierOffset }) =>
    asm`cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes ${at(address, offset)}, ${at(source)}, ${imm(bytes)}, ${at(barrier, barrierOffset)}`,
});

export const BulkStoreOp = defineInstruction({
  name: "bulk_store",
  summary: "Starts storing consecutive bytes, in the thread's open bulk group.",
  operands: { address: I32, destination: I64, bytes: I32, guard },
  attributes: { offset },
  requires,
  spell: ({ address, offset, destination, bytes }) =>
    asm`cp.async.bulk.global.shared::cta.bulk_group ${at(destination)}, ${at(address, offset)}, ${imm(bytes)}`,
});

export const BulkCommitOp = defineInstruction({
  name: "bulk_commit",
  summary: "Closes the thread's bulk group.",
  operands: { guard },
  requires,
  spell: () => asm`cp.async.bulk.commit_group`,
});

export const BulkWaitOp = defineInstruction({
  name: "bulk_wait",
  summary:
    "Waits until at most the newest `pending` bulk groups are unfinished, or with `read`, still reading.",
  operands: { guard },
  attributes: { pending: attr.int, read: attr.flag },
  verify: ({ pending }, context) => checkRange(context, "a count", pending, 0, limits.pendingCopyGroups),
  requires,
  spell: ({ pending, read }) => asm`cp.async.bulk.wait_group${read && ".read"} ${pending}`,
});
