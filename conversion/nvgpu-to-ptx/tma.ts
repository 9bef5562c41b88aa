/** A region becomes one instruction for each box of its plan, all issued by the role's leader. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import {
  type Box,
  describedAxes,
  type TmaCopy,
  tmaBoxes,
  tmaGlobalObjection,
  tmaLayoutObjection,
} from "../../analysis/instructions/tma-plan.ts";
import * as arith from "../../dialects/arith/index.ts";
import { LaunchTensorMapOp } from "../../dialects/launch/index.ts";
import {
  copiedRegions,
  TmaLoadOp,
  TmaStoreCommitOp,
  TmaStoreOp,
  TmaStoreWaitOp,
} from "../../dialects/nvgpu/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import type { Index, ResolvedRegion } from "../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import { LayoutNeeds, type SharedNeed } from "../../interfaces/layout-needs.ts";
import { i32, index, type Operation, opError, type Value } from "../../ir/index.ts";
import { CHUNK_BYTES } from "../../layout/index.ts";
import { limits } from "../../targets/index.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { asLeader, multicastMask } from "../thread/issue.ts";
import { barrierAddress } from "../thread/mbarrier-address.ts";
import { byteOffset } from "../thread/shared-operands.ts";
import { stackOf } from "./stack-loads.ts";

/** The first index past the largest tensor. As an i32 it is the most negative number. */
const BEYOND = limits.maxDimension + 1;

function sharedNeed(shared: ResolvedRegion, facts: IndexFacts): SharedNeed[] {
  return [{ buffer: shared.buffer, objection: (layout) => tmaLayoutObjection(shared, layout, facts) }];
}

LayoutNeeds.attach(TmaLoadOp, (view) => ({
  shared: ({ facts }) => sharedNeed(copiedRegions(view).destination, facts),
}));
LayoutNeeds.attach(TmaStoreOp, (view) => ({
  shared: ({ facts }) => sharedNeed(copiedRegions(view).source, facts),
}));

interface Coordinate {
  readonly value: Value;
  /** Absent if the coordinate always fits. A store may not start at a negative one, so it is skipped. */
  fits?(): Value;
}

/** A coordinate that does not fit in an i32 becomes the most negative one, which is as far outside the tensor. */
function coordinate(t: ThreadBuilder, offset: Index, shift: number): Coordinate {
  const { min, max } = t.scope.facts.range(offset);
  const start = typeof offset === "number" ? t.constant(offset, index) : offset;
  const shifted = (narrow: Value): Value => (shift === 0 ? narrow : t.binary(arith.AddIOp, narrow, shift));
  if (min >= -BEYOND && max + shift < BEYOND) return { value: shifted(t.cast(start, i32)) };
  // The boxes of a region share one clamp. A sum that wraps is negative, and so outside the tensor too.
  const raised = min >= -BEYOND ? start : t.binary(arith.MaxSIOp, start, -BEYOND);
  return {
    value: shifted(t.cast(t.binary(arith.MinSIOp, raised, BEYOND), i32)),
    fits: () => t.compare("slt", start, BEYOND - shift),
  };
}

interface Instruction {
  readonly address: Value;
  readonly offset: number;
  readonly map: Value;
  readonly coordinates: readonly Value[];
  readonly guard: Value;
}

function issueBox(
  t: ThreadBuilder,
  op: Operation,
  { global, shared, direction }: TmaCopy,
  box: Box,
  emit: (instruction: Instruction) => void,
): void {
  const { slabBytes, wideChunks } = sharedLayoutOf(shared.buffer.type);
  const axes = describedAxes(global);
  const stack = stackOf(op);
  const map = t.create(LaunchTensorMapOp, {
    buffer: global.buffer,
    axes,
    box: axes.map((axis) =>
      axis === stack?.axis ? stack.count : (box.extents[global.kept.indexOf(axis)] ?? 1),
    ),
    swizzle: slabBytes > CHUNK_BYTES ? slabBytes : 0,
    wide: wideChunks,
    store: direction === "store",
  }).result;
  const place = axes.map((axis) =>
    coordinate(t, global.offsets[axis], box.start[global.kept.indexOf(axis)] ?? 0),
  );
  const coordinates = place.map(({ value }) => value).reverse();
  const { base, offset } = t.split(t.address(shared.buffer).plus(byteOffset(t, shared, box.start)));
  t.when(direction === "load" || t.all(place.map(({ fits }) => fits?.() ?? true)), () =>
    emit({ address: base, offset, map, coordinates, guard: t.elected() }),
  );
}

function issueBoxes(
  t: ThreadBuilder,
  op: Operation,
  copy: TmaCopy,
  emit: (instruction: Instruction) => void,
): void {
  const { facts } = t.scope;
  const layout = sharedLayoutOf(copy.shared.buffer.type);
  const objection =
    tmaGlobalObjection(copy, { facts, alignment: t.scope.alignmentOf(copy.global.buffer) }) ??
    tmaLayoutObjection(copy.shared, layout, facts);
  if (objection) throw opError(op, `cannot use TMA: ${objection}`);
  asLeader(t, () => {
    for (const box of tmaBoxes(copy.shared, layout)) issueBox(t, op, copy, box, emit);
  });
}

function evenRankOfPair(t: ThreadBuilder): Value {
  const rank = t.once("rank", () => t.create(ptx.SpecialOp, { register: "cluster_ctarank" }).result);
  return t.binary(arith.AndIOp, rank, ~1);
}

function cachePolicy(t: ThreadBuilder, evict: "first" | "last" | undefined): Value | undefined {
  return evict && t.create(ptx.CreatepolicyOp, { priority: `evict_${evict}` }).result;
}

const load = threadPattern(TmaLoadOp, (view, t) => {
  const { op, pair } = view;
  const { source, destination } = copiedRegions(view);
  issueBoxes(t, op, { global: source, shared: destination, direction: "load" }, (instruction) => {
    const { address, offset } = barrierAddress(t, view, pair ? evenRankOfPair(t) : undefined);
    const mask = multicastMask(t, view.multicast);
    t.create(ptx.TmaLoadOp, {
      ...instruction,
      barrier: address,
      barrierOffset: offset,
      mask,
      policy: cachePolicy(t, view.evict),
      pair,
    });
  });
});

const store = threadPattern(TmaStoreOp, (view, t) => {
  const { op, reduce } = view;
  const { source, destination } = copiedRegions(view);
  issueBoxes(t, op, { global: destination, shared: source, direction: "store", reduce }, (instruction) => {
    t.create(ptx.TmaStoreOp, { ...instruction, reduce, policy: cachePolicy(t, view.evict) });
  });
});

const commit = threadPattern(TmaStoreCommitOp, (_, t) => {
  asLeader(t, (guard) => t.create(ptx.BulkCommitOp, { guard }));
});

const wait = threadPattern(TmaStoreWaitOp, ({ pending, read }, t) => {
  asLeader(t, (guard) =>
    t.create(ptx.BulkWaitOp, { pending: Math.min(pending, limits.pendingCopyGroups), read, guard }),
  );
});

export const tmaPatterns = [load, store, commit, wait];
