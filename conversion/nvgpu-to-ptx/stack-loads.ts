/**
 * A box of several axes lands in consecutive rows of shared memory. So loads that step along an outer axis of a
 * tensor, and fill one run of rows after another, can be a single instruction.
 */

import { AffineForms } from "../../analysis/affine.ts";
import { indexFacts } from "../../analysis/index-facts.ts";
import { staticSizes } from "../../analysis/instructions/offsets.ts";
import { describedAxes, tmaBoxes } from "../../analysis/instructions/tma-plan.ts";
import { copiedRegions, TmaLoadOp } from "../../dialects/nvgpu/ops/copies.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import type { ResolvedRegion } from "../../interfaces/regions.ts";
import { attr } from "../../ir/attribute-specs.ts";
import { Pure } from "../../ir/index.ts";
import type { ViewOf } from "../../ir/op-definition.ts";
import type { Block, Operation } from "../../ir/operation.ts";
import { flatMapBlock, mapBlocks } from "../../ir/transform.ts";

type Load = ViewOf<typeof TmaLoadOp>;

/** A load that also does the work of those at the next `count - 1` offsets along `axis`. */
interface Stack {
  readonly axis: number;
  readonly count: number;
}

/** Stands on a load only between `stackLoads` and its lowering. */
const STACK = "nvgpu.stack";

export function stackOf(op: Operation): Stack | undefined {
  const [axis, count] = attr.ints.codec.decode(op.attributes[STACK]) ?? [];
  return count === undefined ? undefined : { axis, count };
}

/** How far apart two regions of the same buffer and sizes start, if that is a constant on every axis. */
function distance(from: ResolvedRegion, to: ResolvedRegion, forms: AffineForms): number[] | undefined {
  if (from.buffer !== to.buffer || from.sizes.some((size, axis) => size !== to.sizes[axis])) return undefined;
  const steps = from.offsets.map((offset, axis) => forms.of(to.offsets[axis]).minus(forms.of(offset)));
  return steps.every(({ isConstant }) => isConstant) ? steps.map(({ low }) => low) : undefined;
}

/** The global axis along which `next` continues the `count` loads that begin with `first`. */
function continuedAxis(first: Load, count: number, next: Load, forms: AffineForms): number | undefined {
  const sameSignal = (["group", "slot", "multicast", "pair", "evict"] as const).every(
    (field) => first[field] === next[field],
  );
  const [a, b] = [copiedRegions(first), copiedRegions(next)];
  const [global, shared] = [
    distance(a.source, b.source, forms),
    distance(a.destination, b.destination, forms),
  ];
  if (!sameSignal || !global || !shared || a.destination.kept.length !== 2) return undefined;

  const [rowAxis] = a.destination.kept;
  const rows = staticSizes(a.destination)[rowAxis];
  const axis = global.indexOf(count);
  const movesOnly = (steps: number[], moved: number, by: number): boolean =>
    steps.every((step, i) => step === (i === moved ? by : 0));
  const continues =
    describedAxes(a.source).includes(axis) &&
    axis < a.source.kept[0] &&
    movesOnly(global, axis, count) &&
    movesOnly(shared, rowAxis, count * rows);
  if (!continues) return undefined;

  const allRows = (count + 1) * rows;
  const stacked = { ...a.destination, sizes: a.destination.sizes.with(rowAxis, allRows) };
  const boxes = tmaBoxes(stacked, sharedLayoutOf(stacked.buffer.type));
  return boxes.every(({ extents }) => extents[0] === allRows) ? axis : undefined;
}

function stackInBlock(block: Block, forms: AffineForms): Block {
  const changed = new Map<Operation, readonly Operation[]>();
  let run: { readonly first: Load; readonly stack?: Stack } | undefined;
  for (const op of block.operations) {
    const load = TmaLoadOp.match(op);
    if (!load) {
      if (!op.hasTrait(Pure)) run = undefined;
      continue;
    }
    const count = run?.stack?.count ?? 1;
    const axis = run && continuedAxis(run.first, count, load, forms);
    if (!run || axis === undefined || axis !== (run.stack?.axis ?? axis)) {
      run = { first: load };
      continue;
    }
    run = { first: run.first, stack: { axis, count: count + 1 } };
    changed.set(run.first.op, [run.first.op.withAttribute(STACK, attr.ints.codec.encode([axis, count + 1]))]);
    changed.set(op, []);
  }
  return flatMapBlock(block, (op) => changed.get(op) ?? mapBlocks(op, (inner) => stackInBlock(inner, forms)));
}

export function stackLoads(func: Operation): Operation {
  const forms = new AffineForms(indexFacts(func));
  return mapBlocks(func, (block) => stackInBlock(block, forms));
}
