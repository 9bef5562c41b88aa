/**
 * Packs a kernel's TMEM buffers into one reservation, made before their first use and released at the end.
 *
 * Both stand outside every branch, loop and role, so the columns are freed exactly once on any path, and
 * `tmem.dealloc` only ends a lifetime. One request also meets the rule that requests may not grow, and two
 * blocks on a multiprocessor can never each hold part of what the other waits for.
 */

import { usesPairs } from "../../analysis/instructions/cta-pairs.ts";
import { type Lifetime, lifetimesOf, livesOverlap } from "../../analysis/lifetimes.ts";
import { anchorIn, type Step, StepEdits, stepsOf } from "../../analysis/steps.ts";
import { tmemColumnAlignment, tmemColumns } from "../../analysis/tmem/columns.ts";
import { ClusterSyncOp } from "../../dialects/nvgpu/index.ts";
import { AllocOp, GetOp, sharedType } from "../../dialects/tile/index.ts";
import {
  LEAST_RESERVED_COLUMNS,
  TmemAllocOp,
  TmemDeallocOp,
  TmemReleaseOp,
  TmemRelinquishOp,
  TmemReserveOp,
  TmemViewOp,
  tmemType,
} from "../../dialects/tmem/index.ts";
import { Builder, i32, type Operation, type Value } from "../../ir/index.ts";
import { DoesNotFitError, definePass } from "../../pass-manager/index.ts";
import { limits } from "../../targets/index.ts";
import { placeEachGrid, withRevision } from "../schedule/budgets.ts";
import { type Packable, type Packing, pack } from "./packing.ts";

interface Buffer extends Packable {
  readonly alloc: Step;
  readonly lifetime: Lifetime;
}

/** A pair hands columns on behind a cluster barrier, which can stand only between the grid's own ops. */
function widenedToBody({ span }: Lifetime, steps: readonly Step[]): Lifetime {
  const [body] = steps[0].blocks;
  const [first, last] = [span.first, span.last].map((number) => anchorIn(body, steps[number]) ?? steps[0]);
  return { span: { first: first.start, last: (last.group?.at(-1) ?? last).end }, remote: true };
}

function spanning({ span: a, remote }: Lifetime, { span: b, remote: alsoRemote }: Lifetime): Lifetime {
  return {
    span: { first: Math.min(a.first, b.first), last: Math.max(a.last, b.last) },
    remote: remote || alsoRemote,
  };
}

function tooManyColumns(buffers: readonly Buffer[], { total }: Packing<Buffer>): DoesNotFitError {
  const liveWith = (buffer: Buffer): Buffer[] =>
    buffers.filter(
      (other) => other.alloc.start <= buffer.alloc.start && livesOverlap(buffer.lifetime, other.lifetime),
    );
  const columnsOf = (live: readonly Buffer[]): number => live.reduce((sum, { size }) => sum + size, 0);
  const overfull = buffers.map(liveWith).find((live) => columnsOf(live) > limits.tmemColumns);
  const live = overfull ?? buffers;
  const need = overfull
    ? `${columnsOf(live)} columns are live here`
    : `once aligned, they take ${total} columns`;
  return new DoesNotFitError(
    live[live.length - 1].alloc.op.location,
    `the TMEM buffers do not fit: ${need}, but a block has ${limits.tmemColumns}`,
    live.map(({ alloc: { op }, size }) => ({
      location: op.location,
      message: `${op.results[0].type} takes ${size} columns`,
    })),
  );
}

function placeTmem(grid: Operation): Operation {
  const steps = stepsOf(grid);
  const allocs = steps.filter(({ op }) => TmemAllocOp.is(op));
  if (allocs.length === 0) return grid;
  const [body] = steps[0].blocks;
  const pair = usesPairs(grid);
  const lifetimes = lifetimesOf(steps, allocs, true);
  /** The allocation whose columns another takes, or that one itself. */
  const hostOf = (alloc: Step): Step => {
    const host = allocs.find(({ op }) => op.results[0] === alloc.op.operands[0]);
    return host ? hostOf(host) : alloc;
  };
  const buffers = [...new Set(allocs.map(hostOf))].map((alloc): Buffer => {
    const sharers = allocs.filter((other) => hostOf(other) === alloc);
    const types = sharers.map(({ op }) => op.results[0].type);
    const [size, alignment] = [tmemColumns, tmemColumnAlignment].map((measure) =>
      Math.max(...types.map(measure)),
    );
    const lifetime = sharers.map((sharer) => lifetimes[allocs.indexOf(sharer)]).reduce(spanning);
    const held = pair ? widenedToBody(lifetime, steps) : lifetime;
    return { alloc, size, alignment, lifetime: held, span: held.span };
  });
  const packing = pack(buffers, (a, b) => livesOverlap(a.lifetime, b.lifetime), limits.tmemColumns);
  const over = packing.total - limits.tmemColumns;
  if (over > 0) throw withRevision(tooManyColumns(buffers, packing), grid, { tmemColumns: over });

  const edits = new StepEdits();
  const isMark = ({ op }: Step): boolean => TmemAllocOp.is(op) || TmemDeallocOp.is(op);
  for (const step of steps.filter(isMark)) edits.replace(step);
  const values = new Set<Value>(allocs.map(({ op }) => op.results[0]));
  const firstUse = steps.find(
    (step) => !isMark(step) && step.op.operands.some((operand) => values.has(operand)),
  );
  const start = firstUse && anchorIn(body, firstUse);
  if (!start) return edits.apply(steps[0]);

  const builder = new Builder(allocs[0].op.location);
  const columns = Math.max(LEAST_RESERVED_COLUMNS, 2 ** Math.ceil(Math.log2(packing.total)));
  // The peer must be running before a pair reserves, and done before it releases.
  if (pair) builder.create(ClusterSyncOp, { relaxed: true });
  const slot = builder.create(AllocOp, { result: sharedType([1], i32) }, { name: "tmem_slot" }).result;
  builder.create(TmemReserveOp, { slot, columns, pair });
  builder.create(TmemRelinquishOp, { pair });
  const base = builder.create(
    GetOp,
    { source: { buffer: slot, offsets: [0] } },
    { name: "tmem_base" },
  ).result;
  const columnOf = new Map(buffers.map((buffer) => [buffer.alloc, packing.offsets.get(buffer)]));
  for (const alloc of allocs) {
    const { location, results } = alloc.op;
    const fields = { base, column: columnOf.get(hostOf(alloc)) ?? 0, result: results[0].type };
    builder.insert(TmemViewOp.build(fields, location, { makeResult: () => results[0] }));
  }
  edits.insertBefore(start, ...builder.take());

  for (const step of pair ? reusesOfColumns(packing, steps) : []) {
    if (step.start > start.start) edits.insertBefore(step, ClusterSyncOp.build({}, step.op.location));
  }
  const reservation = builder.create(TmemViewOp, {
    base,
    column: 0,
    result: tmemType([limits.tmemLanes, columns], i32),
  });
  if (pair) builder.create(ClusterSyncOp, {});
  builder.create(TmemReleaseOp, { reservation: reservation.result, pair });
  edits.append(body, ...builder.take());
  return edits.apply(steps[0]);
}

/** The steps at which a buffer takes over columns from an earlier one. */
function reusesOfColumns({ offsets }: Packing<Buffer>, steps: readonly Step[]): Set<Step> {
  const reuses = new Set<Step>();
  for (const [buffer, begin] of offsets) {
    const { first } = buffer.lifetime.span;
    for (const [earlier, at] of offsets) {
      if (earlier.lifetime.span.last < first && at < begin + buffer.size && begin < at + earlier.size)
        reuses.add(steps[first]);
    }
  }
  return reuses;
}

export const placeTmemPass = definePass({
  name: "tmem-place",
  summary: "Packs TMEM buffers into one reservation, which is freed exactly once on every path.",
  options: {},
  run: (root) => placeEachGrid(root, placeTmem),
});
