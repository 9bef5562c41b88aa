/** A region of global or shared memory, seen as a tile of a static shape. */

import { LaunchExtentOp } from "../../../dialects/launch/index.ts";
import { isAxisExtent, type ResolvedRegion, type Size } from "../../../interfaces/regions.ts";
import { byteWidth, DYNAMIC, MemRefType, type Type, type Value } from "../../../ir/index.ts";
import type { SharedLayout } from "../../../layout/index.ts";
import { limits } from "../../../targets/index.ts";
import type { Condition } from "../scalars.ts";
import type { ThreadBuilder } from "../thread-builder.ts";
import { type Bounded, BoundedMath, isKnown } from "./bounded.ts";

export interface WindowAxis {
  readonly offset: Bounded;
  /** Elements from here on are not touched. It may be negative. */
  readonly size: Bounded;
  /** The buffer's extent, where elements beyond it must be left out. */
  readonly clip?: Bounded;
}

export interface Window {
  readonly buffer: Value;
  readonly space: "global" | "shared";
  readonly element: Type;
  /** One for each axis of the buffer. */
  readonly axes: readonly WindowAxis[];
  /** For each axis of the tile, the buffer's axis that it runs along; none for an axis of extent 1. */
  readonly pairs: readonly (number | undefined)[];
  /** Of a window that differs from thread to thread: whether this one is to write it. */
  readonly owner?: Condition;
  /** Views a shared buffer in another layout than its own. */
  readonly layout?: SharedLayout;
}

function globalExtent(t: ThreadBuilder, buffer: Value, axis: number): Bounded {
  const math = new BoundedMath(t);
  const { type } = buffer;
  if (!MemRefType.is(type)) throw new Error(`${type} is not a memref`);
  if (type.shape[axis] !== DYNAMIC) return math.of(type.shape[axis]);
  // In row-major order the last extent is also a stride, so the promise about strides covers it.
  const isStride = !type.layout && axis > 0 && axis === type.shape.length - 1;
  const divisor = isStride ? Math.max(1, t.scope.alignmentOf(buffer) / byteWidth(type.element)) : 1;
  return math.make(0, limits.maxDimension, divisor, () =>
    t.once(`extent ${buffer.id} ${axis}`, () => t.create(LaunchExtentOp, { buffer, axis }).result),
  );
}

function boundedSize(t: ThreadBuilder, size: Size): Bounded {
  return isAxisExtent(size) ? globalExtent(t, size.extentOf, size.axis) : new BoundedMath(t).of(size);
}

/** The window whose tile axis `i` runs along buffer axis `pairs[i]`. */
export function windowOf(
  t: ThreadBuilder,
  region: ResolvedRegion,
  pairs: readonly (number | undefined)[] = region.kept,
): Window {
  const math = new BoundedMath(t);
  const { buffer, space, element } = region;
  if (space !== "global" && space !== "shared")
    return t.fail(`threads cannot address ${space} memory element by element`);
  const axes = region.offsets.map((start, axis): WindowAxis => {
    const [offset, size] = [math.of(start), boundedSize(t, region.sizes[axis])];
    if (space === "global") return { offset, size, clip: globalExtent(t, buffer, axis) };
    if (typeof region.sizes[axis] === "number") return { offset, size };
    const extent = math.of(region.shape[axis]);
    return { offset, size: math.min(math.min(size, extent), math.subtract(extent, offset)) };
  });
  return { buffer, space, element, axes, pairs };
}

/** Changes the buffer axis that a tile axis runs along. */
export function adjust(
  window: Window,
  tileAxis: number,
  change: (axis: WindowAxis) => Partial<WindowAxis>,
): Window {
  const at = window.pairs[tileAxis];
  if (at === undefined) return window;
  return { ...window, axes: window.axes.with(at, { ...window.axes[at], ...change(window.axes[at]) }) };
}

/** The part of a window that starts `start` along a tile axis and is at most `size` long. */
export function narrow(
  t: ThreadBuilder,
  window: Window,
  tileAxis: number,
  start: Bounded,
  size: Bounded,
): Window {
  const math = new BoundedMath(t);
  return adjust(window, tileAxis, ({ offset }) => ({
    offset: isKnown(start) && start.min === 0 ? offset : math.add(offset, start),
    size,
  }));
}
