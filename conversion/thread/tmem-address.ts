/** Addresses in tensor memory. */

import { staticSizes } from "../../analysis/instructions/offsets.ts";
import { cellAddress } from "../../analysis/tmem/cells.ts";
import { elementsPerCell, tmemLayoutOf } from "../../analysis/tmem/columns.ts";
import type { ResolvedRegion } from "../../dialects/tile/index.ts";
import { TmemViewOp } from "../../dialects/tmem/index.ts";
import { DiagnosticError, type Value } from "../../ir/index.ts";
import type { Int, ThreadBuilder } from "./index.ts";

export function bufferAddress(t: ThreadBuilder, buffer: Value): Int {
  const view = t.builder.producer(buffer, TmemViewOp);
  if (!view)
    throw new DiagnosticError(t.builder.location, `${buffer.type} has no columns yet; run tmem-place first`);
  return t.int(view.base).plus(view.column);
}

/** The address, in the first warp's lanes, of the cell at `place` on the region's last axes. It must start a block of rows. */
export function tmemAddress(t: ThreadBuilder, region: ResolvedRegion, place: readonly number[] = []): Int {
  const { buffer, offsets, shape } = region;
  const layout = tmemLayoutOf(buffer.type);
  const perCell = elementsPerCell(buffer.type);
  const sizes = staticSizes(region);
  let [slot, lane] = [t.int(0), t.int(0)];
  for (const [axis, offset] of offsets.entries()) {
    const digits = layout.digitsAlong(axis).filter(({ input }) => input === "slot");
    const multiple = axis >= shape.length - 2 ? t.scope.facts.divisor(offset) : 1;
    const coordinate = t
      .int(offset, shape[axis] - sizes[axis], multiple)
      .plus(place[axis - shape.length + place.length] ?? 0);
    for (const { size, stride, place: distance } of digits) {
      slot = slot.plus(t.rem(t.div(coordinate, stride), size).times(distance));
    }
    const fold = axis === shape.length - 1 && layout.digitsAlong(axis).find(({ input }) => input === "lane");
    if (fold) lane = t.div(coordinate, fold.stride).times(cellAddress(fold.place, 0));
  }
  return bufferAddress(t, buffer).plus(lane).plus(t.div(slot, perCell));
}
