/** Run-time offsets that provably take a region outside its shared or TMEM buffer, or a slot outside its group. */

import type { AffineForm } from "../../analysis/affine.ts";
import type { Range } from "../../analysis/index-facts.ts";
import { ancestorsOf, type Step } from "../../analysis/steps.ts";
import type { GridTouches } from "../../analysis/touches.ts";
import { MbarrierGroupType } from "../../dialects/mbarrier/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { PerThreadOp } from "../../dialects/tile/index.ts";
import { opError, type Value } from "../../ir/index.ts";

/** The first and last value of each counter that is sure to take both while the step runs. */
function sweepsAround(step: Step, { facts }: GridTouches): Map<Value, Range> {
  const sweeps = new Map<Value, Range>();
  for (const outer of ancestorsOf(step)) {
    const thread = PerThreadOp.match(outer.op)?.body.arguments[0];
    if (thread) sweeps.set(thread, facts.range(thread));
    if (thread || outer.role === outer) continue;
    const loop = ForOp.match(outer.op);
    const [from, to, by] = [loop?.lowerBound, loop?.upperBound, loop?.step].map(
      (value) => value && facts.constant(value),
    );
    if (!loop || from === undefined || to === undefined || !by || to <= from) break;
    sweeps.set(loop.body.arguments[0], { min: from, max: from + Math.floor((to - 1 - from) / by) * by });
  }
  return sweeps;
}

/** A value that the offset is sure to reach or pass, upwards for `sign` 1 and downwards for -1. */
function furthest(
  offset: AffineForm,
  sign: number,
  sweeps: ReadonlyMap<Value, Range>,
  touches: GridTouches,
): number {
  const rest = touches.footprints.forms.loosen(offset, (value) => !sweeps.has(value));
  let reach = rest.constant + (sign > 0 ? rest.slack.min : rest.slack.max);
  for (const [value, coefficient] of rest.terms) {
    const { min, max } = sweeps.get(value) ?? { min: 0, max: 0 };
    reach += coefficient * (coefficient * sign > 0 ? max : min);
  }
  return reach;
}

export function checkBounds(touches: GridTouches): void {
  for (const { step, footprint, access, completed } of touches.within(touches.steps[0])) {
    const { buffer, space, spans } = footprint;
    if (space === "global" || completed || !spans) continue;
    const shape = MbarrierGroupType.is(buffer.type) ? [buffer.type.size] : (access?.region.shape ?? []);
    const sweeps = sweepsAround(step, touches);
    for (const [axis, extent] of shape.entries()) {
      const size = access ? access.region.sizes[axis] : 1;
      if (typeof size !== "number") continue;
      const [low, high] = [-1, 1].map((sign) => furthest(spans[axis].start, sign, sweeps, touches));
      if (low >= 0 && high + size <= extent) continue;
      const offset = low < 0 ? low : high;
      throw opError(
        step.op,
        access
          ? `overruns ${buffer.type}: axis ${axis} has extent ${extent}, but the region has offset ${offset} and size ${size}`
          : `names barrier ${offset}, but ${buffer.type} has barriers 0 to ${extent - 1}`,
      );
    }
  }
}
