/** Accesses to a fragment, whose content is one tensor. */
import { elementCount, elementTypeOf, i8, type Type, tensorType, type Value } from "tile-opt";
import { tile } from "tile-opt/dialects";
import { type Context, type Fragment, type Memory, Restart, type Storage } from "../context.ts";
import { Affine, type Axis, covers, extentsOf, unionOf } from "../values/affine.ts";
import { all, compareIndices, datumOf, select } from "../values/arithmetic.ts";
import { cast, reinterpret } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { bitsInMemory, heldAs, unsigned } from "../values/types.ts";
import { type Access, load, store, storedType } from "./addressed.ts";
import { axesOf, boxOf, isInside, type Side } from "./box.ts";

/** A part is written by repeating it over the whole fragment, and selecting. */
const MOST_REPEATS = 8;

export function sharedMemory(c: Context, name: string, shape: readonly number[], type: Type): Memory {
  const result = tile.SharedType.get({ shape, element: heldAs(storedType(type)) });
  const value = c.create(tile.AllocOp, { result }, { name }).result;
  return { space: "shared", name, type, shape: shape.map((extent) => Affine.of(extent)), value };
}

export const varyingAxes = ({ axes }: Fragment): Axis[] => axes.filter(({ extent }) => extent > 1);

/** For accesses that registers cannot serve: the fragment's content in shared memory, and the way to and from its type. */
function spill(
  c: Context,
  fragment: Fragment,
): { whole: Access; to(datum: Datum): Datum; from(datum: Datum): Datum } {
  const isNarrow = bitsInMemory(fragment.type) < 8;
  const bits = unsigned(bitsInMemory(fragment.type));
  const to = (datum: Datum): Datum => (isNarrow ? cast(c, reinterpret(c, datum, bits), i8) : datum);
  const from = (datum: Datum): Datum =>
    isNarrow ? reinterpret(c, cast(c, datum, bits), fragment.type) : datum;
  const storage = sharedMemory(c, fragment.name, extentsOf(fragment.axes), isNarrow ? i8 : fragment.type);
  const whole = { storage, indices: fragment.axes.map((axis) => Affine.of(axis)), mask: [] };
  store(c, whole, to(c.content(fragment.cell)));
  return { whole, to, from };
}

function boxWithin({ storage, indices, mask }: Access<Fragment>): Side[] | undefined {
  const fits = (form: Affine, dim: number): boolean =>
    isInside(form, storage.shape[dim]) ||
    (mask.length === 0 &&
      form.uniform.constant === undefined &&
      form.range.max - form.uniform.range.max < storage.axes[dim].extent);
  return indices.every(fits) ? boxOf(indices) : undefined;
}

export function readFragment(c: Context, access: Access<Fragment>): Datum {
  const { storage, indices, mask } = access;
  const content = c.content(storage.cell);
  const dims = storage.axes.flatMap((axis, dim) => (content.axes.includes(axis) ? [dim] : []));
  if (dims.length === 0) return content;
  const part = {
    ...storage,
    axes: dims.map((dim) => storage.axes[dim]),
    shape: dims.map((dim) => storage.shape[dim]),
  };
  const sides = boxWithin({ storage: part, indices: dims.map((dim) => indices[dim]), mask });
  if (!sides) {
    const { whole, from } = spill(c, storage);
    return from(load(c, { ...whole, indices, mask }));
  }
  const [source, axes] = [c.held(content, part.axes), axesOf(sides)];
  const offsets = sides.map(({ offset }) => c.index(offset));
  if (axes.length === 0)
    return datumOf(c.emit(tile.ExtractOp, { source, indices: offsets }), axes, storage.type);
  const result = tensorType(
    sides.map(({ size }) => size),
    heldAs(storage.type),
  );
  const sliced = result === source.type ? source : c.emit(tile.SliceOp, { source, offsets, result });
  return datumOf(c.reshape(sliced, extentsOf(axes)), axes, storage.type, content.form?.range);
}

/** A datum on the box's axes, as one on the fragment's. A smaller box repeats. */
function onFragment(c: Context, datum: Datum, sides: readonly Side[], fragment: Fragment): Datum {
  const dims = sides.flatMap(({ digits }, dim) =>
    digits.some((axis) => datum.axes.includes(axis)) ? [dim] : [],
  );
  if (dims.length === 0) return datum;
  const shape = dims.map((dim) => sides[dim].size);
  let value: Value = c.reshape(c.held(datum, axesOf(dims.map((dim) => sides[dim]))), shape);
  for (const [at, dim] of dims.entries()) {
    const repeats = fragment.axes[dim].extent / shape[at];
    shape[at] *= repeats;
    if (repeats > 1)
      value = c.emit(tile.ConcatOp, {
        sources: Array(repeats).fill(value),
        dim: at,
        result: tensorType([...shape], elementTypeOf(value.type)),
      });
  }
  return datumOf(
    value,
    dims.map((dim) => fragment.axes[dim]),
    datum.type,
    datum.form?.range,
  );
}

/** Where all threads name the same element, TileLang gives each a copy. Copies that come to differ are a local array. */
export function keepCopiesApart(c: Context, { storage, indices }: Access<Storage>, datum: Datum): void {
  const { parallel, team, mask, threadMask } = c.position;
  const isVariable = storage.space === "fragment" && varyingAxes(storage).length === 0;
  const fragment = storage.space === "fragment" ? storage.cell.fragment : storage.spilled;
  if (!fragment || parallel || isVariable) return;
  const named = unionOf(...indices.map(({ axes }) => axes));
  const differs = ({ axes }: Datum): boolean =>
    axes.some((axis) => team.axes.includes(axis) && !named.includes(axis));
  const isOwn = [datum, ...mask].some(differs);
  if (!isOwn && !threadMask.some(differs)) return;
  if (!c.tree.isUsedTogether(fragment)) {
    c.kernel.decisions.perThread.add(fragment);
    throw new Restart(c.kernel.decisions);
  }
  if (isOwn)
    c.refuse(
      `each thread writes its own value to this element of '${storage.name}', which a T.Parallel or a tile operator uses too`,
    );
}

export function writeFragment(c: Context, access: Access<Fragment>, datum: Datum): void {
  const { storage, indices, mask } = access;
  const condition = all(c, mask);
  // With one element it is a variable, which may differ from thread to thread.
  if (elementCount(extentsOf(storage.axes)) === 1 && !c.position.parallel) {
    c.assign(storage.cell, mask.length === 0 ? datum : select(c, condition, datum, c.content(storage.cell)));
    return;
  }
  const sides = boxWithin(access);
  const repeatsEvenly = ({ size, offset, digits }: Side, dim: number): boolean => {
    const repeats = storage.axes[dim].extent / size;
    const varies = digits.some((axis) => datum.axes.includes(axis) || condition.axes.includes(axis));
    return (
      !varies ||
      (Number.isInteger(repeats) && repeats <= MOST_REPEATS && offset.divided(BigInt(size)).rest.equals(0))
    );
  };
  if (!sides?.every(repeatsEvenly) || !covers(axesOf(sides), unionOf(datum.axes, condition.axes))) {
    const { whole, to, from } = spill(c, storage);
    store(c, { ...whole, indices, mask }, to(datum));
    c.assign(storage.cell, from(load(c, whole)));
    return;
  }
  const inBox = sides.flatMap(({ offset, size }, dim) => {
    const position = Affine.of(storage.axes[dim]);
    if (size === storage.axes[dim].extent) return [];
    return size === 1
      ? [compareIndices(c, "eq", position, offset)]
      : [compareIndices(c, "ge", position, offset), compareIndices(c, "lt", position, offset.plus(size))];
  });
  const [written, value] = [
    all(c, [onFragment(c, condition, sides, storage), ...inBox]),
    onFragment(c, datum, sides, storage),
  ];
  c.assign(storage.cell, written.constant === 1 ? value : select(c, written, value, c.content(storage.cell)));
}
