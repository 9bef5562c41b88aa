/** Accesses to each thread's own variables and arrays, which have a cell for each element. */
import { tensorType } from "tile-opt";
import { tile } from "tile-opt/dialects";
import type { Cell, Context, Local } from "../context.ts";
import { Affine, Axis, extentsOf, unionOf } from "../values/affine.ts";
import { compareIndices, constantOf, datumOf, hullOf, select } from "../values/arithmetic.ts";
import { commonAxes, type Datum } from "../values/emitter.ts";
import { heldAs } from "../values/types.ts";
import type { Access } from "./addressed.ts";

const flatIndex = ({ storage, indices }: Access<Local>): Affine =>
  indices.reduce((sum, form, dim) => sum.times(storage.shape[dim].offset).plus(form), Affine.of(0));

/** An axis of a vector that an index runs along, and the index in each of its lanes. */
function unrolled(c: Context, flat: Affine): { axis: Axis; forms: Affine[] } | undefined {
  const isLane = (atom: unknown): atom is Axis =>
    atom instanceof Axis && !c.position.team.axes.includes(atom) && !c.position.parallel?.includes(atom);
  const axis = [...flat.terms.keys()].find(isLane);
  if (!axis) return undefined;
  const [rest, step] = [flat.only((atom) => atom !== axis).plus(flat.offset), flat.terms.get(axis) ?? 0n];
  return { axis, forms: Array.from({ length: axis.extent }, (_, lane) => rest.plus(step * BigInt(lane))) };
}

function candidates({ cells }: Local, flat: Affine): [number, Cell][] {
  const { min, max } = flat.range;
  return [...cells.entries()].filter(([position]) => position >= min && position <= max);
}

/** Data side by side, as the lanes of a new axis. */
export function stack(c: Context, lanes: readonly Datum[], axis: Axis): Datum {
  const [{ type }] = lanes;
  const axes = unionOf(...lanes.map((lane) => lane.axes));
  const sources = lanes.map((lane) => c.reshape(c.held(lane, axes), [...extentsOf(axes), 1]));
  const result = tensorType(extentsOf([...axes, axis]), heldAs(type));
  return datumOf(
    c.emit(tile.ConcatOp, { sources, dim: axes.length, result }),
    [...axes, axis],
    type,
    hullOf(lanes),
  );
}

export function laneOf(c: Context, datum: Datum, axis: Axis, lane: number): Datum {
  if (!datum.axes.includes(axis)) return datum;
  const axes = commonAxes([datum]);
  const offsets = axes.map((other) => (other === axis ? lane : 0));
  const result = tensorType(
    axes.map((other) => (other === axis ? 1 : other.extent)),
    heldAs(datum.type),
  );
  const rest = axes.filter((other) => other !== axis);
  const sliced = c.emit(tile.SliceOp, { source: c.held(datum, axes), offsets, result });
  return datumOf(c.reshape(sliced, extentsOf(rest)), rest, datum.type, datum.form?.range);
}

function readAt(c: Context, local: Local, flat: Affine): Datum {
  const vector = unrolled(c, flat);
  if (vector)
    return stack(
      c,
      vector.forms.map((form) => readAt(c, local, form)),
      vector.axis,
    );
  const [first, ...others] = candidates(local, flat);
  if (!first) return constantOf(0, local.type);
  return others.reduce(
    (found, [at, cell]) => select(c, compareIndices(c, "eq", flat, at), c.content(cell), found),
    c.content(first[1]),
  );
}

function writeAt(c: Context, local: Local, flat: Affine, datum: Datum): void {
  const vector = unrolled(c, flat);
  if (vector) {
    for (const [lane, form] of vector.forms.entries())
      writeAt(c, local, form, laneOf(c, datum, vector.axis, lane));
    return;
  }
  for (const [at, cell] of candidates(local, flat)) {
    const isHit = compareIndices(c, "eq", flat, at);
    c.assign(cell, isHit.constant === 1 ? datum : select(c, isHit, datum, c.content(cell)));
  }
}

export const readLocal = (c: Context, access: Access<Local>): Datum =>
  readAt(c, access.storage, flatIndex(access));

/** It ignores the mask: a masked branch merges its cells when it ends. */
export const writeLocal = (c: Context, access: Access<Local>, datum: Datum): void =>
  writeAt(c, access.storage, flatIndex(access), datum);
