/** Work on whole regions by all the threads of a role: a chunk at a time, each in a layout that suits the memories. */

import * as ptx from "../../../dialects/ptx/index.ts";
import { bitWidth, byteWidth, type Value } from "../../../ir/index.ts";
import {
  blockedLayout,
  LANES,
  product,
  type RegisterLayout,
  registerLayout,
  transposingLayout,
  WIDEST_ACCESS_BYTES,
} from "../../../layout/index.ts";
import type { Condition } from "../scalars.ts";
import type { ThreadBuilder } from "../thread-builder.ts";
import { Accessor } from "./accessor.ts";
import { type Bounded, BoundedMath, isKnown } from "./bounded.ts";
import { groupsOf } from "./groups.ts";
import { atBestWidth, guardOf, readTile, writeTile } from "./moves.ts";
import { narrow, type Window } from "./window.ts";

/** What a thread moves in one go: enough loads in flight to hide latency, in a quarter of its registers. */
const CHUNK_BYTES_PER_THREAD = 256;
const CHUNK_ELEMENTS_PER_THREAD = 64;
/** The chunk's extent on an axis that has no static bound and is not the only one. */
const UNBOUNDED_AXIS_CHUNK = 128;
export const SMALLEST_ASYNC_COPY_BYTES = 4;

/** Calls `move` on chunks that together cover the overlap of the windows, whose tile axes pair up. */
export function forEachChunk(
  t: ThreadBuilder,
  windows: readonly Window[],
  move: (chunks: readonly Window[], layout: RegisterLayout) => void,
): void {
  const math = new BoundedMath(t);
  const overlap = windows[0].pairs.map((_, tileAxis) =>
    windows.map(({ axes, pairs }) => axes[pairs[tileAxis] ?? -1].size).reduce((a, b) => math.min(a, b)),
  );
  if (overlap.some(({ max }) => max <= 0)) return;

  const inners = windows.map((window) => new Accessor(t, window, registerLayout(overlap.length)).inner);
  const global = windows.findLastIndex(({ space }) => space === "global");
  const inner = inners[global] ?? inners.find((axis) => axis !== undefined) ?? overlap.length - 1;
  const order = [...overlap.keys()].toSorted((a, b) => Number(a === inner) - Number(b === inner));
  const sizes = windows.map(({ element }) => byteWidth(element));
  const perThread = Math.min(CHUNK_ELEMENTS_PER_THREAD, CHUNK_BYTES_PER_THREAD / Math.max(...sizes));
  const shape = chunkShape(overlap, order, perThread * LANES * t.warps);

  const [read, write = read] = inners;
  const transposes = global < 0 && read !== undefined && write !== undefined && read !== write;
  const layout = transposes
    ? transposingLayout(shape, read, write, sizes[0], t.warps)
    : blockedLayout(shape, { warps: t.warps, elementBytes: sizes[global] ?? Math.min(...sizes), order });

  const visit = (tileAxis: number, chunks: readonly Window[]): void => {
    if (tileAxis === shape.length) {
      move(chunks, layout);
      return;
    }
    const [total, step] = [overlap[tileAxis], shape[tileAxis]];
    const next = (start: Bounded, size: Bounded): void =>
      visit(
        tileAxis + 1,
        chunks.map((chunk) => narrow(t, chunk, tileAxis, start, size)),
      );
    if (total.max <= step) {
      next(math.of(0), total);
      return;
    }
    t.loop(total.value(), step, [], (counter) => {
      const start = math.make(0, Math.ceil(total.max / step - 1) * step, step, () => counter);
      next(
        start,
        total.divisor % step === 0 ? math.of(step) : math.min(math.of(step), math.subtract(total, start)),
      );
      return [];
    });
  };
  visit(0, windows);
}

function chunkShape(overlap: readonly Bounded[], order: readonly number[], elements: number): number[] {
  const shape = overlap.map(() => 1);
  for (const axis of order.toReversed()) {
    const { max } = overlap[axis];
    const room = Math.max(1, Math.floor(elements / product(shape)));
    const shared = max > elements && !isKnown(overlap[axis]) && axis !== order[0];
    shape[axis] =
      max <= room ? max : 2 ** Math.floor(Math.log2(shared ? Math.min(room, UNBOUNDED_AXIS_CHUNK) : room));
  }
  return shape;
}

/** Starts copies from global to shared memory. Elements too small or misaligned for `cp.async` are copied at once. */
/** Starts one `cp.async` of `bytes`, from the reader's element at one offset to the writer's at another. */
export function copyGroup(
  t: ThreadBuilder,
  [reader, from]: readonly [Accessor, readonly number[]],
  [writer, to]: readonly [Accessor, readonly number[]],
  bytes: number,
  owner: Condition,
): void {
  const written = t.all([owner, writer.inside(to)]);
  if (!written) return;
  const present = reader.inside(from);
  const { address, offset: sourceOffset } = reader.address(from);
  const sourceBytes = present === true ? undefined : t.select(present, t.constant(bytes), t.constant(0));
  t.create(ptx.CpAsyncOp, {
    ...writer.address(to),
    guard: guardOf(written),
    source: address,
    sourceOffset,
    sourceBytes,
    bytes,
  });
}

export function copyAsynchronously(t: ThreadBuilder, source: Window, destination: Window): void {
  forEachChunk(t, [source, destination], ([from, to], layout) => {
    const [reader, writer] = [new Accessor(t, from, layout), new Accessor(t, to, layout)];
    const most = reader.inner === writer.inner ? WIDEST_ACCESS_BYTES : 1;
    const owner = t.ownsElements(layout);
    atBestWidth(t, [reader, writer], most, (width): Value[] => {
      const bytes = (width * bitWidth(from.element)) / 8;
      if (bytes < SMALLEST_ASYNC_COPY_BYTES) writeTile(t, to, layout, readTile(t, from, layout));
      else
        for (const { offset } of groupsOf(layout, reader.inner, width))
          copyGroup(t, [reader, offset], [writer, offset], bytes, owner);
      return [];
    });
  });
}
