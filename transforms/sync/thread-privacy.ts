/** Which conflicts are between a thread and itself, or within one warp, and so need no wider barrier. */

import type { AffineForm } from "../../analysis/affine.ts";
import type { Footprints, Span } from "../../analysis/footprint.ts";
import type { Step } from "../../analysis/steps.ts";
import { ancestorsOf, isLoop } from "../../analysis/steps.ts";
import { ThreadValues } from "../../analysis/thread-values.ts";
import type { GridTouches, Touch } from "../../analysis/touches.ts";
import { CmpIOp, IndexCastOp } from "../../dialects/arith/index.ts";
import { IfOp } from "../../dialects/scf/index.ts";
import { ForOp } from "../../dialects/scf/loops.ts";
import { encodedLayout } from "../../dialects/tile/layout-attrs.ts";
import { TmemScaleOp } from "../../dialects/tmem/index.ts";
import { isEffectFree } from "../../ir/effects.ts";
import { blocksOf, sameShape, type Value } from "../../ir/index.ts";
import { bitWidth } from "../../ir/types.ts";
import { LANES, REPLICATED } from "../../layout/index.ts";

function threadIndexAt({ perThread }: Step): Value | undefined {
  return perThread && blocksOf(perThread.op)[0].arguments[0];
}

/** Whether, on some axis, two different threads can never reach the same element. */
export function staysInOneThread(a: Touch, b: Touch, footprints: Footprints, threads: number): boolean {
  const [first, second] = [threadIndexAt(a.step), threadIndexAt(b.step)];
  const [spans, others] = [a.footprint.spans, b.footprint.spans];
  if (!first || !second || !spans || !others) return false;
  if (a.footprint.buffer !== b.footprint.buffer || a.step.role !== b.step.role) return false;
  const separates = (x: Span, y: Span): boolean => {
    const pitch = x.start.terms.get(first);
    if (pitch === undefined || pitch !== y.start.terms.get(second)) return false;
    const rest = footprints.difference(x.start.without(first), y.start.without(second));
    const loose = footprints.forms.loosen(rest);
    for (let apart = 1 - threads; apart < threads; apart++) {
      const gap = apart * pitch;
      if (apart !== 0 && footprints.forms.mayLieWithin(loose, gap + 1 - x.length, gap + y.length - 1))
        return false;
    }
    return true;
  };
  return spans.some((span, axis) => separates(span, others[axis]));
}

/** Whether two tensors of one layout lie on the same elements, if on any, so that each warp meets only itself. */
export function staysInOneWarp(a: Touch, b: Touch, footprints: Footprints): boolean {
  const [x, y, spans, others] = [a.access, b.access, a.footprint.spans, b.footprint.spans];
  if (!x?.tensor || x.tensor !== y?.tensor || x.region.buffer !== y.region.buffer || !spans || !others)
    return false;
  const layout = encodedLayout(x.tensor);
  if (!layout || !sameShape(layout.extents, x.tensor.shape) || !sameShape(x.region.kept, y.region.kept))
    return false;
  if (layout.digits.warp.some(({ axis }) => axis === REPLICATED)) return false;
  return x.region.kept.every((axis) => {
    const apart = footprints.difference(spans[axis].start, others[axis].start);
    return (
      !footprints.forms.mayLieWithin(apart, -Infinity, -1) &&
      !footprints.forms.mayLieWithin(apart, 1, Infinity)
    );
  });
}

/** Whether thread i of a warpgroup reaches only lane i of TMEM, as it does when a warp's lanes hold 32 rows. */
export function keepsToOwnLane({ step, access, footprint, inFlight }: Touch): boolean {
  const tensor = access?.tensor ?? TmemScaleOp.match(step.op)?.factors.type;
  const layout = footprint.space === "tmem" && !inFlight && tensor ? encodedLayout(tensor) : undefined;
  const [digit] = layout?.digits.lane ?? [];
  return digit?.size === LANES && digit.axis !== REPLICATED;
}

/** Whether two element accesses spell the same indices, as a thread's read and write of its own element do. */
export function nameSameElement(a: Touch, b: Touch): boolean {
  const [x, y] = [a.access?.region, b.access?.region];
  return (
    x !== undefined && x.buffer === y?.buffer && x.offsets.every((offset, axis) => offset === y.offsets[axis])
  );
}

/** The thread's index, or arithmetic on it and on values that all threads agree on. */
function followsFromThread(
  value: Value,
  thread: Value | undefined,
  { divergence, facts }: GridTouches,
): boolean {
  const reached = new Set([value]);
  for (const next of reached) {
    if (next === thread || !divergence.varying.has(next)) continue;
    const op = facts.producer(next);
    if (!op || !isEffectFree(op) || op.regions.length > 0) return false;
    for (const operand of op.operands) reached.add(operand);
  }
  return true;
}

/** At most how many different elements the threads reach with one access, if their indices follow from their own. */
export function elementsAcrossThreads({ step, footprint }: Touch, touches: GridTouches): number {
  const terms = new Set(footprint.spans?.flatMap(({ start }) => [...start.terms.keys()]));
  return [...terms]
    .filter((term) => touches.divergence.varying.has(term))
    .reduce(
      (count, term) => {
        const { min, max } = touches.facts.range(term);
        return followsFromThread(term, threadIndexAt(step), touches) ? count * (max - min + 1) : Infinity;
      },
      footprint.spans ? 1 : Infinity,
    );
}

/** Whether `block` of a branch runs in one thread at most: it is guarded by `%tid == uniform`. */
export function runsInOneThread(branch: Step, block: readonly Step[], touches: GridTouches): boolean {
  const condition = IfOp.match(branch.op)?.condition;
  const test = condition && CmpIOp.match(touches.facts.producer(condition));
  if (!branch.perThread || test?.predicate !== (block === branch.blocks[0] ? "eq" : "ne")) return false;
  const thread = threadIndexAt(branch);
  const isThread = (value: Value): boolean => {
    const cast = touches.facts.producer(value);
    // A narrow type gives several threads one number.
    return value === thread || (IndexCastOp.match(cast)?.source === thread && bitWidth(value.type) > 10);
  };
  const { varying } = touches.divergence;
  return (isThread(test.lhs) && !varying.has(test.rhs)) || (isThread(test.rhs) && !varying.has(test.lhs));
}

/** Whether a branch lets only some threads make the access. */
export function isChosen({ step }: Touch, { divergence }: GridTouches): boolean {
  return ancestorsOf(step).some((outer) => !isLoop(outer) && divergence.divergent.has(outer));
}

/** How far the access moves on each axis from one iteration to the next, in a loop that runs more than once. */
function strideOf({ footprint, access }: Touch, step: Step, touches: GridTouches): number[] | undefined {
  const { divergence, facts, footprints } = touches;
  const loop = ForOp.match(step.op);
  const stride = loop && facts.constant(loop.step);
  if (!loop || !stride || !access) return undefined;
  const [start, end] = [loop.lowerBound, loop.upperBound].map((bound) => footprints.forms.of(bound));
  if (!footprints.forms.mayLieWithin(end.minus(start), stride + 1, Infinity)) return undefined;
  if (divergence.varying.has(loop.lowerBound)) {
    // With an end of its own too, each thread may have a range to itself.
    if (divergence.varying.has(loop.upperBound)) return undefined;
    return footprint.spans?.map((span) => span.start.slack.divisor * (span.start.slack.min < 0 ? -1 : 1));
  }
  const recurrence = touches.recurrenceOf(step);
  const uniformPart = (form: AffineForm): AffineForm =>
    [...form.terms.keys()]
      .filter((term) => divergence.varying.has(term))
      .reduce((rest, term) => rest.without(term), form);
  return footprint.spans?.map(
    (span) => footprints.forms.growth(uniformPart(span.start), recurrence) ?? Number.NaN,
  );
}

/**
 * Whether two accesses with the same indices are seen to bring two threads to one element: at once, or one iteration
 * apart, as `for %i = %tid to %n step 32` does on several warps.
 */
export function threadsMeet(earlier: Touch, later: Touch, touches: GridTouches): boolean {
  if (!later.step.perThread) return false;
  const values = new ThreadValues(later.step.perThread, touches);
  const [firsts, seconds] = [earlier, later].map(({ step }) => values.threadsAt(step)?.threads);
  if (!firsts || !seconds) return false;
  if (values.sharing(later.footprint, firsts, seconds).length > 0) return true;
  const [loop, ...others] = ancestorsOf(later.step).filter(
    (step) => isLoop(step) && touches.divergence.divergent.has(step),
  );
  const places = values.placesOf(later.footprint);
  const stride = loop && others.length === 0 ? strideOf(later, loop, touches) : undefined;
  if (!places || !stride?.every(Number.isFinite) || stride.every((distance) => distance === 0)) return false;
  const reached = new Set(firsts.map((thread) => places[thread].join()));
  return seconds.some((thread) =>
    reached.has(places[thread].map((offset, axis) => offset + stride[axis]).join()),
  );
}
