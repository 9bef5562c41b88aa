/** Whether TMA can move a region, and the boxes that do it. */

import { keptSizes, type ResolvedRegion, sizesText } from "../../dialects/tile/index.ts";
import { bf16, DYNAMIC, f16, f32, i32, i64, MemRefType, stridesOf, type Type } from "../../ir/index.ts";
import { CHUNK_BYTES, LINE_BYTES, ROW_GROUP, type SharedLayout } from "../../layout/index.ts";
import { gcd } from "../../numerics/integers.ts";
import { limits } from "../../targets/index.ts";
import type { IndexFacts } from "../index-facts.ts";
import { bytesPerElement, misalignment, objectionToEveryLayout, staticSizes } from "./offsets.ts";

/** Past this many instructions for one region, threads do better. */
const MAX_BOXES = 128;

export interface TmaCopy {
  readonly global: ResolvedRegion;
  readonly shared: ResolvedRegion;
  readonly direction: "load" | "store";
  readonly reduce?: "add" | "min" | "max";
}

export interface TmaContext {
  readonly facts: IndexFacts;
  /** The bytes that the global tensor's base and outer strides are multiples of. */
  readonly alignment: number;
}

/** One instruction's part of the region, on each paired axis. */
export interface Box {
  readonly start: readonly number[];
  readonly extents: readonly number[];
}

const reducible: Readonly<Record<"add" | "min" | "max", readonly Type[]>> = {
  add: [f16, bf16, f32, i32],
  min: [f16, bf16, i32, i64],
  max: [f16, bf16, i32, i64],
};

/** The global axes that the tensor map describes: all but those that have, and are read at, one index only. */
export function describedAxes({ shape, offsets, kept }: ResolvedRegion): number[] {
  return [...shape.keys()].filter((axis) => kept.includes(axis) || shape[axis] !== 1 || offsets[axis] !== 0);
}

function storeObjection({ global, reduce }: TmaCopy, facts: IndexFacts): string | undefined {
  if (reduce && !reducible[reduce].includes(global.element))
    return `TMA cannot ${reduce} ${global.element} elements`;
  const negative = global.offsets.findIndex((offset) => facts.range(offset).min < 0);
  if (negative >= 0) {
    return `a TMA store cannot start before the tensor, and the offset on axis ${negative} may be negative (arith.maxsi with 0 would prove that it is not)`;
  }
  // A store writes whole units of 16 bytes, even past the end of a row. Dense rows are as long as their
  // aligned stride, which launchers check for a single row too.
  const { type } = global.buffer;
  const length = global.shape[global.shape.length - 1];
  const dense = MemRefType.is(type) && !type.layout && global.shape.length > 1;
  const wholeUnits = length === DYNAMIC ? dense : (length * bytesPerElement(global)) % CHUNK_BYTES === 0;
  return wholeUnits ? undefined : `a TMA store needs the rows of ${type} to be a multiple of 16 bytes long`;
}

/** What rules TMA out whatever the shared buffer's layout. */
export function tmaGlobalObjection(copy: TmaCopy, { facts, alignment }: TmaContext): string | undefined {
  const { global, shared } = copy;
  const { type } = global.buffer;
  if (global.element !== shared.element)
    return `TMA cannot convert between ${global.element} and ${shared.element}`;
  for (const sizes of [global, shared].map(keptSizes)) {
    if (sizes.some((size) => typeof size !== "number" || size < 1)) {
      return `TMA needs static, positive sizes, but the region is ${sizesText(sizes)}`;
    }
  }
  const inner = global.shape.length - 1;
  const innerStride = MemRefType.is(type) ? stridesOf(type)?.strides[inner] : undefined;
  if (innerStride !== 1 || global.kept.at(-1) !== inner || shared.kept.at(-1) !== shared.shape.length - 1) {
    return "TMA needs the region's rows to be contiguous in both memories";
  }
  if (describedAxes(global).length > limits.tensorMapRank)
    return `TMA takes at most ${limits.tensorMapRank} axes, but ${type} has more`;
  if (alignment % CHUNK_BYTES !== 0) {
    return `TMA needs rows aligned to 16 bytes, but ${type} is known to have only ${alignment}; see tile.align`;
  }
  const bytes = bytesPerElement(global);
  const rowBytes = staticSizes(global)[inner] * bytes;
  if (rowBytes % CHUNK_BYTES !== 0)
    return `TMA moves multiples of 16 bytes, but the region's rows have ${rowBytes}`;
  const unaligned = misalignment("the global region", global, inner, CHUNK_BYTES / bytes, facts);
  if (unaligned) return `TMA starts rows at multiples of 16 bytes, but ${unaligned}`;
  return copy.direction === "store" ? storeObjection(copy, facts) : undefined;
}

/** The distance between neighbours on an axis, within one slab. */
function strideBytes(layout: SharedLayout, axis: number): number {
  return (layout.offsets.digitsAlong(axis)[0]?.place ?? 0) * layout.elementBytes;
}

/** A box lands in consecutive bytes, so it spans an axis only if it fills the stride of that axis. */
function largestBox(shared: ResolvedRegion, layout: SharedLayout): number[] {
  const sizes = staticSizes(shared);
  const box: number[] = [];
  let filled = layout.elementBytes;
  let whole = true;
  for (const axis of shared.kept.toReversed()) {
    const limit =
      box.length === 0 && layout.slabBytes > 0
        ? layout.slabBytes / layout.elementBytes
        : limits.tensorMapBoxExtent;
    whole &&= strideBytes(layout, axis) === filled;
    box.unshift(whole ? Math.min(sizes[axis], limit) : 1);
    filled *= box[0];
  }
  return box;
}

function boxCount(shared: ResolvedRegion, largest: readonly number[]): number {
  const sizes = staticSizes(shared);
  return shared.kept.reduce((count, axis, i) => count * Math.ceil(sizes[axis] / largest[i]), 1);
}

export function tmaBoxes(shared: ResolvedRegion, layout: SharedLayout): Box[] {
  const sizes = staticSizes(shared);
  let boxes: Box[] = [{ start: [], extents: [] }];
  for (const [i, extent] of largestBox(shared, layout).entries()) {
    const size = sizes[shared.kept[i]];
    const starts = Array.from({ length: Math.ceil(size / extent) }, (_, piece) => piece * extent);
    boxes = boxes.flatMap((box) =>
      starts.map((at) => ({
        start: [...box.start, at],
        extents: [...box.extents, Math.min(extent, size - at)],
      })),
    );
  }
  return boxes;
}

/** Why TMA cannot read or write the region in this layout. */
export function tmaLayoutObjection(
  shared: ResolvedRegion,
  layout: SharedLayout,
  facts: IndexFacts,
): string | undefined {
  const inner = shared.shape.length - 1;
  const sizes = staticSizes(shared);
  const slab = layout.slabBytes / layout.elementBytes;
  if (slab > 0 && sizes[inner] % slab !== 0) {
    return `TMA moves whole slabs of ${slab} columns, but the region has ${sizes[inner]}`;
  }
  const largest = largestBox(shared, layout);
  const count = boxCount(shared, largest);
  if (count > MAX_BOXES) return `TMA would take ${count} instructions for this region`;
  const boundary = Math.max(LINE_BYTES, ROW_GROUP * layout.slabBytes);
  const rule = `TMA starts at multiples of ${boundary} bytes in shared memory`;
  if (layout.alignment % boundary !== 0)
    return `${rule}, but ${shared.buffer.type} is aligned to ${layout.alignment}`;
  for (const axis of shared.shape.keys()) {
    const multiple = axis === inner && slab > 0 ? slab : boundary / gcd(boundary, strideBytes(layout, axis));
    const unaligned = misalignment("the shared region", shared, axis, multiple, facts);
    if (unaligned) return `${rule}, but ${unaligned}`;
    const step = largest[shared.kept.indexOf(axis)] ?? 1;
    if (step < sizes[axis] && step % multiple !== 0)
      return `${rule}, and the region's parts on axis ${axis} do not`;
  }
  return undefined;
}

/** Why TMA cannot serve a copy, if it cannot. */
export function tmaObjection(copy: TmaCopy, context: TmaContext): string | undefined {
  return (
    tmaGlobalObjection(copy, context) ??
    objectionToEveryLayout(copy.shared, (layout) => tmaLayoutObjection(copy.shared, layout, context.facts))
  );
}
