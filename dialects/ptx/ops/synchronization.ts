/** Exchanges within a warp, barriers, fences and mbarriers. */

import { InfersRanges } from "../../../interfaces/integer-ranges.ts";
import { attr, i1, optional, type Value } from "../../../ir/index.ts";
import { i32 } from "../../../ir/types.ts";
import type { Target } from "../../../targets/index.ts";
import { asm, at, imm, opcode, type Piece, type Statement } from "../assembly.ts";
import { defineInstruction, guard, I1, I32, offset, Word } from "../instruction.ts";

export const ReduxOp = defineInstruction({
  name: "redux",
  summary: "Combines a signed word of every lane of the warp.",
  operands: { value: I32 },
  attributes: { kind: attr.enum(["add", "min", "max"]) },
  results: { result: I32 },
  inferResults: () => ({ result: i32 }),
  spell: ({ result, value, kind }) => asm`redux.sync.${kind}.s32 ${result}, ${value}, 0xffffffff`,
});

export const ShflOp = defineInstruction({
  name: "shfl",
  summary: "Every lane of the warp reads another lane's value.",
  operands: { value: Word, lane: I32 },
  attributes: { mode: attr.enum(["idx", "bfly", "up", "down"]) },
  results: { result: Word },
  inferResults: ({ value }) => ({ result: value.type }),
  spell: ({ result, value, lane, mode }) =>
    asm`shfl.sync.${mode}.b32 ${result}, ${value}, ${imm(lane)}, ${mode === "up" ? 0 : 31}, 0xffffffff`,
});

InfersRanges.attach(
  ShflOp,
  ({ value, result }) =>
    (ranges) =>
      ranges.set(result, ranges.of(value)),
);

export const ElectOp = defineInstruction({
  name: "elect",
  summary: "True in one lane of the warp, always the same one.",
  results: { result: I1 },
  inferResults: () => ({ result: i1 }),
  requires: () => 90,
  spell: ({ result }) => asm`elect.sync _|${result}, 0xffffffff`,
});

export const VoteOp = defineInstruction({
  name: "vote",
  summary: "Whether a predicate holds in all or in any of the warp's lanes.",
  operands: { predicate: I1 },
  attributes: { mode: attr.enum(["all", "any"]) },
  results: { result: I1 },
  inferResults: () => ({ result: i1 }),
  spell: ({ result, predicate, mode }) => asm`vote.sync.${mode}.pred ${result}, ${predicate}, 0xffffffff`,
});

export const BarOp = defineInstruction({
  name: "bar",
  summary:
    "A named barrier of `threads` threads, or of the block. `divergent` lets a warp's lanes come apart.",
  operands: { id: I32, threads: optional(I32), guard },
  attributes: { kind: attr.enum(["sync", "arrive"]).default("sync"), divergent: attr.flag },
  verify({ kind, threads }, context) {
    if (kind === "arrive" && !threads) context.error("needs a thread count to arrive");
  },
  spell: ({ id, threads, kind, divergent }) =>
    asm`${divergent ? "barrier" : "bar"}.${kind} ${imm(id)}${threads && asm`, ${imm(threads)}`}`,
});

export const BarWarpOp = defineInstruction({
  name: "bar_warp",
  summary: "A barrier of the warp's lanes.",
  operands: { guard },
  spell: () => asm`bar.warp.sync 0xffffffff`,
});

export const ClusterArriveOp = defineInstruction({
  name: "cluster_arrive",
  summary: "Arrives at the cluster's barrier, and publishes earlier writes unless relaxed.",
  operands: { guard },
  attributes: { relaxed: attr.flag },
  requires: () => "clusters",
  spell: ({ relaxed }) => asm`barrier.cluster.arrive.${relaxed ? "relaxed" : "release"}.aligned`,
});

export const ClusterWaitOp = defineInstruction({
  name: "cluster_wait",
  summary: "Waits until every thread of the cluster has arrived.",
  operands: { guard },
  requires: () => "clusters",
  spell: () => asm`barrier.cluster.wait.acquire.aligned`,
});

export const FenceOp = defineInstruction({
  name: "fence",
  summary: "Orders the thread's accesses between proxies, or within a scope.",
  operands: { guard },
  attributes: {
    kind: attr.enum([
      "proxy.async.shared::cta",
      "proxy.async.global",
      "proxy.async",
      "mbarrier_init.release.cluster",
      "acq_rel.cta",
      "acq_rel.cluster",
      "acq_rel.gpu",
      "acq_rel.sys",
      "sc.gpu",
    ]),
  },
  requires: ({ kind }) =>
    kind.startsWith("proxy") ? "tma" : kind.endsWith("cluster") ? "clusters" : undefined,
  spell: ({ kind }) => asm`fence.${kind}`,
});

const scope = attr.enum(["cta", "cluster"]).default("cta");

export const MbarrierInitOp = defineInstruction({
  name: "mbarrier_init",
  summary: "Makes eight bytes of shared memory an mbarrier that expects `count` arrivals in each phase.",
  operands: { address: I32, count: I32, guard },
  attributes: { offset },
  spell: ({ address, offset, count }) =>
    asm`mbarrier.init.shared::cta.b64 ${at(address, offset)}, ${imm(count)}`,
});

export const MbarrierInvalOp = defineInstruction({
  name: "mbarrier_inval",
  summary: "Frees an mbarrier's bytes for other use.",
  operands: { address: I32, guard },
  attributes: { offset },
  spell: ({ address, offset }) => asm`mbarrier.inval.shared::cta.b64 ${at(address, offset)}`,
});

export const MbarrierExpectOp = defineInstruction({
  name: "mbarrier_expect",
  summary: "Adds to the bytes that the current phase waits for, without arriving.",
  operands: { address: I32, bytes: I32, guard },
  attributes: { offset, remote: attr.flag },
  requires: () => "tma",
  spell: ({ address, offset, bytes, remote }) =>
    asm`mbarrier.expect_tx.${remote ? "relaxed.cluster.shared::cluster" : "shared::cta"}.b64 ${at(address, offset)}, ${imm(bytes)}`,
});

export const MbarrierArriveOp = defineInstruction({
  name: "mbarrier_arrive",
  summary:
    "Arrives `count` times, or once after adding to the expected bytes. A remote address is from `mapa`.",
  operands: { address: I32, bytes: optional(I32), count: optional(I32), guard },
  attributes: { offset, remote: attr.flag, scope },
  verify({ bytes, count }, context) {
    if (bytes && count) context.error("takes bytes or a count, not both");
  },
  requires: ({ bytes, count, remote, scope }) =>
    bytes || count || remote || scope !== "cta" ? 90 : undefined,
  spell({ address, offset, bytes, count, remote, scope }) {
    const amount = bytes ?? count;
    const ordering = scope === "cluster" && "release.cluster";
    const name = opcode(
      "mbarrier.arrive",
      bytes && "expect_tx",
      ordering,
      remote ? "shared::cluster" : "shared::cta",
    );
    return asm`${name}.b64 _, ${at(address, offset)}${amount && asm`, ${imm(amount)}`}`;
  },
});

interface Phase {
  readonly address: Value;
  readonly offset: number;
  readonly parity: Value;
  readonly scope: string;
}

function poll(kind: string, done: Piece, { address, offset, parity, scope }: Phase): Statement {
  const name = opcode(
    "mbarrier",
    kind,
    "parity",
    scope === "cluster" && "acquire.cluster",
    "shared::cta.b64",
  );
  return asm`${name} ${done}, ${at(address, offset)}, ${imm(parity)}`;
}

function pollKind(target: Target): string {
  return target.features.has("tma") ? "try_wait" : "test_wait";
}

export const MbarrierWaitOp = defineInstruction({
  name: "mbarrier_wait",
  summary: "Spins until the phase of the given parity, 0 or 1, has completed.",
  operands: { address: I32, parity: I32, guard },
  attributes: { offset, scope },
  requires: ({ scope }) => (scope === "cluster" ? "clusters" : undefined),
  spell: (wait, target) => ({
    lines: [
      asm`.reg .pred done;`,
      asm`WAIT:`,
      asm`${poll(pollKind(target), "done", wait)};`,
      asm`@!done bra WAIT;`,
    ],
  }),
});

export const MbarrierTestOp = defineInstruction({
  name: "mbarrier_test",
  summary: "Whether the phase of the given parity has completed.",
  operands: { address: I32, parity: I32, guard },
  attributes: { offset, scope },
  results: { done: I1 },
  inferResults: () => ({ done: i1 }),
  requires: ({ scope }) => (scope === "cluster" ? "clusters" : undefined),
  spell: (test) => poll("test_wait", test.done, test),
});
