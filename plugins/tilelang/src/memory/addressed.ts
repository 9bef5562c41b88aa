/** Accesses to global, shared and tensor memory: a box is a region, and anything else a gather or a scatter. */
import { i1, i8, i32, index, type Type, tensorType, type Value } from "tile-opt";
import { tile } from "tile-opt/dialects";
import type { Index, RegionOperand } from "tile-opt/memory";
import type { Context, Memory } from "../context.ts";
import { Affine, type Axis, covers, extentsOf, unionOf } from "../values/affine.ts";
import { all, compareIndices, datumOf, indexDatum, partsOf, select } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { extreme } from "../values/integers.ts";
import { heldAs } from "../values/types.ts";
import { axesOf, boxOf, isInside, type Side, sideOf, tileShapeOf } from "./box.ts";

export interface Access<S = Memory> {
  readonly storage: S;
  readonly indices: readonly Affine[];
  readonly mask: readonly Datum[];
}

/** Memory holds a bool as a byte. */
export const storedType = (type: Type): Type => (type === i1 ? i8 : type);

export function insideOf(c: Context, indices: readonly Affine[], shape: readonly Affine[]): Datum[] {
  return indices
    .flatMap((i, dim) => [compareIndices(c, "ge", i, 0), compareIndices(c, "lt", i, shape[dim])])
    .flatMap(partsOf);
}

export interface Window {
  readonly region: RegionOperand;
  readonly sides: readonly Side[];
  /** Whether every size is a literal. */
  readonly isWhole: boolean;
  /** Whether it stays within its sides with no tensor to bound it: a size that is a value may be too large. */
  readonly isBounded: boolean;
}

/** The access as a region, if it is a box and its mask only cuts the ends off. */
export function windowOf(c: Context, { storage, indices, mask }: Access): Window | undefined {
  const sides = boxOf(indices);
  if (!sides) return undefined;
  const limits = sides.map((): Affine | undefined => undefined);
  for (const { bound } of mask) {
    const dim = sides.findIndex(({ digits }) => digits[0] === bound?.axis);
    if (!bound || dim < 0) return undefined;
    const { offset, size } = sides[dim];
    const limit = bound.limit.times(size / bound.axis.extent);
    if (storage.space === "global" && offset.plus(limit).minus(storage.shape[dim]).range.min >= 0n) continue;
    limits[dim] = extreme(c, "min", limits[dim] ?? limit, limit, i32);
  }
  const overruns = ({ offset, size }: Side, dim: number): boolean =>
    offset.range.max < 0n ||
    (!limits[dim] && offset.plus(size).minus(storage.shape[dim]).range.min > 0n) ||
    (mask.length > 0 && offset.range.min < 0n);
  if (storage.space !== "global" && sides.some(overruns)) return undefined;
  // A size that is a value, even a constant one, lets the tensor be larger.
  const sizes = sides.map(({ size }, dim): Index => (limits[dim] ? c.integer(limits[dim], index) : size));
  const isFull = (dim: number): boolean =>
    sides[dim].offset.equals(0) && !limits[dim] && storage.shape[dim].equals(sides[dim].size);
  const selected =
    storage.space === "global" ? sides.length : sides.findLastIndex((_, dim) => !isFull(dim)) + 1;
  const offsets = sides.map(({ offset }) => c.index(offset));
  const selectsLeading = selected < sides.length && sizes.slice(0, selected).every((size) => size === 1);
  const region = selectsLeading
    ? { buffer: storage.value, offsets: offsets.slice(0, selected) }
    : { buffer: storage.value, offsets, sizes };
  const endsWithBuffer = ({ offset, size }: Side, dim: number): boolean =>
    storage.space !== "global" && offset.plus(size).equals(storage.shape[dim]);
  return {
    region,
    sides,
    isWhole: limits.every((limit) => !limit),
    isBounded: sides.every((side, dim) => !limits[dim] || endsWithBuffer(side, dim)),
  };
}

/** The operands of an op that takes tensors of indices. Its tile has `shape`, and its lanes are those of `axes`. */
export interface Indexed {
  readonly operand: RegionOperand;
  readonly mask: Value | undefined;
  readonly axes: readonly Axis[];
  readonly shape: readonly number[];
}

/** The last dimensions stay contiguous runs as far as they can. The tile has at least the `required` axes. */
export function indexedOf(
  c: Context,
  { storage, indices, mask }: Access,
  required: readonly Axis[],
): Indexed {
  if (storage.space === "tmem")
    c.refuse(`only whole rectangles of '${storage.name}' can be accessed, since it is in tensor memory`);
  const every = unionOf(required, ...[...indices, ...mask].map(({ axes }) => axes));
  const runs: Side[] = [];
  for (let dim = indices.length - 1; dim >= 0; dim--) {
    const side = sideOf(indices[dim]);
    const isShared = (axis: Axis): boolean =>
      indices.some((other, at) => at !== dim && other.axes.includes(axis));
    if (!side || side.digits.some(isShared)) break;
    if (storage.space === "shared" && !isInside(indices[dim], storage.shape[dim])) break;
    // Lanes that no index tells apart need a tensor of indices to stand on.
    if (dim === 0 && !covers(axesOf([side, ...runs]), every)) break;
    runs.unshift(side);
  }
  const first = indices.length - runs.length;
  const outer = every.filter((axis) => !axesOf(runs).includes(axis));
  const isTensor = (dim: number): boolean =>
    outer.length > 0 &&
    (indices[dim].axes.length > 0 ||
      (dim === 0 && indices.slice(0, first).every(({ axes }) => axes.length === 0)));
  const offsets = indices.map((form, dim): Index => {
    if (dim >= first) return c.index(runs[dim - first].offset);
    return isTensor(dim) ? c.integer(form, indexDatum(form).type, outer) : c.index(form);
  });
  const start = runs.findIndex(({ size }) => size > 1);
  const shape = [...extentsOf(outer), ...(start < 0 ? [] : runs.slice(start).map(({ size }) => size))];
  const axes = [...outer, ...axesOf(runs)];
  const condition = all(c, mask);
  const maskValue = (): Value =>
    covers(outer, condition.axes)
      ? c.held(condition, condition.axes.length > 0 ? outer : [])
      : c.reshape(c.held(condition, axes), shape);
  return {
    operand: { buffer: storage.value, offsets },
    mask: mask.length > 0 ? maskValue() : undefined,
    axes,
    shape,
  };
}

function loadLanes(c: Context, access: Access): { value: Value; axes: readonly Axis[] } {
  const { storage, indices } = access;
  const element = heldAs(storedType(storage.type));
  const axes = unionOf(...indices.map((form) => form.axes));
  // What a mask hides is read all the same wherever that is harmless.
  const isHarmless =
    storage.space !== "global" && indices.every((form, dim) => isInside(form, storage.shape[dim]));
  const mask = isHarmless
    ? []
    : access.mask.filter((part) => part.axes.length > 0 && covers(axes, part.axes));
  const mayStray = storage.space === "shared" && !isHarmless && mask.length < access.mask.length;
  if (axes.length === 0) {
    const offsets = indices.map((form, dim) =>
      c.index(
        mayStray
          ? extreme(c, "max", extreme(c, "min", form, storage.shape[dim].minus(1), i32), Affine.of(0), i32)
          : form,
      ),
    );
    return { value: c.emit(tile.GetOp, { source: { buffer: storage.value, offsets } }), axes };
  }
  const window = mayStray ? undefined : windowOf(c, { ...access, mask });
  if (window) {
    const value = c.emit(tile.LoadOp, {
      source: window.region,
      result: tensorType(tileShapeOf(window.sides), element),
    });
    return { value, axes: axesOf(window.sides) };
  }
  const indexed = indexedOf(c, { ...access, mask }, []);
  const value = c.emit(tile.GatherNdOp, {
    source: indexed.operand,
    mask: indexed.mask,
    result: tensorType(indexed.shape, element),
  });
  return { value, axes: indexed.axes };
}

export function load(c: Context, access: Access): Datum {
  const { storage, indices } = access;
  const { value, axes } = loadLanes(c, access);
  const loaded = cast(
    c,
    datumOf(c.reshape(value, extentsOf(axes)), axes, storedType(storage.type)),
    storage.type,
  );
  return storage.outside
    ? select(c, all(c, insideOf(c, indices, storage.shape)), loaded, storage.outside)
    : loaded;
}

export function store(c: Context, access: Access, datum: Datum): void {
  const { storage, indices } = access;
  const stored = cast(c, datum, storedType(access.storage.type));
  const window = windowOf(c, access);
  const isInTmem =
    storage.space === "tmem" && indices.every((form, dim) => isInside(form, storage.shape[dim]));
  if (!window && isInTmem && c.position.warpBranch && access.mask.length > 0) {
    // Tensor memory has no scatter, so what the mask hides is stored back.
    const whole = { ...access, mask: [] };
    store(c, whole, select(c, all(c, access.mask), cast(c, datum, access.storage.type), load(c, whole)));
    return;
  }
  const axes = window && axesOf(window.sides);
  if (!window || !axes || !covers(axes, stored.axes)) {
    const { operand, mask, axes: lanes, shape } = indexedOf(c, access, stored.axes);
    const value = c.reshape(c.held(stored, lanes), shape.length > 0 ? shape : [1]);
    c.emit(tile.ScatterOp, { value, destination: operand, mask });
  } else if (axes.length === 0) {
    const destination = {
      buffer: access.storage.value,
      offsets: access.indices.map((form) => c.index(form)),
    };
    c.emit(tile.SetOp, { value: c.held(stored), destination });
  } else if (stored.axes.length === 0 && window.isWhole) {
    c.emit(tile.FillOp, { destination: window.region, value: c.held(stored) });
  } else {
    c.emit(tile.StoreOp, {
      value: c.reshape(c.held(stored, axes), tileShapeOf(window.sides)),
      destination: window.region,
    });
  }
}

/** Two boxes that pair up as regions do. */
export function areAlike(a: readonly Side[], b: readonly Side[]): boolean {
  const keys = [a, b].map((sides) =>
    sides.flatMap(({ digits }) => (digits.length > 0 ? [digits.map(({ id }) => id).join()] : [])),
  );
  return keys[0].length > 0 && keys[0].join(";") === keys[1].join(";");
}

function copyRows(
  c: Context,
  { storage, indices, mask }: Access,
  to: Access,
  { region, sides }: Window,
): boolean {
  const [rowAxis, columnAxis, other] = axesOf(sides);
  const [rows, columns] = [indices.at(-2), sideOf(indices[indices.length - 1])];
  const isGather =
    storage.space === "global" &&
    to.storage.space === "shared" &&
    mask.length === 0 &&
    !other &&
    tileShapeOf(sides).length === 2 &&
    indices.slice(0, -2).every(({ axes }) => axes.length === 0);
  if (
    !isGather ||
    !rows ||
    `${rows.axes.map(({ id }) => id)};${columns?.digits.map(({ id }) => id)}` !==
      `${rowAxis.id};${columnAxis.id}`
  )
    return false;
  const offsets = indices.map((form) => (form === rows ? 0 : c.index(form.uniform)));
  c.emit(tile.CopyRowsOp, {
    source: { buffer: storage.value, offsets },
    rows: c.integer(rows, indexDatum(rows).type, [rowAxis]),
    destination: region,
  });
  return true;
}

/** Moves elements between memories without registers, which is the form that the scheduler runs ahead. */
export function copyDirectly(c: Context, from: Access, to: Access): boolean {
  const [source, destination] = [from, to].map(({ storage }) => storage);
  if (
    source.type !== destination.type ||
    source.outside ||
    source.space === "tmem" ||
    destination.space === "tmem"
  )
    return false;
  const [written, read] = [windowOf(c, to), windowOf(c, from)];
  if (!written || from.mask.length > to.mask.length) return false;
  if (!read) return written.isWhole && copyRows(c, from, to, written);
  if (!areAlike(read.sides, written.sides) || !(read.isBounded || written.isBounded)) return false;
  c.emit(tile.CopyOp, { source: read.region, destination: written.region });
  return true;
}
