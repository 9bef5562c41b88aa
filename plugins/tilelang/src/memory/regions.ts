/** The operands that name places: elements, pointers to them, and the regions of tile operators. */
import type { Value } from "tile-opt";
import type { Context } from "../context.ts";
import { LoadOp } from "../dialect.ts";
import type { Place } from "../tree.ts";
import { Affine } from "../values/affine.ts";
import { isVectorAxis } from "../values/vectors.ts";
import { type Element, fromEitherEnd, unflatten } from "./access.ts";
import { type Buffer, bufferOf } from "./buffers.ts";

export interface Region extends Element {
  readonly extents: readonly Affine[];
}

export function elementAt(c: Context, { buffer, indices }: Place): Element {
  return { buffer: bufferOf(c, buffer), indices: indices.map((value) => c.form(value)) };
}

/** What a pointer points at, as a buffer and either its indices or an offset from its start. */
export function targetOf(
  c: Context,
  pointer: Value,
): Place | { readonly buffer: Value; readonly offset: Value } {
  const call = c.tree.call(pointer);
  if (call?.name === "tvm_access_ptr") return { buffer: call.args[1], offset: call.args[2] };
  if (call && ["access_ptr", "address_of", "region"].includes(call.name)) return targetOf(c, call.args[0]);
  return (
    c.tree.uses.producer(pointer, LoadOp) ??
    c.refuse("this needs an element of a buffer; tile-opt cannot follow other pointers")
  );
}

export function pointee(c: Context, pointer: Value): Element {
  const target = targetOf(c, pointer);
  if ("indices" in target) return elementAt(c, target);
  const buffer = bufferOf(c, target.buffer);
  return { buffer, indices: unflatten(c, c.form(target.offset), buffer.shape) };
}

/** The element that lies `distance` further along the last axis. */
export const advanced = ({ buffer, indices }: Element, distance: Affine): Element => ({
  buffer,
  indices: indices.with(-1, indices[indices.length - 1].plus(distance)),
});

export const isRegion = (c: Context, value: Value): boolean => c.tree.call(value)?.name === "region";

/** A region keeps only the starts of sliced indices. */
export function regionOf(c: Context, value: Value): Region {
  const { buffer, indices } = pointee(c, value);
  const extents = isRegion(c, value)
    ? (c.tree.call(value)?.args.slice(2) ?? []).map((extent) => c.form(extent))
    : [];
  const ones = Array.from({ length: Math.max(0, indices.length - extents.length) }, () => Affine.of(1));
  const starts = indices.map((form) => form.only(({ axes }) => !axes.some(isVectorAxis)).plus(form.offset));
  return {
    buffer,
    indices: fromEitherEnd(starts, buffer.shape),
    extents: [...ones, ...extents].slice(-indices.length),
  };
}

export const spanned = ({ extents }: Region): Affine[] => extents.filter((extent) => !extent.equals(1));

/** The element at a position, which has one index for each of the region's extents that is not 1. */
export function within({ buffer, indices, extents }: Region, position: readonly Affine[]): Element {
  let next = 0;
  return {
    buffer,
    indices: indices.map((start, dim) => (extents[dim].equals(1) ? start : start.plus(position[next++]))),
  };
}

export const isPrivate = ({ storage }: Buffer): boolean => storage.space === "local";

export function describe({ buffer, extents }: Region): string {
  return `'${buffer.storage.name}' (${extents.map(({ number }) => number ?? "?").join("x")})`;
}
