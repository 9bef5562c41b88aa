/** A tile that tensors of indices scatter over a buffer is, for one thread, a list of small plain windows. */

import type { IndexedAccess } from "../../../dialects/tile/indexed.ts";
import { shapeOf } from "../../../dialects/tile/indexed.ts";
import { layoutOf } from "../../../dialects/tile/layout-attrs.ts";
import { index, TensorType, type Type, type Value } from "../../../ir/index.ts";
import type { RegisterLayout } from "../../../layout/registers.ts";
import { LANES, registerAt, registerLayout, registerOffsets, removeAxis } from "../../../layout/registers.ts";
import type { ThreadBuilder } from "../index.ts";
import type { Condition } from "../scalars.ts";
import { BoundedMath } from "./bounded.ts";
import { type Window, windowOf } from "./window.ts";

/** What one index and one bit of the mask cover. */
export interface Piece {
  readonly window: Window;
  /** Over the tile's axes that run on in memory. */
  readonly layout: RegisterLayout;
  /** The tile's register for each of the piece's. */
  readonly registers: readonly number[];
}

export function piecesOf(
  t: ThreadBuilder,
  { slice, indices, indexedRank, shape, mask }: IndexedAccess,
  moved: Type,
): Piece[] {
  const math = new BoundedMath(t);
  const layout = TensorType.is(moved)
    ? layoutOf(moved)
    : registerLayout(0).replicate("lane", LANES).replicate("warp", t.warps);
  const cut = Math.max(indexedRank, mask ? shapeOf(mask.type).length : 0);
  const axes = [...shape.keys()];
  const without = (removed: readonly number[]): RegisterLayout =>
    removed.reduceRight((rest, axis) => removeAxis(rest, axis), layout);
  const [leading, trailing] = [without(axes.slice(cut)), without(axes.slice(0, cut))];
  /** The buffer's axis that one of the tile's runs along. */
  const along = (axis: number): number => slice.shape.length - shape.length + axis;
  const corner = windowOf(t, slice, axes.slice(cut).map(along));
  const origin = t.origin(layout);
  const owner = t.ownsElements(layout);
  const valueAt = (value: Value, offset: readonly number[]): Value =>
    TensorType.is(value.type)
      ? t.registers(value)[registerAt(layoutOf(value.type), offset.slice(0, value.type.shape.length)) ?? -1]
      : value;

  return registerOffsets(leading).map((offset) => {
    const coordinates = offset.map((at, axis) => origin[axis].plus(at));
    const conditions: Condition[] = coordinates.map(
      (at, axis) => at.max < shape[axis] || t.less(at, shape[axis]),
    );
    if (mask) conditions.push(valueAt(mask, offset));
    const placed = corner.axes.map((windowAxis, axis) => {
      const tensor = indices[axis];
      const running = axes.slice(indexedRank, cut).find((tileAxis) => along(tileAxis) === axis);
      if (!tensor && running === undefined) return windowAxis;
      const start = tensor
        ? math.make(-Infinity, Infinity, 1, () => t.cast(valueAt(tensor, offset), index))
        : math.add(windowAxis.offset, math.fromInt(coordinates[running ?? 0]));
      // One unsigned test serves both ends.
      conditions.push(
        t.compare("ult", start.value(), (windowAxis.clip ?? math.of(slice.shape[axis])).value()),
      );
      return { offset: start, size: math.of(1) };
    });
    const exists = t.all(conditions);
    // A piece that is not to be touched gets size 0.
    const [{ size }] = placed;
    const present =
      exists === true
        ? size
        : math.make(0, size.max, size.divisor, () => t.select(exists, size.value(), t.constant(0, index)));
    return {
      window: { ...corner, axes: placed.with(0, { ...placed[0], size: present }), owner },
      layout: trailing,
      registers: registerOffsets(trailing).map((rest) => registerAt(layout, [...offset, ...rest]) ?? -1),
    };
  });
}
