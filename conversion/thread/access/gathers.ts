/** Reads of rows that a tensor of indices chooses. */

import type { RegionOperand } from "../../../dialects/tile/index.ts";
import { keptSizes, resolveCopy, resolved, resolveGather } from "../../../dialects/tile/index.ts";
import { layoutOf } from "../../../dialects/tile/layout-attrs.ts";
import { indexedAxes, type RowCopy } from "../../../dialects/tile/ops/memory.ts";
import type { LayoutContext, TensorNeed } from "../../../interfaces/layout-needs.ts";
import { byteWidth, IntegerAttr, index, type TensorType, type Value } from "../../../ir/index.ts";
import type { RegisterLayout } from "../../../layout/index.ts";
import {
  blockedLayout,
  registerAt,
  registerOffsets,
  removeAxis,
  WIDEST_ACCESS_BYTES,
} from "../../../layout/index.ts";
import type { ThreadBuilder } from "../index.ts";
import { Accessor } from "./accessor.ts";
import { BoundedMath } from "./bounded.ts";
import { groupsOf } from "./groups.ts";
import { atBestWidth, readTile, writeTile } from "./moves.ts";
import { copyGroup, SMALLEST_ASYNC_COPY_BYTES } from "./transfers.ts";
import { type Window, windowOf } from "./window.ts";

/** Which rows a thread has the indices of. */
function rowsLayout({ type }: Value<TensorType>): RegisterLayout {
  return type.shape.length === 1 ? layoutOf(type) : removeAxis(layoutOf(type), 1);
}

/** The window of each row that a thread holds, in the order of the registers of `rowsLayout`. */
function rowWindows(
  t: ThreadBuilder,
  source: RegionOperand,
  rows: Value<TensorType>,
  shape: readonly number[],
  layout: RegisterLayout,
): Window[] {
  const math = new BoundedMath(t);
  const region = resolved(resolveGather(source, shape[1]));
  const first = windowOf(t, region, [region.kept[1]]);
  const axes = indexedAxes(rows, first.axes.length);
  const start = t.origin(layout)[0];
  const indices = t.registers(rows);
  return registerOffsets(rowsLayout(rows)).map(([row]) => {
    const placed = [...first.axes];
    const conditions = axes.flatMap((axis, column) => {
      const place = [row, column].slice(0, rows.type.shape.length);
      const shift = indices[registerAt(layoutOf(rows.type), place) ?? -1];
      const known = t.builder.constant(shift);
      if (IntegerAttr.is(known) && known.value === 0n && first.axes[axis].clip) return [];
      const { offset, clip = math.of(region.shape[axis]) } = first.axes[axis];
      const moved = math.add(
        offset,
        math.make(-Infinity, Infinity, 1, () => t.cast(shift, index)),
      );
      placed[axis] = { offset: moved, size: math.of(1) };
      // One unsigned test serves both ends, and leaves ptxas a single predicate to keep for each row.
      return [t.compare("ult", t.cast(moved.value(), index), t.cast(clip.value(), index))];
    });
    const isInside = t.all(conditions);
    // A row of padding has no index, so it gets size 0.
    const exists = math.clamp(math.subtract(math.of(shape[0] - row), math.fromInt(start)), 1);
    const size = math.min(
      exists,
      math.make(0, 1, 1, () => t.cast(t.select(isInside, t.constant(1), t.constant(0)), index)),
    );
    return { ...first, axes: placed.with(-2, { ...placed[placed.length - 2], size }) };
  });
}

/** The registers of a gathered tile, in `layout`. */
export function readRows(
  t: ThreadBuilder,
  source: RegionOperand,
  rows: Value<TensorType>,
  shape: readonly number[],
  layout: RegisterLayout,
): Value[] {
  const rowLayout = removeAxis(layout, 0);
  const loaded = rowWindows(t, source, rows, shape, layout).map((window) => readTile(t, window, rowLayout));
  return registerOffsets(layout).map(
    ([row, column]) =>
      loaded[registerAt(rowsLayout(rows), [row]) ?? -1][registerAt(rowLayout, [column]) ?? -1],
  );
}

function dealRows({ source, destination }: RowCopy, warps: number) {
  const region = resolved(resolveCopy(source, destination)).destination;
  const shape = keptSizes(region).map(Number);
  return { region, shape, layout: blockedLayout(shape, { warps, elementBytes: byteWidth(region.element) }) };
}

/** Each thread needs the indices of the rows that it copies. */
export function rowCopyNeeds(copy: RowCopy, { warps }: LayoutContext): TensorNeed[] {
  const rows = removeAxis(dealRows(copy, warps).layout, 1);
  const [, axes] = copy.rows.type.shape;
  return [{ value: copy.rows, choices: [axes ? rows.insertAxis(1).repeat("register", 1, axes) : rows] }];
}

export function copyRows(t: ThreadBuilder, copy: RowCopy): void {
  const { region, shape, layout } = dealRows(copy, t.warps);
  writeTile(t, windowOf(t, region), layout, readRows(t, copy.source, copy.rows, shape, layout));
}

export function copyRowsAsynchronously(t: ThreadBuilder, copy: RowCopy): void {
  const { region, shape, layout } = dealRows(copy, t.warps);
  const rowLayout = removeAxis(layout, 0);
  const readers = rowWindows(t, copy.source, copy.rows, shape, layout).map(
    (row) => new Accessor(t, row, rowLayout),
  );
  const writer = new Accessor(t, windowOf(t, region), layout);
  const most = readers[0].inner === 0 && writer.inner === 1 ? WIDEST_ACCESS_BYTES : 1;
  const owner = t.ownsElements(layout);
  atBestWidth(t, [...readers, writer], most, (width): Value[] => {
    const bytes = width * byteWidth(region.element);
    if (bytes < SMALLEST_ASYNC_COPY_BYTES) copyRows(t, copy);
    else
      for (const { offset } of groupsOf(layout, 1, width)) {
        const reader = readers[registerAt(rowsLayout(copy.rows), [offset[0]]) ?? -1];
        copyGroup(t, [reader, [offset[1]]], [writer, offset], bytes, owner);
      }
    return [];
  });
}
